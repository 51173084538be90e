// The programs of 0.1.0's manual and examples, bundled and run by today's package. See README.md.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { isDeepStrictEqual, promisify } from 'node:util';
import { connect } from 'nats';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { eventually, PROJECT } from '../support/cli-process.js';
import { reservePort } from '../support/ports.js';
import { TestPostgres } from '../support/postgres-server.js';
import { PYTHON } from '../support/python.js';
import { RealCluster } from '../support/real-cluster.js';
import { watch } from './0.1.0/manual/monitoring.js';

const BOOK = 'to be or not\nto be\n';
const RANKING = 'be\t2\nto\t2\nnot\t1\nor\t1\n';

let db, cluster, nats, cwd, env;

beforeAll(async () => {
  db = await TestPostgres.start();
  const { hostname, port, username, pathname } = new URL(db.url);
  env = {
    DATABASE_URL: db.url,
    PGHOST: hostname,
    PGPORT: port,
    PGUSER: username,
    PGDATABASE: pathname.slice(1),
    PATH: `${dirname(PYTHON)}${delimiter}${process.env.PATH}`,
  };
  cluster = await RealCluster.start({ supervisors: 1, slots: 12, env });
  env.NATS_URL = cluster.url;
  nats = await connect({ servers: cluster.url });

  // A user's project, with natstorm and the packages that the manual names.
  cwd = join(cluster.folder, 'project');
  cpSync(new URL('0.1.0/manual', import.meta.url), cwd, { recursive: true });
  cpSync(new URL('0.1.0/examples', import.meta.url), join(cwd, 'examples'), { recursive: true });
  for (const folder of ['node_modules', 'in']) mkdirSync(join(cwd, folder));
  symlinkSync(PROJECT, join(cwd, 'node_modules/natstorm'));
  for (const name of ['pg', 'nats', '@redis'])
    symlinkSync(join(PROJECT, 'node_modules', name), join(cwd, 'node_modules', name));
  for (const name of ['book.txt', 'README.md']) write(name, BOOK);
  await db.query(read('examples/order-totals/schema.sql'));
});
afterAll(async () => {
  await nats?.close();
  await Promise.all([cluster?.stop(), db?.stop()]);
});

const read = (name) => readFileSync(join(cwd, name), 'utf8');
const write = (name, text) => writeFileSync(join(cwd, name), text);
const sortedLines = (text) => text.trim().split('\n').sort();

async function natstorm(command: string, moreEnv = {}) {
  const options = { cwd, env: { ...env, ...moreEnv } };
  const { code, stdout, stderr } = await cluster.spawn(command.split(' '), options).exited;
  expect(code, stderr).toBe(0);
  return stdout;
}

async function node(file: string) {
  cpSync(join(cwd, file), join(cwd, `${file}.mjs`));
  const options = { cwd, env: { ...process.env, ...env } };
  return (await promisify(execFile)(process.execPath, [`${file}.mjs`], options)).stdout;
}

const equals = (look, expected) =>
  eventually(JSON.stringify(expected), async () => isDeepStrictEqual(await look(), expected));

const ask = (subject, question) =>
  nats.request(subject, JSON.stringify(question), { timeout: 30_000 }).then(
    (reply) => reply.json(),
    () => undefined,
  );

async function addStream(name) {
  await (await nats.jetstreamManager()).streams.add({ name, subjects: [`${name.toLowerCase()}.>`] });
}

describe.concurrent('the manual', () => {
  test('README', async () => {
    const output = await natstorm('run readme.ts --arg input=book.txt');
    expect(sortedLines(output)).toEqual(['be 2', 'not 1', 'or 1', 'to 2']);
  });

  test('tutorial, watched as under monitoring', async () => {
    await natstorm('submit tutorial.ts --name orders');
    const visits = await eventually('visits', async () => {
      const { entries } = await cluster.client.state('orders', 'count').catch(() => ({ entries: [] }));
      return entries.length === 2 && entries.map(({ value }) => value);
    });
    expect(visits[0].visits + visits[1].visits).toBe(Math.max(visits[0].latest, visits[1].latest));

    // The page watches "enrich", which here is the spout.
    const client = Object.create(cluster.client);
    client.tap = (name, _component, options) => cluster.client.tap(name, 'visits', options);
    let reading;
    const log = vi.spyOn(console, 'log').mockImplementation(() => reading.abort());
    const { components } = await watch(client, () => (reading = new AbortController()).signal);
    expect(log).toHaveBeenCalledWith(expect.any(String));
    expect(log).toHaveBeenCalledWith({ n: expect.any(Number), page: expect.any(String) });
    log.mockRestore();
    expect(components.map(({ name }) => name)).toEqual(['visits', 'count']);
    await cluster.client.kill('orders', { purge: true });
  });

  test('client and protocol', async () => {
    expect(await node('client.ts')).toBe('word-count completed with 0 dead letters\n');
    expect(read('counts.tsv')).toBe(RANKING);
    const submit = 'submit examples/word-count/topology.ts --name raw --arg input=README.md';
    write('request.json', await natstorm(`${submit} --print-request`));
    expect(JSON.parse(await node('protocol.js'))).toMatchObject({ ok: true, result: { name: 'raw' } });
    await cluster.client.wait('raw');
    expect(await natstorm('logs raw')).toMatch(/not\s+1/);
  });

  test('assets', async () => {
    expect(await natstorm('run sdk-assets.ts')).toBe('to _ or not\nto _\n');
  });

  test('multilang', async () => {
    expect(await natstorm('run multilang.ts')).toContain(`${BOOK.trim().split(/\s/).join('\n')}\n`);
  });

  test('threads and needs', async () => {
    write('frames.jsonl', '{"frame":1}\n{"frame":2}\n');
    expect(sortedLines(await natstorm('run concepts.ts'))).toEqual(['frame 1', 'frame 2']);
  });

  test('a pool as a resource, and a commit hook', async () => {
    await db.query('create table counts (word text primary key, n int)');
    write('counts.jsonl', '{"word":"to","count":2}\n');
    await natstorm('run sdk-resources.ts');
    expect(await db.query('select * from counts')).toEqual([{ word: 'to', n: 2 }]);

    await db.query(`drop table counts; create table counts (word text, n int);
      create table batches (run text, task text, checkpoint bigint, primary key (run, task, checkpoint))`);
    await natstorm('run state.ts');
    expect(await db.column('select word || n from counts order by 1')).toEqual(
      'be1 be2 not1 or1 to1 to2'.split(' '),
    );
  });

  test('PostgreSQL', async () => {
    await db.query('create table sales (id text primary key, cents int, region text)');
    write('in/1.jsonl', '{"id":"a","customer":"bob","cents":5}\n');
    await natstorm('run postgres.ts');
    expect(await db.query('select * from sales')).toEqual([{ id: 'a', cents: 5, region: 'south' }]);
  });

  test('NATS: a copy of a stream, and the example order-totals', async () => {
    await Promise.all(['ORDERS', 'COPIES'].map(addStream));
    for (const [id, time] of ['09:00:10', '09:00:50', '09:01:10'].entries()) {
      const order = { id: `${id}`, total: 7, customer: 'ada', cents: 100, at: `2024-01-01T${time}Z` };
      await nats.jetstream().publish('orders.new', JSON.stringify(order));
    }
    await natstorm('submit nats-copy.ts');
    await natstorm('submit examples/order-totals/topology.ts');
    const { streams } = await nats.jetstreamManager();
    await equals(async () => (await streams.info('COPIES')).state.messages, 3);
    expect((await streams.getMessage('COPIES', { seq: 3 })).json()).toEqual({ id: '2', total: 7 });
    await equals(
      () => db.query(`select region, orders, cents from minute_totals where minute = '2024-01-01T09:00Z'`),
      [{ region: 'north', orders: 2, cents: '200' }],
    );
  });

  test('NATS: requests, and a connection of your own', async () => {
    let notified;
    nats.subscribe('shipping.notify', {
      callback: (_, message) => (notified = message.respond() && message.string()),
    });
    await natstorm('submit nats.ts');
    await equals(() => ask('pages.size', { urls: ['a', 'bcd'] }), 4);
    await equals(() => (nats.publish('paid', '{"id":"a"}'), notified), 'a');
  });
});

describe.concurrent('the example', () => {
  test('lifecycle', async () => {
    const totals = (await natstorm('run examples/lifecycle/topology.ts')).match(/(?<=finish with )\d+/g);
    expect(totals).toHaveLength(4);
    expect(totals.reduce((sum, total) => sum + Number(total), 0)).toBe(21);
  });

  test('python-word-count', async () => {
    expect(await natstorm('run examples/python-word-count/topology.ts --arg input=book.txt')).toContain(
      RANKING,
    );
  });

  test('word-queries', async () => {
    await natstorm('submit examples/word-queries/topology.ts --arg input=book.txt');
    await equals(() => ask('words.count', { words: ['Be', 'storm'] }), { be: 2, storm: 0 });
  });

  test('redis-visitors', async ({ onTestFinished }) => {
    const port = `${await reservePort()}`;
    const redis = spawn('redis-server', ['--bind', '127.0.0.1', '--port', port, '--save', ''], {
      cwd,
      stdio: 'ignore',
    });
    const exited = once(redis, 'exit');
    onTestFinished(async () => void (redis.kill('SIGKILL'), await exited));
    const example = 'examples/redis-visitors';
    // Its client waits for the server.
    await natstorm(`run ${example}/topology.ts --arg input=${example}/visits.jsonl`, {
      REDIS_URL: `redis://127.0.0.1:${port}`,
    });
    expect(execFileSync('redis-cli', ['-p', port, 'scard', 'visitors:/home'], { encoding: 'utf8' })).toBe(
      '2\n',
    );
  });
});
