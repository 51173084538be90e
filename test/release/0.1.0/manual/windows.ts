import { bolt, topology, windowedJoin, type Joined } from 'natstorm';
import { jsonLines } from 'natstorm/files';

// From the manual:
import { windowedBolt, type Output, type Window } from 'natstorm';

type Click = { page: string; at: number };
type Total = { page: string; end: number; clicks: number };

const perMinute = windowedBolt({
  window: { length: '1m', slide: '10s' },
  key: 'page',
  time: { field: 'at', lag: '5s' },
  fields: ['page', 'end', 'clicks'],
  execute({ key, end, tuples }: Window<Click, string>, out: Output<Total>) {
    out.emit({ page: key, end, clicks: tuples.length });
  },
});
// End.

// From the manual:
const uses = windowedBolt({
  window: { length: '5m', slide: '1m' },
  key: 'page',
  time: { field: 'at' },
  fields: ['page', 'end', 'clicks'],
  aggregate: { initial: () => 0, add: (sum, _click: Click) => sum + 1, merge: (a, b) => a + b },
  execute({ key, end, value }, out: Output<Total>) {
    out.emit({ page: key, end, clicks: value });
  },
});
// End.

// From the manual:
const silence = bolt({
  fields: ['page'],
  time: { field: 'at' },
  keyedBy: ['page'],
  prepare: (task) => task.timers,
  execute({ page }: Click, _out: Output<{ page: string }>, timers) {
    timers.set(page, timers.now() + 600_000);
  },
  onTimer({ key }, out) {
    out.emit({ page: String(key) });
  },
});
// End.

const archive = bolt({ execute() {} });

export const clickstream = topology('clicks', (t) => {
  const clicks = t.spout('clicks', jsonLines<Click>('clicks.jsonl', { fields: ['page', 'at'] }));
  // From the manual:
  const totals = t.bolt('totals', perMinute, { inputs: [clicks.byFields('page')] });
  t.bolt('stragglers', archive, { inputs: [totals.stream('late').shuffle()] });
  // End.
  t.bolt('uses', uses, { inputs: [clicks.byFields('page')] });
  t.bolt('silence', silence, { inputs: [clicks.byFields('page')] });
});

export const shipping = topology('shipping', (t) => {
  const orders = t.spout('orders', jsonLines<Order>('orders.jsonl', { fields: ['id', 'at'] }));
  const shipments = t.spout('shipments', jsonLines<Shipment>('shipments.jsonl', { fields: ['order', 'at'] }));
  // From the manual:
  type Order = { id: string; at: number };
  type Shipment = { order: string; at: number };

  const shipped = windowedJoin({
    window: { length: '1h' },
    key: { left: 'id', right: 'order' },
    time: { field: 'at' },
    type: 'left',
    fields: ['id', 'shipped'],
    execute(
      { left, right }: Joined<Order, Shipment | undefined>,
      out: Output<{ id: string; shipped: boolean }>,
    ) {
      out.emit({ id: left.id, shipped: right !== undefined });
    },
  });

  t.bolt('shipped', shipped, { inputs: { left: orders.byFields('id'), right: shipments.byFields('order') } });
  // End.
});
