import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { MB } from '../../src/values/size.js';
import { digestOf, packBundle } from '../../src/bundle/format.js';
import { silentLog } from '../../src/platform/log.js';
import { systemPlatform } from '../../src/platform/platform.js';
import { birthmarkOf } from '../../src/platform/processes.js';
import { openProcessHost, WORKER_V8_FLAGS } from '../../src/supervisor/process-host.js';

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 60_000 });
const assets = [{ name: 'note.txt', mode: 0o644, data: btoa('hello') }];
const bundle = await packBundle({ format: 1, code: '', external: [], assets });
const digest = digestOf(bundle);
const specFor = (topology: string, token = 't1') => ({
  cluster: 'c',
  topology,
  run: 'r',
  submission: 's',
  supervisor: 'a',
  slot: 1,
  token,
  digest,
});

async function setUp() {
  const root = mkdtempSync(join(tmpdir(), 'natstorm-host-'));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const folder = join(root, 'a');
  const options = {
    folder,
    workerScript: fixture('worker.js'),
    servers: ['127.0.0.1:1', '127.0.0.1:2'],
    workerMemoryBytes: 1024 * MB,
  };
  const open = async (overrides = {}) => {
    const host = await openProcessHost({ ...options, ...overrides }, systemPlatform(silentLog));
    onTestFinished(() => host.close());
    return host;
  };
  const host = await open();
  await host.installCode(digest, bundle);
  const logged = (topology: string) =>
    eventually(() =>
      readFileSync(join(folder, 'logs', topology, 'slot-1.log'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    );
  return { host, open, root, folder, options, logged };
}

it('starts a worker with its launch, servers, flags and code, and stops it in order', async () => {
  const { host, logged } = await setUp();
  const worker = await host.start(specFor('calm'));
  expect(await logged('calm')).toMatchObject([
    {
      launch: { cluster: 'c', topology: 'calm', run: 'r', supervisor: 'a', slot: 1, token: 't1' },
      servers: '127.0.0.1:1,127.0.0.1:2',
      flags: [...WORKER_V8_FLAGS, '--max-old-space-size=768'],
      cwd: process.cwd(),
      asset: 'hello',
    },
  ]);
  worker.stop();
  expect(await worker.exited).toEqual({ orderly: true, cause: 'exit code 0' });
});

it('returns last words, appends to the log and leaves no files of the dead', async () => {
  const { host, folder, logged } = await setUp();
  for (const token of ['t1', 't2']) {
    const { exited } = await host.start(specFor('crash', token));
    expect(await exited).toEqual({
      orderly: false,
      cause: 'exit code 3',
      crashReport: { message: 'farewell' },
    });
  }
  expect(await logged('crash')).toHaveLength(2);
  expect(readdirSync(join(folder, 'workers'))).toEqual([]);
});

it('tells a full heap from other deaths, even in the same log', async () => {
  const { host } = await setUp();
  const spec = { ...specFor('hoarder'), memoryLimitBytes: 64 * MB };
  const { crashReport } = await (await host.start(spec)).exited;
  expect(crashReport.message).toContain(
    'ran out of memory, as its JavaScript heap was full; its limit is 64 MB',
  );
  const next = await host.start({ ...spec, token: 't2' });
  next.kill();
  expect(await next.exited).toEqual({ orderly: false, cause: 'SIGKILL' });
});

it('kills a frozen worker, and what it started', async () => {
  const { host, logged } = await setUp();
  const worker = await host.start(specFor('parent'));
  const [{ child }] = await logged('parent');
  expect(birthmarkOf(child)).toBeDefined();
  process.kill(worker.pid, 'SIGSTOP');
  worker.kill();
  expect(await worker.exited).toMatchObject({ orderly: false, cause: 'SIGKILL' });
  await eventually(() => expect(birthmarkOf(child)).toBeUndefined());
});

it('takes over the folder and the worker of a supervisor that was killed', async () => {
  const { host, open, options, logged } = await setUp();
  await host.close();
  const spec = specFor('calm');
  const args = ['--import', 'tsx', fixture('doomed-supervisor.ts'), JSON.stringify({ options, spec })];
  const doomed = spawn(process.execPath, args, { stdio: 'inherit' });
  expect(await once(doomed, 'exit')).toEqual([null, 'SIGKILL']);
  await logged('calm');

  const successor = await open();
  const adopted = await successor.adopt();
  expect(successor.formerPid).toBe(doomed.pid);
  expect(adopted).toMatchObject([{ spec }]);
  adopted[0].stop();
  expect(await adopted[0].exited).toMatchObject({ orderly: false });
});

it('adopts neither a stranger that has a dead worker’s pid, nor a torn pid file', async () => {
  const { host, folder } = await setUp();
  const pidFile = { format: 1, pid: process.pid, birthmark: 'long ago', order: specFor('calm') };
  writeFileSync(join(folder, 'workers', 't1.pid'), JSON.stringify(pidFile));
  writeFileSync(join(folder, 'workers', 't2.pid'), '{"form');
  expect(await host.adopt()).toEqual([]);
  expect(readdirSync(join(folder, 'workers'))).toEqual([]);
});

it('takes a zombie for dead', async () => {
  // The shell turns into a sleep, which never collects the shell's child.
  const parent = spawn('sh', ['-c', 'sleep 60 & echo $!; exec sleep 60']);
  onTestFinished(() => void parent.kill());
  const pid = Number(String(await once(parent.stdout, 'data')));
  expect(birthmarkOf(pid)).toBeDefined();
  process.kill(pid, 'SIGKILL');
  await eventually(() => expect(birthmarkOf(pid)).toBeUndefined());
});

it('lets one supervisor at a time have the folder', async () => {
  const { host, open } = await setUp();
  await expect(open()).rejects.toThrow(`another supervisor (pid ${process.pid}) is using`);
  await host.close();
  const results = await Promise.allSettled([open(), open(), open()]);
  expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
});

it('takes a holder for alive even if its pid means nothing here, as in another container', async () => {
  const { host, open, folder } = await setUp();
  const [own] = readdirSync(join(folder, 'lock'));
  renameSync(join(folder, 'lock', own), join(folder, 'lock', `99999999${own.slice(own.indexOf('.'))}`));
  await expect(open()).rejects.toThrow('another supervisor (pid 99999999) is using');
  await host.close();
  expect((await open()).formerPid).toBe(99999999);
});

it('makes its folder private, and refuses a shared one', async () => {
  const { open, root } = await setUp();
  const folder = join(root, 'existing');
  mkdirSync(folder);
  chmodSync(folder, 0o1777);
  await expect(open({ folder })).rejects.toThrow(/is shared with/);
  chmodSync(folder, 0o755);
  await open({ folder });
  expect(statSync(folder).mode & 0o777).toBe(0o700);
});

const holding = ({ code = [], running = [], listed = [] }) => ({
  runsCode: (digest) => code.includes(digest),
  logs: { isInUse: (name) => running.includes(name), isWanted: (name) => listed.includes(name) },
  state: { isInUse: (name) => running.includes(name), isWanted: (name) => listed.includes(name) },
});

function writeLogs(folder: string, megabytes: Record<string, number>) {
  Object.entries(megabytes).forEach(([topology, size], age) => {
    const file = join(folder, 'logs', topology, 'slot-0.log');
    mkdirSync(join(file, '..'), { recursive: true });
    writeFileSync(file, Buffer.alloc(size * MB));
    utimesSync(file, age, age);
  });
  return () => readdirSync(join(folder, 'logs'));
}

it('sweeps code that is not in use, and what a crash left half unpacked', async () => {
  const { host, folder } = await setUp();
  await host.installCode('a'.repeat(64), bundle);
  mkdirSync(join(folder, 'code', '.unpacking-x1'));
  await host.sweep(holding({ code: [digest] }));
  expect(readdirSync(join(folder, 'code'))).toEqual([digest]);
});

it('keeps the logs of a topology that is gone for a while, and those of a listed one for good', async () => {
  const { host, open, folder } = await setUp();
  const logs = writeLogs(folder, { completed: 0, killed: 0, lingering: 0 });
  const holdings = holding({ listed: ['completed'], running: ['lingering'] });
  await host.sweep(holdings);
  await host.sweep(holdings);
  expect(logs()).toHaveLength(3);
  await host.close();
  const impatient = await open({ logsKeptMs: 1 });
  await eventually(async () => {
    await impatient.sweep(holdings);
    expect(logs()).toEqual(['completed', 'lingering']);
  });
});

it('keeps to its disk cap by removing the oldest logs that no worker writes', async () => {
  const { host, open, folder } = await setUp();
  await host.close();
  const logs = writeLogs(folder, { running: 1, oldest: 1, older: 1, newest: 1 });
  const capped = await open({ diskBytes: 2.5 * MB });
  await capped.sweep(holding({ running: ['running'], listed: logs() }));
  expect(logs()).toEqual(['newest', 'running']);
});

it('removes state that no run wants, and idle state that is over the cap, but never that of a worker', async () => {
  const { host, open, folder } = await setUp();
  await host.close();
  const names = ['running.0', 'idle.0', 'idle.1', 'gone.0'];
  names.forEach((name, age) => {
    const file = join(folder, 'state', name, 'count.0', 'segment');
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, Buffer.alloc(MB));
    utimesSync(file, 1000 - age, 1000 - age);
  });
  const retention = holding({ running: ['running.0'], listed: ['idle.0', 'idle.1'] });
  const left = async (diskBytes) => {
    const capped = await open({ diskBytes });
    await capped.sweep(retention).finally(() => capped.close());
    return readdirSync(join(folder, 'state'));
  };
  expect(await left(10 * MB)).toEqual(['idle.0', 'idle.1', 'running.0']);
  expect(await left(2.5 * MB)).toEqual(['idle.0', 'running.0']);
  expect(await left(0.5 * MB)).toEqual(['running.0']);
});
