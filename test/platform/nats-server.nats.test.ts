import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { startNatsServer } from '../../src/platform/nats-server.js';

afterEach(() => vi.unstubAllEnvs());

async function start(options = {}) {
  const server = await startNatsServer({ storeDir: undefined, ...options });
  onTestFinished(() => server.stop());
  return server;
}

test('a server starts on a free loopback port, and is gone once stopped', async () => {
  const server = await start();
  expect(server.url).toMatch(/^nats:\/\/127\.0\.0\.1:[1-9]\d+$/);
  expect(server.version).toMatch(/^2\.\d+\.\d+/);
  await server.stop();
  expect(() => process.kill(server.pid, 0)).toThrow('ESRCH');
});

test('a port that is taken, or a bad option, is reported in one line', async () => {
  const { port } = await start();
  await expect(start({ port })).rejects.toThrow(/^nats-server did not start: .*address already in use.*$/);
  await expect(start({ args: ['--nonsense'] })).rejects.toThrow(/^nats-server did not start: .*nonsense$/);
});

test('a missing program is reported with how to install it', async () => {
  vi.stubEnv('NATS_SERVER', '/no/such/nats-server');
  await expect(start()).rejects.toThrow(/cannot run \/no\/such\/nats-server.*apt install nats-server/);
});
