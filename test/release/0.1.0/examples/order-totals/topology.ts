// Orders from JetStream get their customer's region from PostgreSQL. They are totalled for each minute and
// region, and the totals are written back exactly once.
//   psql "$DATABASE_URL" -f examples/order-totals/schema.sql
//   nats stream add ORDERS --subjects 'orders.>' --defaults
//   natstorm submit examples/order-totals/topology.ts     with DATABASE_URL set for the supervisors
//   nats pub orders.new '{"customer": "ada", "cents": 1200, "at": "2030-01-01T09:00:10Z"}'
// A minute is written once an order from 5 s after its end has come.
import { topology, windowedBolt, type Output } from 'natstorm';
import { jetStreamSpout } from 'natstorm/nats';
import { postgresLookup, postgresPool, postgresSink } from 'natstorm/postgres';

type Order = { customer: string; cents: number; at: string };
type Sale = { region: string; cents: number; at: string };
type Total = { minute: Date; region: string; orders: number; cents: number };

const pool = postgresPool();

// An order from an unknown customer is a dead letter.
const addRegion = postgresLookup<Order, Sale>({
  pool,
  query: 'select region from customers where id = $1',
  params: ['customer'],
  fields: ['region', 'cents', 'at'],
});

const perMinute = windowedBolt({
  window: { length: '1m' },
  key: 'region',
  time: { field: 'at', lag: '5s' },
  fields: ['minute', 'region', 'orders', 'cents'],
  aggregate: {
    initial: () => ({ orders: 0, cents: 0 }),
    add: (sum, sale: Sale) => ({ orders: sum.orders + 1, cents: sum.cents + sale.cents }),
  },
  execute({ start, key, value }, out: Output<Total>) {
    out.emit({ minute: new Date(start), region: key, ...value });
  },
});

// The window makes the topology checkpointed, so a plain insert is enough.
const save = postgresSink({ pool, table: 'minute_totals', columns: ['minute', 'region', 'orders', 'cents'] });

export default topology('order-totals', (t) => {
  const source = jetStreamSpout<Order>({ stream: 'ORDERS', fields: ['customer', 'cents', 'at'] });
  const orders = t.spout('orders', source);
  const sales = t.bolt('region', addRegion, { inputs: [orders.shuffle()], parallelism: 2, concurrency: 8 });
  const totals = t.bolt('per-minute', perMinute, { inputs: [sales.byFields('region')], parallelism: 2 });
  t.bolt('save', save, { inputs: [totals.shuffle()] });
});
