import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { CliProcess, isAlive, runCli } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';
import { submitNumbers } from './numbers-topology.js';

let folder;
let dev;
beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), 'natstorm-dev-test-'));
});
afterEach(async () => {
  dev?.signal('SIGTERM');
  await dev?.exited;
  await rm(folder, { recursive: true });
});

async function startDev(...flags) {
  dev = new CliProcess(['dev', '--port', '0', ...flags], { env: { TMPDIR: folder } });
  const [, url, port] = await dev.printed(/natstorm submit FILE --nats (\S+:(\d+))/);
  return { port, cli: (...args) => runCli([...args, '--nats', url]) };
}

test.each(['SIGINT', 'SIGTERM', 'SIGHUP'])(
  'after %s, dev leaves no worker, server or file',
  async (signal) => {
    const { port, cli } = await startDev();
    await cli(...submitNumbers('endless', {}, '--workers', '2'));
    const { workers } = JSON.parse((await cli('status', 'endless', '--json')).stdout);
    expect(
      workers
        .filter(({ pid }) => isAlive(pid))
        .map(({ supervisor }) => supervisor)
        .sort(),
    ).toEqual(['dev-1', 'dev-2']);

    dev.signalGroup(signal);
    const { code, stderr } = await dev.exited;
    expect(code).toBe(0);
    expect(stderr).not.toMatch(/"level":[45]0.*NATS/);
    expect(workers.filter(({ pid }) => isAlive(pid))).toEqual([]);
    await expect(once(connect(port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
    expect(await readdir(folder)).toEqual([]);
  },
);

test('a port that is taken gets one line', async () => {
  const { port } = await startDev('--supervisors', '1');
  expectFailure(await runCli(['dev', '--port', port]), new RegExp(`port ${port} is taken`));
});

test('with --dir, a topology is still there at the next start', async () => {
  const flags = ['--supervisors', '1', '--slots', '3', '--dir', join(folder, 'kept')];
  await (await startDev(...flags)).cli(...submitNumbers('kept'));
  dev.signal('SIGINT');
  await dev.exited;

  const { cli } = await startDev(...flags);
  expect(await cli('deactivate', 'kept')).toMatchObject({
    code: 0,
    stdout: 'kept is inactive on 1 worker\n',
  });
  expect(JSON.parse((await cli('cluster', '--json')).stdout).supervisors).toMatchObject([{ slots: 3 }]);
});
