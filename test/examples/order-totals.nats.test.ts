import { readFileSync } from 'node:fs';
import { connect } from 'nats';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/cli-process.js';
import { range } from '../support/local-rig.js';
import { TestPostgres } from '../support/postgres-server.js';
import { killWorkers, RealCluster } from '../support/real-cluster.js';

test('each minute is totalled once, through a kill -9', async () => {
  const db = await TestPostgres.start();
  onTestFinished(() => db.stop());
  const cluster = await RealCluster.start({ supervisors: 1, env: { DATABASE_URL: db.url } });
  onTestFinished(() => cluster.stop());
  const nats = await connect({ servers: cluster.url });
  onTestFinished(() => nats.close());
  await db.query(readFileSync('examples/order-totals/schema.sql', 'utf8'));
  await (await nats.jetstreamManager()).streams.add({ name: 'ORDERS', subjects: ['orders.>'] });

  // An order each second, from each customer in turn.
  const publish = (order) => nats.jetstream().publish('orders.new', JSON.stringify(order));
  const orderAt = (second) => ({
    customer: ['ada', 'bob', 'cy'][second % 3],
    cents: 100,
    at: new Date(second * 1000),
  });
  const publishSeconds = (from, to) => Promise.all(range(to - from).map((n) => publish(orderAt(from + n))));
  const totals = () => db.query('select minute, region, orders, cents::int from minute_totals order by 1, 2');

  await publish({ ...orderAt(0), customer: 'nobody' });
  await publishSeconds(0, 330);
  await cluster.client.submit({ file: 'examples/order-totals/topology.ts', workers: 2 });
  await eventually('the first totals', async () => (await totals()).length > 0);
  await publishSeconds(330, 450);
  await killWorkers(cluster.workers().slice(0, 1));
  await publishSeconds(450, 610);
  await eventually('ten minutes', async () => (await totals()).length >= 20);
  await cluster.client.kill('order-totals');

  expect(await totals()).toEqual(
    range(10).flatMap((n) => [
      { minute: new Date(n * 60_000), region: 'north', orders: 40, cents: 4000 },
      { minute: new Date(n * 60_000), region: 'south', orders: 20, cents: 2000 },
    ]),
  );
  expect(await cluster.client.deadLetters.list('order-totals')).toMatchObject([
    { tuple: { customer: 'nobody' } },
  ]);
});
