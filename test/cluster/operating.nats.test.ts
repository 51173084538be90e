import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually, isAlive } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';
import { RealCluster } from '../support/real-cluster.js';
import { NUMBERS, numbersIn, range, submitNumbers } from './numbers-topology.js';

let cluster;
beforeAll(async () => {
  cluster = await RealCluster.start();
});
afterAll(() => cluster?.stop());

const executed = (name) => numbersIn(cluster.workerOutput(name), 'executed');
const stuckIn = (name) =>
  eventually('a stuck tuple', async () => (await cluster.client.status(name)).stuck[0]);

test('a stuck tuple shows in wait and status, and skip makes it the one dead letter', async () => {
  const args = { fault: 'throw', count: 10, executors: 2, text: '\x1b[2J' };
  await cluster.run(...submitNumbers('stuck', args, '--workers', '2'));
  const waiting = cluster.spawn(['wait', 'stuck']);
  await waiting.printed(
    /stuck: sink\.execute: cannot take three.*\n +tuple: { n: 3.*\n.*natstorm skip stuck sink/,
  );
  const status = await cluster.run('status', 'stuck');
  expect(status).toContain('stuck: sink.execute: cannot take three\\u001b[2J');
  expectFailure(await cluster.cli('skip', 'stuck', 'sunk'), /has no component "sunk"; it has .*"sink"/);

  expect(await cluster.run('skip', 'stuck', 'sink')).toMatch(/^skipped 1 tuple:/);
  const { code, stderr } = await waiting.exited;
  expect([code, stderr]).toEqual([1, expect.stringContaining('stuck completed, but left 1 dead letter')]);
  expect(executed('stuck')).toEqual(range(10).filter((n) => n !== 3));
  expect(status + stderr + (await cluster.run('dead-letters', 'stuck'))).not.toContain('\x1b');

  await cluster.run('kill', 'stuck');
  expect(await cluster.json('dead-letters', 'stuck')).toMatchObject([
    { component: 'sink', tuple: { n: 3, text: '\x1b[2J' }, error: 'cannot take three\x1b[2J' },
  ]);
  expect(await cluster.run('dead-letters', 'stuck', '--purge')).toBe('purged 1 dead letter\n');
  expect(await cluster.json('dead-letters', 'stuck')).toEqual([]);
});

test('dead letters are replayed once each, after the cause is mended', async () => {
  const mended = join(cluster.folder, 'mended');
  await cluster.run(...submitNumbers('odd', { fault: 'reject', mended, executors: 2 }, '--workers', '2'));
  await eventually('dead letters', async () => (await cluster.client.status('odd')).deadLetters > 40);
  await cluster.client.deactivate('odd');
  await writeFile(mended, '');
  const { length } = await cluster.json('dead-letters', 'odd');
  expectFailure(await cluster.cli('dead-letters', 'odd', '--replay'), /"odd" is inactive/);
  await cluster.client.activate('odd');

  expect(await cluster.run('dead-letters', 'odd', '--replay')).toBe(`replayed ${length} dead letters\n`);
  await cluster.client.kill('odd');
  expect(await cluster.client.deadLetters.list('odd')).toEqual([]);
  expect(executed('odd')).toEqual(range(numbersIn(cluster.workerOutput('odd'), 'emitted').length));
});

test('large output arrives whole, and a reader that leaves early causes no complaint', async () => {
  const args = { fault: 'reject', count: 100, text: 'x'.repeat(50_000) };
  expect((await cluster.cli(...submitNumbers('wordy', args, '--wait'))).code).toBe(1);
  expect(await cluster.json('dead-letters', 'wordy')).toHaveLength(50);

  const reading = cluster.spawn(['dead-letters', 'wordy', '--json']);
  reading.child.stdout.once('data', () => reading.child.stdout.destroy());
  expect(await reading.exited).toMatchObject({ code: 0, stderr: '' });
});

test('kill shows what holds up the drain, and waits for it or ends it at the limit', async () => {
  const mended = join(cluster.folder, 'mended-in-time');
  await Promise.all(
    ['held', 'hurried'].map(async (name) => {
      await cluster.client.submit({ file: NUMBERS, name, args: { fault: 'throw', mended } });
      await stuckIn(name);
    }),
  );
  const patient = cluster.spawn(['kill', 'held', '--drain-limit', '10m']);
  const [hurried] = await Promise.all([
    cluster.cli('kill', 'hurried', '--drain-limit', '500ms'),
    patient.printed(/cannot take three/),
  ]);
  expect([hurried.stdout, hurried.code, patient.running]).toEqual(['hurried is killed\n', 1, true]);
  expect(hurried.stderr).toContain('the drain did not finish; no checkpoint is kept');
  await writeFile(mended, '');
  expect(await patient.exited).toMatchObject({ code: 0, stdout: 'held is killed\n' });
  expect(['held', 'hurried'].map((name) => executed(name).includes(3))).toEqual([true, false]);
  expect(cluster.workers()).toEqual([]);
});

test('wait rides out a restart of NATS', async () => {
  const mended = join(cluster.folder, 'mended-later');
  await cluster.run(...submitNumbers('patient', { fault: 'throw', count: 10, mended }));
  const waiting = cluster.spawn(['wait', 'patient']);
  await waiting.printed(/cannot take three/);
  await cluster.servers[0].restart();
  await writeFile(mended, '');
  expect(await waiting.exited).toMatchObject({ code: 0, stdout: 'patient completed\n' });
});

test("a supervisor's SIGTERM hands its work over, and a second signal stops its workers", async () => {
  await cluster.run(...submitNumbers('moved', { executors: 2 }, '--workers', '2'));
  expect(cluster.workers('s1')).toHaveLength(1);
  expect((await cluster.supervisors.get('s1').terminate()).code).toBe(0);
  expect(cluster.workers('s1')).toEqual([]);
  // It leaves once its own worker has gone, which may be before the successor starts.
  await eventually(
    'both workers on s2',
    () => cluster.workers('s2').filter(({ topology }) => topology === 'moved').length === 2,
  );
  await cluster.client.deactivate('moved');
  expect(executed('moved')).toEqual(range(numbersIn(cluster.workerOutput('moved'), 'emitted').length));

  await cluster.run(...submitNumbers('undrainable', { fault: 'throw' }));
  await stuckIn('undrainable');
  const workers = cluster.workers('s2');
  const { process: supervisor } = cluster.supervisors.get('s2');
  await eventually('the supervisor to exit', () => {
    supervisor.signal('SIGTERM');
    return !supervisor.running;
  });
  expect((await supervisor.exited).code).toBe(0);
  expect(workers.filter(({ pid }) => isAlive(pid))).toEqual([]);
});
