import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { digestOf } from '../../src/bundle/format.js';
import { eventually, isAlive, PROJECT } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';
import { RealCluster } from '../support/real-cluster.js';
import { argFlags, numbersIn, pidsAt, range, submitNumbers } from './numbers-topology.js';

const WORD_COUNT = 'examples/word-count/topology.ts';
/** Megabytes of real text, in several scripts, that every checkout has. */
const TEXT = 'node_modules/typescript/lib/lib.dom.d.ts';

let cluster;
beforeAll(async () => {
  cluster = await RealCluster.start({ slots: 2 });
});
afterEach(async () => {
  await Promise.all((await cluster.client.list()).map(({ name }) => cluster.client.kill(name)));
});
afterAll(() => cluster?.stop());

const sortedPids = (workers) => workers.map(({ pid }) => pid).sort();

/** A folder in which a user's code finds the project's packages. */
async function userFolder(name) {
  const folder = join(cluster.folder, name);
  await mkdir(folder);
  await symlink(join(PROJECT, 'node_modules'), join(folder, 'node_modules'));
  return folder;
}

async function codeBlock(page, language) {
  const text = await readFile(join(PROJECT, 'docs', page), 'utf8');
  return text.split(`\`\`\`${language}\n`)[1].split('```')[0];
}

test("word count across two supervisors' workers equals a plain loop's", async () => {
  const expected = new Map();
  for (const word of (await readFile(join(PROJECT, TEXT), 'utf8')).toLowerCase().match(/\p{L}+/gu)) {
    expected.set(word, (expected.get(word) ?? 0) + 1);
  }
  const output = join(cluster.folder, 'counts.tsv');
  expect(await cluster.run('submit', WORD_COUNT, ...argFlags({ input: TEXT, output }), '--wait')).toMatch(
    /guarantee: exactly-once\nword-count completed\n$/,
  );

  const rows = (await readFile(output, 'utf8')).trimEnd().split('\n');
  expect(rows.sort()).toEqual([...expected].map((pair) => pair.join('\t')).sort());
  const starts = [];
  for await (const { worker, message } of cluster.client.logs('word-count'))
    if (message.startsWith('a worker has started')) starts.push(worker);
  expect(starts.sort()).toEqual(['s1:0', 's2:0']);
  expect(cluster.workers()).toEqual([]);
  expect(await cluster.json('status', 'word-count')).toMatchObject({ status: 'completed', workers: [] });
});

test('tasks and resources open once where they are placed, and kill closes them all', async () => {
  await cluster.run(...submitNumbers('placed', { spouts: 3, executors: 4, tasks: 10 }, '--workers', '3'));
  const { status, workers } = await cluster.json('status', 'placed');
  const pids = sortedPids(workers);
  const sinks = workers.flatMap(({ executors }) => executors).filter(({ component }) => component === 'sink');
  expect(status).toBe('active');
  expect(pids).toHaveLength(3);
  expect(sortedPids(cluster.workers())).toEqual(pids);
  expect(sinks.map(({ tasks }) => tasks.length).sort()).toEqual([2, 2, 3, 3]);

  expect(await cluster.run('kill', 'placed')).toBe('placed is killed\n');
  expect(pids.filter(isAlive)).toEqual([]);
  expect(await cluster.json('list')).toEqual([]);
  const output = cluster.workerOutput('placed');
  for (const event of ['open', 'close', 'resource-open', 'resource-close']) {
    expect(pidsAt(output, event).sort(), event).toEqual(pids);
  }
  expect(pidsAt(output, 'cleanup')).toHaveLength(10);
  expect(numbersIn(output, 'executed')).toEqual(numbersIn(output, 'emitted'));
});

test('deactivate drains, and activate and rebalance go on with nothing lost or repeated', async () => {
  const numbers = (event) => numbersIn(cluster.workerOutput('paused'), event);
  const flows = async () => {
    const before = numbers('executed').length;
    await eventually('tuples to flow', () => numbers('executed').length > before + 10);
  };
  await cluster.run(...submitNumbers('paused', { executors: 2 }, '--workers', '2'));
  await flows();
  expect(await cluster.run('deactivate', 'paused')).toBe('paused is inactive on 2 workers\n');
  const emitted = numbers('emitted');
  expect(numbers('executed')).toEqual(emitted);
  await eventually('the counts to show', async () => {
    const [spout, sink] = (await cluster.client.status('paused')).components;
    return spout.emitted === emitted.length && sink.executed === emitted.length;
  });
  expect(numbers('emitted')).toEqual(emitted);

  expect(await cluster.run('activate', 'paused')).toBe('paused is active on 2 workers\n');
  await flows();
  expectFailure(await cluster.cli('rebalance', 'paused', '--parallelism', 'sink=5'), /more executors \(5\)/);
  expect(await cluster.run('rebalance', 'paused', '--workers', '3', '--parallelism', 'sink=4')).toBe(
    'paused is active on 3 workers\n',
  );
  await flows();
  await cluster.run('kill', 'paused');
  expect(numbers('executed')).toEqual(range(numbers('emitted').length));
});

test('topologies share the slots, and one that lacks them says so and gets them later', async () => {
  await cluster.run(...submitNumbers('first', { executors: 2 }, '--workers', '3'));
  expect(await cluster.run(...submitNumbers('second', {}, '--workers', '2'))).toContain(
    'second is active on 1 worker\nnote: it has 1 of the 2 workers it wants, for lack of free slots',
  );
  expect(await cluster.run(...submitNumbers('third', { count: 5 }))).toContain(
    'third is waiting\nnote: it is waiting for slots',
  );
  expect(await cluster.run('list')).toMatch(
    /first +active +3\/3.*\nsecond +active +1\/2.*\nthird +waiting +0\/1/,
  );
  expect((await cluster.json('cluster')).supervisors).toMatchObject([
    { id: 's1', slots: 2 },
    { id: 's2', slots: 2 },
  ]);
  expectFailure(await cluster.cli(...submitNumbers('first')), /"first" is already running/);

  await cluster.run('kill', 'first');
  expect(await cluster.json('wait', 'third')).toMatchObject({ status: 'completed', deadLetters: 0 });
  expect(numbersIn(cluster.workerOutput('third'), 'executed')).toEqual(range(5));
});

test('asking for more workers than executors says why there are fewer', async () => {
  expect(await cluster.run(...submitNumbers('small', {}, '--workers', '4'))).toContain(
    'small is active on 2 workers\nnote: it has executors for only 2 of the 4 workers asked for',
  );
});

test('a bare NATS client submits with a JSON message, as docs/protocol.md describes', async () => {
  const folder = await userFolder('bare');
  const [, command] = /^natstorm (.*) > request\.json$/m.exec(await codeBlock('protocol.md', 'sh'));
  const request = await cluster.run(...command.replace('README.md', 'docs/protocol.md').split(' '));
  expect(await cluster.client.list()).toEqual([]);
  await writeFile(join(folder, 'request.json'), request);
  await writeFile(join(folder, 'send.mjs'), await codeBlock('protocol.md', 'js'));
  const send = async () => {
    const options = { cwd: folder, env: { NATS_URL: cluster.url } };
    return JSON.parse((await promisify(execFile)(process.execPath, ['send.mjs'], options)).stdout);
  };

  const answer = await send();
  const { run } = await cluster.client.wait('word-count');
  expect(answer).toEqual({ ok: true, result: { name: 'word-count', run, action: 'create' } });
  expect(cluster.workerOutput('word-count')).toMatch(/^the\t\d+$/m);
  expect(await send()).toEqual(answer);
});

test('a bundle too large for a message reaches the workers with its assets and pg', async () => {
  const folder = await userFolder('large');
  const noise = randomBytes(3_000_000);
  await writeFile(join(folder, 'noise.bin'), noise);
  await writeFile(
    join(folder, 'topology.ts'),
    `import { createHash } from 'node:crypto';
    import { readFileSync } from 'node:fs';
    import { spout, topology } from 'natstorm';
    import pg from 'pg';
    const reader = spout({
      fields: ['unused'],
      open(task) {
        const digest = createHash('sha256').update(readFileSync(task.assetPath('noise.bin'))).digest('hex');
        console.log(new pg.Client().escapeLiteral(digest));
      },
      nextTuple: (out) => out.end(),
    });
    export default topology('large', (t) => void t.spout('reader', reader, { parallelism: 2 }), {
      workers: 2,
      assets: ['noise.bin'],
    });`,
  );
  const file = join(folder, 'topology.ts');
  expectFailure(await cluster.cli('submit', file, '--print-request'), /one message holds/);
  await cluster.client.submit({ file });
  await cluster.client.wait('large');
  expect(cluster.workerOutput('large').split(`'${digestOf(noise)}'`)).toHaveLength(3);
});

test('the lifecycle example prints each hook, in order, from two processes', async () => {
  await cluster.run('submit', 'examples/lifecycle/topology.ts', '--wait');
  const lines = [...cluster.workerOutput('lifecycle').matchAll(/^pid (\d+) +(\S+) +(\w+)/gm)];
  const hooksOf = (who) => [...new Set(lines.filter((line) => line[2] === who).map((line) => line[3]))];
  expect(new Set(lines.map(([, pid]) => pid)).size).toBe(2);
  expect(hooksOf('numbers[0]')).toEqual(['open', 'activate', 'nextTuple', 'ack', 'deactivate', 'close']);
  expect(hooksOf('sum[0]').filter((hook) => hook !== 'execute')).toEqual([
    'prepare',
    'flush',
    'finish',
    'cleanup',
  ]);
  expect(lines.filter((line) => line[3] === 'execute')).toHaveLength(6);
  expect(lines.at(-1).slice(2)).toEqual(['connection', 'close']);
});
