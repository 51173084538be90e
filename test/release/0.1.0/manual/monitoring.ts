import { bolt } from 'natstorm';
import type { Connection } from 'natstorm/client';

type Order = { customer: string; items: string[] };

const cache = new Set(['ada']);

// From the manual:
const enrich = bolt({
  prepare: ({ metrics }) => ({
    misses: metrics.counter('cache_misses'),
    sizes: metrics.histogram('order_items'),
  }),
  execute(order: Order, _out, { misses, sizes }) {
    if (!cache.has(order.customer)) misses.add();
    sizes.observe(order.items.length);
  },
});
// End.

export { enrich };

/** `stop` gives the signal that ends each of the two loops. */
export async function watch(client: Connection, stop: () => AbortSignal) {
  let signal = stop();
  // From the manual:
  const { findings, components } = await client.metrics('orders', { window: '2s' });
  for await (const line of client.logs('orders', { follow: true, signal })) console.log(line.message);
  signal = stop();
  for await (const { tuple } of client.tap('orders', 'enrich', { rate: 5, signal })) console.log(tuple);
  await client.setLogLevel('orders', 'debug');
  // End.
  return { findings, components };
}
