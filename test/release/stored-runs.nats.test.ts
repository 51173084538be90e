// Today's natstorm takes over a cluster of 0.1.0 that crashed. See README.md.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect as connectNats } from 'nats';
import { connect } from 'natstorm/client';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/cli-process.js';
import { TestPostgres } from '../support/postgres-server.js';
import { RealCluster } from '../support/real-cluster.js';
import { orderLines, orders, publishPayments, writeInputs } from './inputs.js';
import { balancesUpTo, shopResults } from './reference.js';
import { CLUSTER, loadStreams, STORE } from './store.js';

const JOBS = ['shop', 'payments', 'copy'];

const sorted = (rows) => [...rows].map((row) => JSON.stringify(row)).sort();

describe.concurrent.each(['0.1.0', 'today'])('with bundles built by %s', (built) => {
  let db, cluster, nats, client, host;

  const rowsOf = (name) =>
    readFileSync(join(host, 'out', name), 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));

  beforeAll(async () => {
    db = await TestPostgres.start();
    cluster = await RealCluster.start({
      nimbuses: 0,
      supervisors: 0,
      daemonArgs: ['--cluster', CLUSTER],
      env: { DATABASE_URL: db.url },
    });
    nats = await connectNats({ servers: cluster.url });
    host = join(cluster.folder, 'host');
    writeInputs(host);
    cpSync(join(STORE, 'out'), join(host, 'out'), { recursive: true });
    await db.query(readFileSync(join(STORE, 'postgres.sql'), 'utf8'));
    await loadStreams(nats);

    await cluster.addNimbus();
    client = await connect({ servers: cluster.url, cluster: CLUSTER });
    // Before there is a supervisor, so that the old code never runs.
    if (built === 'today') await Promise.all(JOBS.map(replaceCode));
    await cluster.addSupervisor('s1', 4, { cwd: host });
  });

  async function replaceCode(name) {
    await eventually('its host to be given up', async () => (await client.status(name)).workers.length === 0);
    await client.submit({ file: `test/release/jobs/${name}.ts`, args: { built }, update: true });
  }

  afterAll(async () => {
    await Promise.all([client?.close(), nats?.close()]);
    await Promise.all([cluster?.stop(), db?.stop()]);
  });

  async function expectOnlyThatBundle(name) {
    const announced = new Set();
    for await (const { message } of client.logs(name, { lines: 10_000 }))
      if (message.startsWith('running the bundle')) announced.add(message);
    expect([...announced]).toEqual([`running the bundle of ${built}`]);
  }

  test('state, timers, open windows, file positions and unwritten output go on to exact results', async () => {
    await client.wait('shop');
    for (const file of ['current.jsonl', 'behind.jsonl'])
      expect(sorted(rowsOf(file).map(Object.values))).toEqual(sorted(shopResults()));
    const letters = await client.deadLetters.list('shop');
    expect(letters.sort((a, b) => (a.tuple.id ?? 0) - (b.tuple.id ?? 0))).toMatchObject([
      { component: 'orders', tuple: { line: 4, text: 'not JSON' } },
      { component: 'check', tuple: orders[4], error: 'its cents are negative' },
      { component: 'check', tuple: orders[294] },
    ]);
    await expectOnlyThatBundle('shop');
  });

  test('a JetStream position and a PostgreSQL ledger go on, and a dead letter is replayed', async () => {
    const table = (name) => db.query(`select * from ${name} order by id`);
    const written = (id) =>
      eventually(`payment ${id}`, async () => {
        const { failure } = await client.status('payments');
        if (failure) throw new Error(failure.message);
        const tables = await Promise.all(['current', 'behind'].map(table));
        return tables.every((rows) => rows.some((row) => row.id === id));
      });

    await publishPayments(nats, 51, 60);
    await written(60);
    const [letter, ...others] = await client.deadLetters.list('payments');
    expect(letter.tuple.extras).toEqual({ at: new Date(3), big: 2n ** 64n, tags: new Set(['stranger']) });
    expect(others).toEqual([]);
    expect(await client.deadLetters.replay('payments')).toMatchObject({ replayed: 1 });
    await written(3);
    for (const name of ['current', 'behind']) expect(await table(name)).toEqual(balancesUpTo(60));
    await expectOnlyThatBundle('payments');
  });

  test('a paused run with no checkpoints stays paused, then reads on from its position', async () => {
    await eventually('it to start', async () => (await client.status('copy')).status === 'inactive');
    expect(rowsOf('copy.jsonl').length).toBeLessThan(orderLines.length);
    await client.activate('copy');
    await client.wait('copy');
    expect(rowsOf('copy.jsonl').map(({ line }) => line)).toEqual(orderLines);
    await expectOnlyThatBundle('copy');
  });
});
