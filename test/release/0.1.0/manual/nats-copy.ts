import { topology } from 'natstorm';
import { jetStreamSink, jetStreamSpout } from 'natstorm/nats';

type Order = { id: string; total: number };

export default topology('copy', (t) => {
  const orders = t.spout('orders', jetStreamSpout<Order>({ stream: 'ORDERS', fields: ['id', 'total'] }));
  const copies = jetStreamSink<Order>({ subject: 'copies.orders', id: (order) => order.id });
  t.bolt('copies', copies, { inputs: [orders.shuffle()] });
});
