// orders → a PostgreSQL table.
import { spout, topology, type Guarantee, type SpoutOutput, type Task, type Topology } from 'natstorm';
import { postgresPool, postgresSink } from 'natstorm/postgres';
import { orderRow, type OrderRow } from './order-row.js';

const COLUMNS = ['n', 'customer', 'cents', 'at'] as const;

const orders = spout({
  fields: COLUMNS,
  open: (task: Task<number>) => ({ next: task.position ?? 0 }),
  nextTuple: (out: SpoutOutput<OrderRow>, self) => out.emit(orderRow(self.next++)),
  position: (self) => self.next,
});

export function savedOrders(guarantee: Guarantee): Topology {
  const build: Topology['build'] = (t, args) => {
    const pool = postgresPool('postgres', { connectionString: args.url });
    const sink = postgresSink({ pool, table: 'orders', columns: COLUMNS });
    t.bolt('save', sink, { inputs: [t.spout('orders', orders).shuffle()] });
  };
  return topology('orders', build, { guarantee });
}

export default savedOrders('at-least-once');
