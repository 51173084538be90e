import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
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
const orderFor = (topology: string, token = 't1') => ({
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
  const options = { folder, workerScript: fixture('worker.js'), servers: ['127.0.0.1:1', '127.0.0.1:2'] };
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
  const worker = await host.start(orderFor('calm'));
  expect(await logged('calm')).toMatchObject([
    {
      launch: { cluster: 'c', topology: 'calm', run: 'r', supervisor: 'a', slot: 1, token: 't1' },
      servers: '127.0.0.1:1,127.0.0.1:2',
      flags: WORKER_V8_FLAGS,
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
    const { exited } = await host.start(orderFor('crash', token));
    expect(await exited).toEqual({
      orderly: false,
      cause: 'exit code 3',
      lastWords: { message: 'farewell' },
    });
  }
  expect(await logged('crash')).toHaveLength(2);
  expect(readdirSync(join(folder, 'workers'))).toEqual([]);
});

it('kills a frozen worker, and what it started', async () => {
  const { host, logged } = await setUp();
  const worker = await host.start(orderFor('parent'));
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
  const order = orderFor('calm');
  const args = ['--import', 'tsx', fixture('doomed-supervisor.ts'), JSON.stringify({ options, order })];
  const doomed = spawn(process.execPath, args, { stdio: 'inherit' });
  expect(await once(doomed, 'exit')).toEqual([null, 'SIGKILL']);
  await logged('calm');

  const successor = await open();
  const adopted = await successor.adopt();
  expect(successor.formerPid).toBe(doomed.pid);
  expect(adopted).toMatchObject([{ order }]);
  adopted[0].stop();
  expect(await adopted[0].exited).toMatchObject({ orderly: false });
});

it('adopts neither a stranger that has a dead worker’s pid, nor a torn pid file', async () => {
  const { host, folder } = await setUp();
  const pidFile = { format: 1, pid: process.pid, birthmark: 'long ago', order: orderFor('calm') };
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

it('removes old code when new code comes, unless a worker runs it', async () => {
  const { host, folder } = await setUp();
  const [unused, fresh] = ['a', 'b'].map((letter) => letter.repeat(64));
  await host.installCode(unused, bundle);
  const worker = await host.start(orderFor('calm'));
  for (const old of [digest, unused]) utimesSync(join(folder, 'code', old), 0, 0);
  await host.installCode(fresh, bundle);
  worker.kill();
  await worker.exited;
  expect(await Promise.all([digest, unused, fresh].map((code) => host.hasCode(code)))).toEqual([
    true,
    false,
    true,
  ]);
});
