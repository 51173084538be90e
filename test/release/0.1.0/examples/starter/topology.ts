// Adds up what each customer has spent.
//   npx natstorm run topology.ts            in one process
//   npx natstorm dev                        or start a cluster, and from another terminal:
//   npx natstorm submit topology.ts --wait
import { bolt, topology, type Output } from 'natstorm';
import { jsonLines } from 'natstorm/files';

type Order = { customer: string; cents: number };
type Total = { customer: string; cents: number };

const total = bolt({
  fields: ['customer', 'cents'],
  stateful: true,
  // Like a Map, but it survives crashes, and counts each order exactly once.
  prepare: (task) => task.state<string, number>('totals'),
  execute({ customer, cents }: Order, out: Output<Total>, totals) {
    if (!Number.isInteger(cents)) return out.reject('its cents are not a whole number');
    totals.set(customer, (totals.get(customer) ?? 0) + cents);
  },
  finish(out, totals) {
    for (const [customer, cents] of totals) out.emit({ customer, cents });
  },
});

const print = bolt({
  execute: ({ customer, cents }: Total) => console.log(`${customer} spent ${(cents / 100).toFixed(2)}`),
});

export default topology('spending', (t, args) => {
  const file = args.input ?? 'orders.jsonl';
  const orders = t.spout('orders', jsonLines<Order>(file, { fields: ['customer', 'cents'] }));
  const totals = t.bolt('total', total, { inputs: [orders.byFields('customer')], parallelism: 2 });
  t.bolt('print', print, { inputs: [totals.global()] });
});
