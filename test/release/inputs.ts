// What the jobs read. The stored positions point into it, so it must never change.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const START = Date.UTC(2024, 0, 1);
const USERS = ['ada', 'bob', 'zoë'];

export const idsFrom = (first: number, last: number) =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** One a second. Each user is away for a while in turn, which ends their session. */
export const orders = idsFrom(1, 300).map((id) => ({
  id,
  user: USERS[(Math.floor(id / 25) + (id % 2)) % 3],
  cents: id === 5 || id === 295 ? -1 : (id * 37) % 1000,
  at: START + id * 1000,
}));

export const orderLines = orders.map((order) => JSON.stringify(order)).toSpliced(3, 0, 'not JSON');

export const shipments = orders
  .filter(({ id }) => id % 2 === 0)
  .map(({ id, at }) => ({ order: id, carrier: `carrier ${id % 7}`, at: at + 4500 }));

export const payment = (id: number) => ({ id, user: id === 3 ? 'stranger' : USERS[id % 3], cents: id * 10 });

export function writeInputs(host: string) {
  const write = (name, lines) => writeFileSync(join(host, 'in', name), `${lines.join('\n')}\n`);
  mkdirSync(join(host, 'in'), { recursive: true });
  write('orders.jsonl', orderLines);
  for (const part of idsFrom(0, 4)) {
    const lines = shipments.slice(part * 30, part * 30 + 30).map((shipment) => JSON.stringify(shipment));
    write(`shipments-${part}.jsonl`, lines);
  }
}

export async function publishPayments(nats, first: number, last: number) {
  for (const id of idsFrom(first, last))
    await nats.jetstream().publish('payments.new', JSON.stringify(payment(id)));
}
