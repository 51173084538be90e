import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'nats';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { MAX_BUNDLE_BYTES } from '../../src/bundle/format.js';
import { eventually, PROJECT } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';
import { TestNatsServer } from '../support/nats-server.js';
import { reservePort } from '../support/ports.js';
import { RealCluster } from '../support/real-cluster.js';
import { NUMBERS, numbersIn, range, submitNumbers } from './numbers-topology.js';

const MISTAKEN = 'test/cluster/fixtures/mistaken.ts';

let cluster;
let bystanders;
let probes = 0;
beforeAll(async () => {
  cluster = await RealCluster.start({ env: { ON_A_HOST: '1' } });
  // Slowly, so that its log, which the tests count lines in, is never rotated.
  await cluster.run(...submitNumbers('bystander', { executors: 2, rate: '25/s' }, '--workers', '2'));
  bystanders = cluster.workers();
});
afterAll(() => cluster?.stop());

/** A topology that was running still flows in the same processes. */
async function expectUndisturbed() {
  const executed = () => numbersIn(cluster.workerOutput('bystander'), 'executed').length;
  const before = executed();
  await eventually('the bystander to flow', () => executed() > before);
  expect(cluster.workers().filter(({ topology }) => topology === 'bystander')).toEqual(bystanders);
}

/** And a new one runs to its end. */
async function expectWorking() {
  const name = `probe-${++probes}`;
  await cluster.client.submit({ file: join(PROJECT, NUMBERS), name, args: { count: '3' } });
  await cluster.client.wait(name);
  expect(numbersIn(cluster.workerOutput(name), 'executed')).toEqual(range(3));
  await expectUndisturbed();
}

test.each([
  ['a cycle', 'cycle', /has a cycle, a → b → a/],
  ['an unknown field', 'field', /unknown field "lime"; its fields are "line"/],
  ['an unknown input', 'input', /reads "limes", which is not in the topology/],
  ['a duplicate name', 'duplicate', /two components are named "lines"/],
  ['an illegal name', 'name', /"a\.b" is not a legal component name/],
  ['fileLines with no path', 'no-path', /mistaken\.ts:\d+: fileLines has no path/],
  ['more executors than tasks', 'executors', /more executors \(3\) than tasks \(2\)/],
])('%s gets one line, and nothing is submitted', async (_what, mistake, line) => {
  expectFailure(await cluster.cli('submit', MISTAKEN, '--arg', `mistake=${mistake}`), line);
  expect((await cluster.client.list()).map(({ name }) => name)).not.toContain('mistaken');
  await expectUndisturbed();
});

test('an illegal topology name, and one that is not there, get one line each', async () => {
  expectFailure(await cluster.cli(...submitNumbers('a.>')), /"a\.>" is not a legal topology name/);
  expectFailure(await cluster.cli('kill', '*'), /"\*" is not a legal topology name/);
  for (const command of ['status', 'wait', 'activate']) {
    expectFailure(await cluster.cli(command, 'absent'), /no topology.* "absent"/);
  }
  await expectUndisturbed();
});

test('a syntax error gets one line with its place', async () => {
  const file = join(cluster.folder, 'broken.ts');
  await writeFile(file, "import { topology } from 'natstorm';\nexport default topology('x', (t => {);\n");
  expectFailure(await cluster.cli('submit', file), /broken\.ts:2/);
  await expectUndisturbed();
});

test("a throw in prepare is shown by submit, with the user's file and line", async () => {
  const source = (await readFile(join(PROJECT, NUMBERS), 'utf8')).split('\n');
  const line = source.findIndex((text) => text.includes('no database')) + 1;
  const result = await cluster.cli(...submitNumbers('unprepared', { fault: 'prepare', token: 'hunter2' }));
  expectFailure(result, new RegExp(`sink\\.prepare: no database at .*numbers\\.ts:${line}\\)`));

  const shown = [result.stderr, await cluster.run('status', 'unprepared', '--json')];
  await eventually('the error to be logged', async () => (await cluster.client.errors('unprepared')).length);
  shown.push(await cluster.run('errors', 'unprepared', '--json'));
  for (const text of shown) {
    expect(text).toContain('postgres://app:***@db');
    expect(text).not.toContain('hunter2');
  }
  expect(await cluster.run('status', 'unprepared')).toMatch(/^unprepared is failed\nfailure: sink\.prepare/);
  await expectWorking();
});

test('a graph that differs on the worker gets one line that names the difference', async () => {
  expectFailure(await cluster.cli('submit', MISTAKEN, '--arg', 'mistake=differs'), /"a".*tasks/);
  await expectWorking();
});

test('a missing input file gets one line that names it', async () => {
  expectFailure(await cluster.cli('submit', MISTAKEN, '--wait'), /lines\.open: .*missing\.txt/);
  await expectUndisturbed();
});

test('workers that keep dying before the start make submit fail', async () => {
  expectFailure(await cluster.cli(...submitNumbers('dying', { fault: 'exit' })), /cannot start.*exit/);
  await cluster.run('kill', 'dying');
  await expectWorking();
});

test('an oversized tuple gets one line that names component and field', async () => {
  const result = await cluster.cli(...submitNumbers('oversized', { fault: 'oversized', count: 1 }, '--wait'));
  expectFailure(result, /numbers.*"text".*limit/);
  await expectWorking();
});

test('an oversized bundle gets one line that gives the limit', async () => {
  await writeFile(join(cluster.folder, 'huge.bin'), randomBytes(MAX_BUNDLE_BYTES + 1));
  const file = join(cluster.folder, 'huge.ts');
  await writeFile(
    file,
    `import numbers from ${JSON.stringify(join(PROJECT, NUMBERS))};
    export default { ...numbers, assets: ['huge.bin'] };`,
  );
  expectFailure(await cluster.cli('submit', file), /64 MB/);
  await expectUndisturbed();
});

test('a malformed message on any subject is turned away, and disturbs nothing', async () => {
  const nats = await connect({ servers: cluster.url });
  try {
    const root = 'natstorm.default';
    const entry = await (await nats.jetstream().views.kv('natstorm-default-state')).get('topology.bystander');
    const mailboxes = [
      `${root}.nimbus`,
      ...entry.json().workers.map(({ token }) => `${root}.worker.${token}`),
    ];
    // Workers' own subjects are found by listening while they talk.
    const subjects = new Set([...mailboxes, `${root}.changed.bystander`]);
    const listening = nats.subscribe(`${root}.>`, {
      callback: (_error, { subject }) => subjects.add(subject),
    });
    await cluster.client.deactivate('bystander');
    await cluster.client.activate('bystander');
    const executors = () => [...subjects].filter((subject) => subject.startsWith(`${root}.run.`));
    await eventually('two executors to be heard of', () => executors().length > 1);
    listening.unsubscribe();

    const junk = [
      '',
      '{',
      '{}',
      '{"type":"submit"}',
      'null',
      'plain text',
      Uint8Array.of(0x93, 1),
      Uint8Array.of(0xc0),
    ];
    for (const payload of junk) {
      for (const subject of subjects) nats.publish(subject, payload);
    }
    for (const subject of mailboxes) {
      const answer = (await nats.request(subject, '{"type":"nonsense"}', { timeout: 30_000 })).json();
      expect(answer).toEqual({
        ok: false,
        error: expect.stringMatching(/^ignored a malformed message[^\n]+$/),
      });
    }
  } finally {
    await nats.close();
  }
  await expectWorking();
});

test('no NATS gets one line, without the password', async () => {
  const port = await reservePort();
  const result = await cluster.cli('--nats', `nats://me:hunter2@127.0.0.1:${port}`, 'list');
  expectFailure(result, new RegExp(`cannot reach NATS at nats://me:\\*\\*\\*@127.0.0.1:${port}`));
});

test('no JetStream gets one line, from a command and from a daemon', async () => {
  const server = await TestNatsServer.start({ jetStream: false });
  try {
    for (const command of ['list', 'nimbus']) {
      expectFailure(await cluster.cli(command, '--nats', server.url), /has no JetStream/);
    }
  } finally {
    await server.stop();
  }
});

test('another cluster on the same server sees none of this one', async () => {
  expect(await cluster.json('list', '--cluster', 'other')).toEqual([]);
  expect(await cluster.json('--cluster', 'other', 'cluster')).toMatchObject({ supervisors: [] });
});

test('with no Nimbus, submit gets one line and reading still works', async () => {
  const [nimbus] = cluster.nimbuses;
  expect((await nimbus.terminate()).code).toBe(0);
  expectFailure(await cluster.cli(...submitNumbers('unheard')), /no Nimbus is running/);
  expect(await cluster.json('status', 'bystander')).toMatchObject({ status: 'active' });
  expect(await cluster.run('cluster')).toContain('No Nimbus is running');
  await nimbus.restart();
  await expectWorking();
  const all = numbersIn(cluster.workerOutput('bystander'), 'executed');
  expect(new Set(all).size).toBe(all.length);
});
