import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { connect, type NatsConnection } from 'nats';
import { startNatsServer } from '../../src/platform/nats-server.js';
import { Probe } from '../measure/probe.js';
import { now } from '../measure/protocol.js';
import { until } from '../measure/until.js';
import type { Row, Trial } from '../row.js';
import type { Order } from '../topologies/stream.js';

const STREAM = 'ORDERS';
const MESSAGES = 1_500_000;
/** Both readers are timed between these two counts, after they have warmed up. */
const [FROM, TO] = [0.3 * MESSAGES, 0.95 * MESSAGES];
const AT_ONCE = 5000;

async function fill(connection: NatsConnection): Promise<void> {
  await (await connection.jetstreamManager()).streams.add({ name: STREAM, subjects: ['orders.>'] });
  for (let n = 0; n < MESSAGES; n++) {
    const data = JSON.stringify({ n, customer: `customer-${n % 1000}`, total: n % 997 } satisfies Order);
    if ((n + 1) % AT_ONCE === 0)
      await connection.jetstream({ timeout: 60_000 }).publish(`orders.${n % 16}`, data);
    else connection.publish(`orders.${n % 16}`, data);
  }
}

/** The library's quickest way to read in order: an ordered consumer with a callback, and no acks. */
async function bareRate(connection: NatsConnection): Promise<number> {
  const consumer = await connection.jetstream().consumers.get(STREAM);
  let [count, start, end] = [0, 0, 0];
  const messages = await consumer.consume({
    max_messages: AT_ONCE,
    callback(message) {
      if (message.json<Order>().n === count) count++;
      if (count === FROM) start = now();
      if (count === TO) end = now();
    },
  });
  await until('the bare consumer to read every message in order', () => count === MESSAGES);
  await messages.close();
  return ((TO - FROM) * 1000) / (end - start);
}

function spoutRate({ system, scratch }: Trial, servers: string): Promise<number> {
  const probe = new Probe(scratch);
  return system.run({ topology: 'stream', workers: 1, args: { folder: probe.folder, servers } }, async () => {
    await probe.totals('sink', MESSAGES);
    const within = probe.meters('sink')[0]!.samples.filter(({ count }) => count >= FROM && count <= TO);
    const [first, last] = [within[0]!, within.at(-1)!];
    return ((last.count - first.count) * 1000) / (last.at - first.at);
  });
}

export const jetStream: Row = {
  name: 'jetstream',
  lines: [
    { work: 'JetStream spout to a null bolt, acked, 1 worker', figure: 'rate', unit: '/s' },
    { work: '… a bare nats consumer', figure: 'bareRate', unit: '/s' },
    { work: '… against the bare consumer', figure: 'ofBare', unit: '×', target: { atLeast: 0.8 } },
  ],
  async measure(trial) {
    const server = await startNatsServer({ storeDir: mkdtempSync(join(trial.scratch, 'stream-')) });
    try {
      const connection = await connect({ servers: server.url, reconnect: false });
      await fill(connection);
      const bare = await bareRate(connection);
      await connection.close();
      const rate = await spoutRate(trial, server.url);
      return { rate, bareRate: bare, ofBare: rate / bare };
    } finally {
      await server.stop();
    }
  },
};
