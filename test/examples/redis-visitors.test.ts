import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, runCli } from '../support/cli-process.js';
import { reservePort } from '../support/ports.js';

test('eight tasks fill the sets over one connection', async () => {
  const port = `${await reservePort()}`;
  const server = spawn('redis-server', ['--bind', '127.0.0.1', '--port', port, '--save', ''], {
    cwd: tmpdir(),
  });
  const exited = once(server, 'exit');
  onTestFinished(async () => void (server.kill('SIGKILL'), await exited));
  let output = '';
  server.stdout.on('data', (text) => (output += text));
  await eventually('Redis to start', () => /ready to accept/i.test(output));
  const redis = (...args) => execFileSync('redis-cli', ['-p', port, ...args], { encoding: 'utf8' }).trim();

  const args = [
    'run',
    'examples/redis-visitors/topology.ts',
    '--arg',
    'input=examples/redis-visitors/visits.jsonl',
  ];
  expect(await runCli(args, { env: { REDIS_URL: `redis://127.0.0.1:${port}` } })).toMatchObject({ code: 0 });
  // The worker's, and the one that asks.
  expect(redis('info', 'stats')).toMatch(/^total_connections_received:2\s/m);
  expect([redis('scard', 'visitors:/home'), redis('scard', 'visitors:/docs')]).toEqual(['2', '1']);
});
