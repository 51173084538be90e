import { expect, test, vi } from 'vitest';
import { bytes, eventually, fault, text } from '../contract.js';
import { dial, startServer } from './fixtures.js';

function echo({ bus }) {
  bus.subscribe('echo', ({ data, reply }) => bus.publish(reply, data));
  const reconnected = vi.fn();
  bus.onReconnect(reconnected);
  return { reconnected, ask: async () => text(await bus.request('echo', bytes('hello'), 30_000)) };
}

test('calls fail while the server is down; subscriptions and stores are there after it restarts', async () => {
  const server = await startServer();
  const transport = await dial(server.url);
  const { reconnected, ask } = echo(transport);
  const [bucket, objects] = [await transport.keyValue('b'), await transport.objectStore('o')];
  await bucket.put('kept', bytes('old'));
  const revision = await bucket.put('kept', bytes('v'));
  await objects.put('object', bytes('whole'));
  transport.bus.subscribe('mute', () => {});
  const waiting = transport.bus.request('mute', bytes(''), 600_000).catch((error) => error);

  await server.kill();
  expect(await waiting).toEqual(fault('unavailable'));
  expect(transport.bus.connected).toBe(false);
  transport.bus.publish('lost', bytes(''));
  await expect(bucket.get('kept')).rejects.toThrow('the connection to NATS is down');
  await expect(transport.bus.flush()).rejects.toEqual(fault('unavailable'));
  const heard = vi.fn();
  transport.bus.subscribe('echo', heard);

  await server.restart();
  await eventually(() => expect(reconnected).toHaveBeenCalledOnce());
  expect(await ask()).toBe('hello');
  expect(heard).toHaveBeenCalledOnce();
  expect(await bucket.compareAndSet('kept', bytes('w'), revision)).toBeGreaterThan(revision);
  expect(text(await objects.get('object'))).toBe('whole');
});

test.each(['gone.*', 'gone.b', 'first'])(
  'an erase of %s that leaves other keys outlasts a crash, and revisions keep rising',
  async (filter) => {
    const server = await startServer();
    const bucket = await (await dial(server.url)).keyValue('b');
    let revision;
    for (const key of ['first', 'gone.a', 'other', 'gone.b']) revision = await bucket.put(key, bytes('v'));
    await bucket.erase(filter);
    const left = await bucket.keys('>');
    await server.restart();
    expect(await eventually(() => bucket.keys('>'))).toEqual(left);
    expect(await bucket.put('new', bytes('v'))).toBeGreaterThan(revision);
  },
);

test('a frozen server is left for another, even with a send backlog', async () => {
  const [frozen, spare] = [await startServer(), await startServer()];
  const transport = await dial([frozen.url, spare.url]);
  const { reconnected, ask } = echo(transport);
  await ask();
  frozen.freeze();
  const megabyte = new Uint8Array(1 << 20);
  for (let n = 0; n < 50; n++) transport.bus.publish('backlog', megabyte);
  await eventually(() => expect(reconnected).toHaveBeenCalledOnce());
  expect(await ask()).toBe('hello');
});

test('a write to a frozen server times out, yet may apply; closing does not wait for it', async () => {
  const server = await startServer();
  const [transport, other] = [await dial(server.url), await dial(server.url)];
  const bucket = await transport.keyValue('b');
  server.freeze();
  await Promise.all([
    expect(bucket.compareAndSet('k', bytes('v'), 0)).rejects.toEqual(fault('unavailable')),
    expect(bucket.keys('*', { few: true })).rejects.toThrow('no answer within 2500 ms'),
    other.close(),
  ]);
  server.thaw();
  await eventually(async () => expect(text((await bucket.get('k'))?.value)).toBe('v'));
});

test('an event loop blocked past every deadline loses neither the connection nor a reply', async () => {
  const transport = await dial((await startServer()).url);
  const { reconnected, ask } = echo(transport);
  const bucket = await transport.keyValue('b');
  const revision = await bucket.put('k', bytes('v'));
  // Of another key, since the server may answer a read before a write that was sent first.
  const writing = bucket.put('other', bytes('v'));
  await new Promise((resolve) => setImmediate(resolve));
  const reading = bucket.get('k');
  // Lets the request reach the socket, while its reply cannot yet be read.
  await Promise.resolve();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10_000);
  expect([(await reading).revision, await writing]).toEqual([revision, revision + 1]);
  expect(await ask()).toBe('hello');
  expect(reconnected).not.toHaveBeenCalled();
});
