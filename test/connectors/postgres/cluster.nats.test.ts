import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { TestPostgres } from '../../support/postgres-server.js';
import { killWorkers, RealCluster } from '../../support/real-cluster.js';

let db: TestPostgres;
let cluster: RealCluster;

beforeAll(async () => {
  db = await TestPostgres.start();
  cluster = await RealCluster.start({ supervisors: 1, env: { DATABASE_URL: db.url } });
});
afterAll(async () => {
  await cluster?.stop();
  await db?.stop();
});

/** A pool's connections are named after it and its worker's process. */
async function pools() {
  return db.column(
    `select distinct application_name from pg_stat_activity where application_name like 'natstorm %'`,
  );
}

test.each(['at-least-once', 'exactly-once'])(
  '%s: 12 tasks on 3 workers hold 3 pools, lose no row to a database crash or a kill -9, and let go at a kill',
  async (name) => {
    const table = `"${name}"`;
    await db.query(`create table ${table} (n int check (n <> 100))`);
    const count = async () => (await db.column(`select count(distinct n)::int from ${table}`))[0];
    async function flowing() {
      const before = await count();
      await eventually('more rows', async () => (await count()) > before + 1000);
    }

    const output = join(cluster.folder, `${name}.jsonl`);
    const file = `test/connectors/postgres/fixtures/${name}.ts`;
    const { workers } = await cluster.client.submit({ file, args: { output } });
    await flowing();
    expect(workers).toHaveLength(3);
    expect((await pools()).sort()).toEqual(workers.map(({ pid }) => `natstorm postgres ${pid}`).sort());

    await db.crash();
    await eventually('the outage to show', async () => (await cluster.client.errors(name)).length > 0);
    await db.resume();
    await flowing();
    expect(
      cluster
        .workers()
        .map(({ pid }) => pid)
        .sort(),
    ).toEqual(workers.map(({ pid }) => pid).sort());

    // First the spout's worker, which also coordinates, then the one that also writes the file.
    expect(workers[1].executors.map(({ component }) => component)).toContain('file');
    for (const { pid } of workers.slice(0, 2)) {
      await killWorkers(cluster.workers().filter((worker) => worker.pid === pid));
      // More rows do not show a recovery, since the survivors may still be writing earlier batches.
      await eventually('the recovery', async () => {
        const { status, workers } = await cluster.client.status(name);
        return status === 'active' && workers.every((worker) => worker.pid && worker.pid !== pid);
      });
      await flowing();
    }

    const errors = await cluster.client.errors(name);
    await cluster.client.kill(name);
    await eventually('the pools to close', async () => (await pools()).length === 0);
    const [{ rows, last }] = await db.query(`select count(*)::int as rows, max(n) as last from ${table}`);
    // Every number from 0 to the last, but for the one that the table refuses.
    expect(await count()).toBe(last);
    const letters = await cluster.client.deadLetters.list(name);
    expect(new Set(letters.map(({ tuple }) => tuple.n))).toEqual(new Set([100]));
    if (name === 'exactly-once') expect([rows, letters.length]).toEqual([last, 1]);
    const lines = readFileSync(output, 'utf8').trimEnd().split('\n');
    const expected = Array.from({ length: last + 1 }, (_, n) => `{"n":${n}}`);
    const found = new Set(lines);
    expect(name === 'exactly-once' ? lines : expected.filter((line) => found.has(line))).toEqual(expected);
    expect(JSON.stringify(errors) + cluster.workerOutput(name)).not.toContain('hunter2');
  },
);
