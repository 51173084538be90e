// Makes 0.1.0/store: runs the jobs on a built checkout of the release, and crashes it in the middle of them.
//   npx tsx test/release/record-store.ts CHECKOUT
import assert from 'node:assert';
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { connect } from 'nats';
import { findPostgres } from '../../scripts/programs.js';
import { eventually } from '../support/cli-process.js';
import { TestPostgres } from '../support/postgres-server.js';
import { RealCluster } from '../support/real-cluster.js';
import { publishPayments, writeInputs } from './inputs.js';
import { CLUSTER, RECORDED_AT, saveStream, STORE } from './store.js';

const RELEASE = '315009e';

const checkout = resolve(process.argv[2]);
const commit = execFileSync('git', ['rev-parse', 'HEAD'], { cwd: checkout, encoding: 'utf8' });
assert(commit.startsWith(RELEASE), `give a built checkout of ${RELEASE}`);

const setClockBack = `const now = Date.now; Date.now = () => now() - ${Date.now() - RECORDED_AT};`;
const db = await TestPostgres.start();
const cluster = await RealCluster.start({
  supervisors: 0,
  bin: join(checkout, 'bin/natstorm.js'),
  daemonArgs: ['--cluster', CLUSTER],
  env: {
    RECORDING: '1',
    DATABASE_URL: db.url,
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(setClockBack)}`,
  },
});
const nats = await connect({ servers: cluster.url });
const release = await import(pathToFileURL(join(checkout, 'dist/client/index.js')).href);
const client = await release.connect({ servers: cluster.url, cluster: CLUSTER });
const host = join(cluster.folder, 'host');
const out = (name) => join(host, 'out', name);

function submit(name) {
  return client.submit({ file: join(cluster.folder, 'jobs', `${name}.ts`), args: { built: '0.1.0' } });
}

/** The sink `behind` is left with batches that it has not written. */
async function recordPayments() {
  const count = async (table) => (await db.query(`select from ${table}`)).length;
  await db.query('create table current (id int, balance int); create table behind (like current)');
  await (await nats.jetstreamManager()).streams.add({ name: 'PAYMENTS', subjects: ['payments.>'] });
  await publishPayments(nats, 1, 20);
  await submit('payments');
  await eventually('the first rows', async () => (await count('behind')) === 19);
  await db.query('alter table behind rename to away');
  await publishPayments(nats, 21, 40);
  await eventually('more rows', async () => (await count('current')) === 39);
  return () => db.query('alter table away rename to behind');
}

/** It is left paused, in the middle of its file. */
async function recordCopy() {
  await submit('copy');
  await eventually('some lines', () => readFileSync(out('copy.jsonl')).length > 1000);
  await client.deactivate('copy');
}

/** Here too `behind` is left with batches to write. It returns with about half of the input read. */
async function recordShop() {
  const reach = (order) =>
    eventually(`order ${order}`, async () => {
      const { entries } = await client.state('shop', 'profiles').catch(() => ({ entries: [] }));
      assert(!entries.some(({ value }) => value.ids.has(230)), 'it has read too far: try again');
      return entries.some(({ value }) => value.ids.has(order));
    });
  await submit('shop');
  await reach(70);
  renameSync(out('behind.jsonl'), out('away'));
  mkdirSync(out('behind.jsonl'));
  await reach(130);
  const size = statSync(out('current.jsonl')).size;
  // The last checkpoint still owes `current` a batch that it has written.
  await eventually('the latest batch', () => {
    const starts = readdirSync(out('.current.jsonl.commits')).map((note) => Number(note.split('.').at(-1)));
    return starts.length === 1 && starts[0] >= size && statSync(out('current.jsonl')).size > starts[0];
  });
  return () => {
    rmSync(out('behind.jsonl'), { recursive: true });
    renameSync(out('away'), out('behind.jsonl'));
  };
}

function dumpDatabase() {
  const flags = ['--inserts', '--rows-per-insert=100', '--no-owner', db.url];
  const lines = execFileSync(findPostgres('pg_dump'), flags, { encoding: 'utf8' }).split('\n');
  return `${lines.filter((line) => !/^(--|\\|SET |SELECT |$)/.test(line)).join('\n')}\n`;
}

try {
  writeInputs(host);
  cpSync(new URL('jobs', import.meta.url), join(cluster.folder, 'jobs'), { recursive: true });
  symlinkSync(join(checkout, 'node_modules'), join(cluster.folder, 'node_modules'));
  // A submission stores the folder that it was made in.
  process.chdir('/');
  await cluster.addSupervisor('s1', 4, { cwd: host });

  const mendTable = await recordPayments();
  await recordCopy();
  const mendFile = await recordShop();
  await Promise.all([cluster.killHost('s1'), cluster.nimbuses[0].kill()]);
  await mendTable();
  mendFile();
  await publishPayments(nats, 41, 50);

  rmSync(STORE, { recursive: true, force: true });
  for await (const name of (await nats.jetstreamManager()).streams.names()) {
    // Heartbeats expire within seconds.
    if (name === 'PAYMENTS' || (name.includes(CLUSTER) && !name.endsWith('heartbeats')))
      await saveStream(nats, name);
  }
  cpSync(out('.'), join(STORE, 'out'), { recursive: true });
  writeFileSync(join(STORE, 'postgres.sql'), dumpDatabase());
} finally {
  await Promise.all([client.close(), nats.close()]);
  await Promise.all([cluster.stop(), db.stop()]);
}
