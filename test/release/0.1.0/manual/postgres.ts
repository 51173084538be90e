import { topology } from 'natstorm';
import { jsonLines } from 'natstorm/files';

type Order = { id: string; customer: string; cents: number };
type Sale = { id: string; cents: number; region: string };

// From the manual:
import { postgresLookup, postgresPool, postgresSink } from 'natstorm/postgres';

const pool = postgresPool();

const addRegion = postgresLookup<Order, Sale>({
  pool,
  query: 'select region from customers where id = $1',
  params: ['customer'],
  fields: ['id', 'cents', 'region'],
});

const save = postgresSink({ pool, table: 'sales', columns: ['id', 'cents', 'region'], key: ['id'] });
// End.

export default topology('sales', (t) => {
  const orders = t.spout('orders', jsonLines<Order>('in/*.jsonl', { fields: ['id', 'customer', 'cents'] }));
  const sales = t.bolt('region', addRegion, { inputs: [orders.shuffle()] });
  t.bolt('save', save, { inputs: [sales.shuffle()] });
});
