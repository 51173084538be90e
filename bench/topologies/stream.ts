// JetStream → sink.
import { bolt, topology } from 'natstorm';
import { jetStreamSpout } from 'natstorm/nats';
import { meterOf } from './meter.js';

export type Order = { n: number; customer: string; total: number };

export default topology('stream', (t, args) => {
  const received = meterOf('sink', args.folder!);
  const orders = t.spout(
    'orders',
    jetStreamSpout<Order>({ stream: 'ORDERS', fields: ['n', 'customer', 'total'], servers: args.servers }),
  );
  const sink = bolt({
    prepare: (task) => task.use(received),
    execute({ n }: Order, _out, meter) {
      if (n !== meter.count) throw new Error(`order ${n} came in place of ${meter.count}`);
      meter.tick();
    },
  });
  t.bolt('sink', sink, { inputs: [orders.localOrShuffle()] });
});
