import { topology } from 'natstorm';
import { jsonLines, jsonLinesSink } from 'natstorm/files';

type Order = { id: string; cents: number };

export default topology('copy', (t) => {
  const orders = t.spout('orders', jsonLines<Order>('in/*.jsonl', { fields: ['id', 'cents'] }));
  t.bolt('save', jsonLinesSink('out.jsonl'), { inputs: [orders.shuffle()] });
});
