import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { idOfHost } from '../../src/cli/daemons.js';
import { argFlags, NUMBERS, numbersIn, pidsAt, range } from '../cluster/numbers-topology.js';
import { CliProcess, eventually, PROJECT, runCli } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';

function runNumbers(args) {
  const running = new CliProcess(['run', NUMBERS, ...argFlags(args)]);
  onTestFinished(() => running.kill());
  return running;
}

async function folderWithText() {
  const folder = await mkdtemp(join(tmpdir(), 'natstorm-run-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'text.txt'), 'Über den Fluss,\nüber die Brücke, über den Berg');
  return folder;
}

test("run prints only the topology's own output, and takes paths from the caller's folder", async () => {
  const args = ['run', join(PROJECT, 'examples/word-count/topology.ts'), '--arg', 'input=text.txt'];
  expect(await runCli(args, { cwd: await folderWithText() })).toEqual({
    code: 0,
    stdout: 'über\t3\nden\t2\nberg\t1\nbrücke\t1\ndie\t1\nfluss\t1\n',
    stderr: '',
  });
});

test('run prints once what a task reports', async () => {
  const { code, stderr } = await runCli(['run', join(PROJECT, 'test/cli/fixtures/reporting.ts')]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^warning: check: rows may be stale .*\n$/)]);
});

test('state spills in time although its keys keep far more memory than they seem to', async () => {
  const env = { NODE_OPTIONS: '--max-old-space-size=256' };
  expect(await runCli(['run', 'test/cli/fixtures/line-ids.ts'], { env })).toEqual({
    code: 0,
    stdout: '1\n',
    stderr: '',
  });
});

test('run exits although the topology leaves a timer running', async () => {
  const { code, stdout } = await runNumbers({ fault: 'open-handle', count: 5000 }).exited;
  expect([code, numbersIn(stdout, 'executed')]).toEqual([0, range(5000)]);
});

test('run gives up on a tuple that keeps throwing, with the error', async () => {
  const { code, stderr } = await runNumbers({ fault: 'throw', count: 5 }).exited;
  expect(stderr).toMatch(
    /^(warning: .*\n)?natstorm: topology "numbers" failed: sink\.execute: cannot take three \(numbers\.ts:\d+\)\n$/,
  );
  expect(code).toBe(1);
});

test('a throw in prepare ends run with one line', async () => {
  expectFailure(await runNumbers({ fault: 'prepare' }).exited, /sink\.prepare: no database/);
});

test('a throw outside any hook ends run with one line', async () => {
  expectFailure(await runNumbers({ fault: 'stray', count: 1 }).exited, /uncaught error: .*numbers\.ts:\d+/);
});

test('run prints its dead letters, and fails', async () => {
  const { code, stderr } = await runNumbers({ fault: 'reject', count: 4 }).exited;
  expect(stderr.match(/^dead letter: .* sink +{"n":[13],"text":""} +odd$/gm)).toHaveLength(2);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/natstorm: numbers left 2 dead letters.*\n$/)]);
});

test('Ctrl-C drains and closes', async () => {
  const running = runNumbers({});
  await running.printed(/executed-5/);
  running.signalGroup('SIGINT');
  const { code, stdout } = await running.exited;
  expect(code).toBe(130);
  expect(numbersIn(stdout, 'executed')).toEqual(numbersIn(stdout, 'emitted'));
  expect(['close', 'cleanup', 'resource-close'].map((event) => pidsAt(stdout, event).length)).toEqual([
    1, 4, 1,
  ]);
});

test('a second Ctrl-C exits without waiting for cleanup', async () => {
  const running = runNumbers({ fault: 'slow-cleanup' });
  await running.printed(/executed-0/);
  running.signalGroup('SIGINT');
  await running.printed(/event cleanup/);
  await eventually('run to exit', () => {
    running.signalGroup('SIGINT');
    return !running.running;
  });
  expect((await running.exited).code).toBe(130);
  expect(pidsAt(running.stdout, 'resource-close')).toEqual([]);
});

test('an endless run ends quietly when its reader leaves', async () => {
  const running = runNumbers({});
  await running.printed(/executed-0/);
  running.child.stdout.destroy();
  expect(await running.exited).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  [['stat'], /unknown command 'stat'/],
  [['run'], /missing required argument 'file'/],
  [['run', 'absent.ts'], /absent\.ts: there is no such file/],
  [['run', NUMBERS, '--arg', 'count'], /name=value/],
  [['run', NUMBERS, '--arg', 'postgres://app:hunter2@db'], /'postgres:\/\/app:\*\*\*@db'/],
  [['submit', NUMBERS, '--print-request', '--workers', '1.5'], /whole number from 1 to 1000/],
])('natstorm %j gets one line', async (args, line) => {
  expectFailure(await runCli(args), line);
});

test("a supervisor's default id is the host name made legal", () => {
  expect(['Mac.local', '__x', 'a'.repeat(70), ''].map(idOfHost)).toEqual([
    'Mac-local',
    'x',
    'a'.repeat(64),
    'host',
  ]);
});

test("the start script counts a file from the caller's folder", async () => {
  const { stdout } = await promisify(execFile)(
    'node_modules/.bin/tsx',
    ['examples/word-count/start.ts', 'text.txt'],
    {
      cwd: PROJECT,
      env: { ...process.env, INIT_CWD: await folderWithText() },
    },
  );
  expect(stdout).toMatch(/ 3 {2}über\n[^]*\n9 words, 6 distinct, in .* words\/s\n$/);
});

test('run tells of late tuples, of those too far ahead, and of what a window waits for', async () => {
  const running = new CliProcess(['run', 'test/cli/fixtures/odd-times.ts']);
  onTestFinished(() => running.kill());
  await running.printed(/has waited \d+ s for the split "today.log" of rows, which is quiet\n .*idleAfter/);
  expect(running.stderr).toMatch(/count has had 1 late tuple\n .* lag of '4s'/);
  expect(running.stderr).toMatch(/count has had 1 tuple dated too far ahead/);
  expect(running.stderr).toContain('a tuple is dated 2099-01-01T00:00:00.000Z');
  expect(running.stdout).toBe('');
});
