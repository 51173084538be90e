import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { silentLog } from '../../../src/platform/log.js';
import { reservePort } from '../../support/ports.js';
import { eventually, fault } from '../contract.js';
import { dial, startServer } from './fixtures.js';

async function failure(url, options = {}) {
  const error = await dial(url, options).then(
    () => expect.unreachable(),
    (error) => error,
  );
  expect(error.message).not.toMatch(/\n|secret/);
  return `${error.fault}: ${error.message}`;
}

test('no server is one line that names the address and hides the password', async () => {
  const port = await reservePort();
  expect(await failure(`nats://ann:secret@127.0.0.1:${port}`)).toContain(
    `unavailable: cannot reach NATS at nats://ann:***@127.0.0.1:${port} (connection refused)`,
  );
});

test('a dead server in the list is passed over', async () => {
  const server = await startServer();
  const port = await reservePort();
  const transport = await dial([`127.0.0.1:${port}`, `localhost:${server.port}`], {
    requireAuthOffLoopback: true,
  });
  expect([transport.bus.connected, transport.clustered]).toEqual([true, false]);
});

test('waitForServer says so, and connects when the server comes', async () => {
  const server = await startServer();
  await server.kill();
  const warn = vi.fn();
  const connecting = dial(server.url, { waitForServer: true }, { ...silentLog, warn });
  await eventually(() => expect(warn).toHaveBeenCalledWith(expect.stringContaining('cannot reach NATS')));
  await server.restart();
  expect((await connecting).bus.connected).toBe(true);
});

test.each([
  ['', 'no answer within'],
  ['SSH-2.0\r\n', 'not a NATS server'],
])('a listener that says %j is given up, with no socket left open', async (greeting, reason) => {
  const listener = createServer((socket) => socket.resume().write(greeting)).listen(0, '127.0.0.1');
  onTestFinished(() => void listener.close());
  await once(listener, 'listening');
  const hungUp = once(listener, 'connection').then(([socket]) => once(socket, 'close'));
  expect(await failure(`127.0.0.1:${listener.address().port}`)).toContain(reason);
  await hungUp;
});

test.each([
  [['--user', 'ann', '--pass', 'p@ss/1'], 'ann:p%40ss%2F1', 'ann:secret'],
  [['--auth', 't0ken'], 't0ken', 'secret'],
])('a server started with %j takes credentials from the URL', async (args, right, wrong) => {
  const { port, url } = await startServer({ args });
  await (await dial(`nats://${right}@127.0.0.1:${port}`)).keyValue('b');
  expect(await failure(`nats://${wrong}@127.0.0.1:${port}`, { waitForServer: true })).toMatch(
    /^refused: .*credentials/,
  );
  expect(await failure(url)).toMatch(/^refused: .*credentials/);
});

test('a server without JetStream is refused, even when waiting', async () => {
  const { url } = await startServer({ jetStream: false });
  expect(await failure(url, { waitForServer: true })).toMatch(/^refused: .*has no JetStream.*-js/);
});

test('an account without JetStream is refused its stores', async () => {
  const { port } = await startServer({ config: 'accounts { A { users [{ user: a, password: b }] } }' });
  const transport = await dial(`a:b@127.0.0.1:${port}`);
  await expect(transport.keyValue('b')).rejects.toThrow('enable JetStream for this NATS account');
});

const account = (limits) =>
  `accounts { A { jetstream: enabled, users [{ user: a, password: secret }], limits { ${limits} } } }, no_auth_user: a`;

test.each([
  ['a server', 'max_payload: 262144'],
  ['an account', account('max_payload: 262144')],
])('%s with a small max_payload is refused', async (_, config) => {
  const { url } = await startServer({ config });
  expect(await failure(url)).toMatch(/^refused: .*262144 bytes.*max_payload.*account/);
});

test.each([
  ['a server', 'max_connections: 1'],
  ['an account', account('max_connections: 1')],
])('%s at its limit of connections is refused, even when waiting', async (_, config) => {
  const { url } = await startServer({ config });
  await dial(url);
  expect(await failure(url, { waitForServer: true })).toMatch(
    /^refused: .*limit of connections.*max_connections/,
  );
});

test('a subscription over the limit is named, and works once there is room', async () => {
  const { url } = await startServer({ config: account('max_subscriptions: 2') });
  const error = vi.fn();
  const { bus } = await dial(url, {}, { ...silentLog, error });
  const unsubscribe = bus.subscribe('first', () => {});
  bus.subscribe('second', ({ reply, data }) => bus.publish(reply, data));
  const ask = () => bus.request('second', Buffer.from('hello'), 60_000);
  await eventually(() => expect(ask()).rejects.toThrow('raise max_subscriptions'));
  expect(error).toHaveBeenCalledWith(expect.stringContaining('raise max_subscriptions'));
  unsubscribe();
  await eventually(async () => expect(Buffer.from(await ask()).toString()).toBe('hello'));
});

test('tls:// never falls back to plain text', async () => {
  const { port } = await startServer();
  expect(await failure(`tls://ann:secret@127.0.0.1:${port}`)).toMatch(/^refused: .*offers no TLS/);
});

test('a single server is not asked for replicas', async () => {
  const transport = await dial((await startServer()).url);
  await expect(transport.keyValue('b', { replicas: 3 })).rejects.toEqual(fault('refused'));
});
