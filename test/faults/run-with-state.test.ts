import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CliProcess, eventually, PROJECT } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';
import { reservePort } from '../support/ports.js';

const SUMS = join(PROJECT, 'test/cli/fixtures/sums.ts');
const RUN = ['run', SUMS, '--state', 'job'];
const range = (length) => Array.from({ length }, (_, n) => n);

function folderWith(lines) {
  const cwd = mkdtempSync(join(tmpdir(), 'natstorm-state-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, 'in.txt'), lines.map((line) => `${line}\n`).join(''));
  const output = join(cwd, 'out.jsonl');
  return {
    cwd,
    start(args, options = {}) {
      const running = new CliProcess(args, { cwd, ...options });
      onTestFinished(() => running.kill());
      return running;
    },
    written: () => (existsSync(output) ? statSync(output).size : 0),
    rows: () =>
      readFileSync(output, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
  };
}

async function restApiOf(running) {
  const [, url, token] = await running.printed(/the dashboard is at (\S+)\/#token=(\S+)/);
  const headers = { authorization: `Bearer ${token}` };
  return async (method, path) =>
    (await fetch(`${url}/api/v1/topologies/sums${path}`, { method, headers })).json();
}

function sumsOf(lines) {
  const sums = Array(10).fill(0);
  return lines.filter(Number.isInteger).map((n) => ({ n, sum: (sums[n % 10] += n) }));
}

test('a file sink and the dead letters are exact through kill -9, Ctrl-C and an update', async () => {
  const lines = range(20_000).map((n) => (n % 500 === 7 ? `bad ${n}` : n));
  const { start, written, rows } = folderWith(lines);
  const starts = [];
  for (const signal of ['SIGKILL', 'SIGKILL', 'SIGINT', 'SIGKILL']) {
    const before = written();
    const running = start([...RUN, '--arg', 'rate=2000/s']);
    await eventually('more output', () => written() > before + 10_000 || !running.running);
    running.signalGroup(signal);
    const { code, stderr } = await running.exited;
    expect(code, stderr).toBe(signal === 'SIGINT' ? 130 : null);
    starts.push(stderr.split('\n')[0].replace(/\d+/, 'N'));
  }
  expect(starts).toEqual(['sums starts a new run', ...Array(3).fill('sums goes on from checkpoint N')]);

  const last = await start(RUN).exited;
  expect(last.stderr).toMatch(/^sums is updated, and goes on from checkpoint \d+$/m);
  expect(last.stderr).toMatch(/^\d+ more dead letters, the latest: .*bad 19507/m);
  expect(last.stderr).toMatch(/but left 40 dead letters: see "natstorm dead-letters --state \S+job sums"\n$/);
  const letters = JSON.parse(
    (await start(['dead-letters', 'sums', '--state', 'job', '--json']).exited).stdout,
  );
  expect(letters.map(({ tuple }) => tuple.line)).toEqual(lines.filter((line) => !Number.isInteger(line)));
  await start(['dead-letters', 'sums', '--state', 'job', '--purge']).exited;
  expect(await start(RUN).exited).toMatchObject({
    code: 0,
    stderr: 'sums has already completed: add --fresh to run it again\n',
  });
  expect(rows()).toEqual(sumsOf(lines));
});

test('a running job keeps its folder, serves its ports, and takes commands', async () => {
  const { start, rows } = folderWith([1, 'poison', 11]);
  const port = await reservePort();
  const running = start([...RUN, '--ui-port', '0', '--health-port', `${port}`]);
  const [, url, token] = await running.printed(/the dashboard is at (\S+)\/#token=(\S+)/);
  const [, skip] = await running.printed(/run "natstorm (skip [^"]+)"/);
  expectFailure(await start(RUN).exited, new RegExp(`another natstorm \\(pid ${running.pid}\\) is using`));
  await eventually(
    'health',
    async () => (await (await fetch(`http://127.0.0.1:${port}/healthz`)).json()).healthy,
  );
  const metrics = await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
  expect(await metrics.text()).toContain('topology="sums"');
  const { stdout: status } = await start(['status', 'sums', '--state', 'job']).exited;
  expect(status).toMatch(new RegExp(`^local:0 +${running.pid} +[1-9]\\d* MB`, 'm'));
  expect((await start(skip.split(' ')).exited).stdout).toContain('skipped 1 tuple');
  expect((await running.exited).stderr).toMatch(/^dead letter: .*poison/m);
  expect(rows()).toEqual(sumsOf([1, 11]));
});

test('savepoint --stop ends a job that is running, and saves one that is not', async () => {
  const { start, written } = folderWith(['bad', ...range(20_000)]);
  // The kill outlasts the time that commands are given once the job has ended.
  const running = start([...RUN, '--arg', 'rate=50/s', '--arg', 'slowCleanup=yes']);
  await eventually('output', written);
  const save = (file) => start(['savepoint', 'sums', file, '--stop', '--state', 'job']).exited;
  expect(await save('a')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^sums is killed\n/) });
  expect(await running.exited).toMatchObject({
    stdout: 'cleaned up\n',
    stderr: expect.stringContaining('"sums" was killed'),
  });
  expect(await save('b')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^checkpoint \d+ of/) });
  const { stdout } = await start(['status', 'sums', '--state', 'job']).exited;
  expect(stdout).toContain('shown by "natstorm dead-letters --state job sums"');
});

test("the dashboard's kill drains a job before its process exits", async () => {
  const { start, written, rows } = folderWith(range(50_000).flatMap((n) => [n, `say ${n}`]));
  const running = start([...RUN, '--arg', 'rate=1000/s', '--ui-port', '0']);
  const ask = await restApiOf(running);
  await eventually('output', written);
  expect(await ask('POST', '/kill')).toMatchObject({ name: 'sums', checkpoint: {} });
  const { code, stdout, stderr } = await running.exited;
  expect([code, stderr]).toEqual([1, expect.stringContaining('"sums" was killed')]);
  expect(rows().length).toBeGreaterThanOrEqual(stdout.match(/^say/gm).length);
});

test('SIGTERM does not wait for a kill that a stuck call holds up', async () => {
  const running = folderWith([1, 'poison']).start([...RUN, '--ui-port', '0']);
  const ask = await restApiOf(running);
  await running.printed(/run "natstorm skip/);
  ask('POST', '/kill').catch(() => {});
  await eventually('the kill', async () => (await ask('GET', '')).status === 'killing');
  running.signalGroup('SIGTERM');
  expect(await running.exited).toMatchObject({
    code: 143,
    stderr: expect.stringContaining('sums has stopped before it had drained'),
  });
});

test('a job that had read from a pipe does not take the next pipe for the rest of it', async () => {
  const { start, written } = folderWith([]);
  const args = [...RUN, '--arg', 'input=-'];
  const running = start(args, { stdin: true });
  running.child.stdin.write('1\n2\n');
  await eventually('output', written);
  await running.kill();
  expect((await start(args).exited).stderr).toMatch(/had read 4 bytes of standard input.*--rewind lines/);
});

test('a terminal gets a bar that makes way for other output, unless the output is piped', () => {
  const { cwd } = folderWith([...range(60), 'say hello', ...range(20)]);
  const onTerminal = (pipe) => {
    const command = `"${process.execPath}" "${PROJECT}/bin/natstorm.js" run "${SUMS}" --arg rate=50/s ${pipe}`;
    const script = 'import pty, sys; pty.spawn(["sh", "-c", sys.argv[1]])';
    const env = { ...process.env, TERM: 'xterm' };
    return spawnSync('python3', ['-c', script, command], { cwd, env, encoding: 'utf8', timeout: 60_000 })
      .stdout;
  };
  const shown = onTerminal('');
  expect(shown).toMatch(/sums {2}\[#+-+\] \d+% {2}\d+ read/);
  const screen = shown.split('\r\n').map((line) => line.split('\r\x1b[K').at(-1));
  expect(screen).toEqual(['say hello', '']);
  expect(onTerminal('| cat')).toBe('say hello\r\n');
});
