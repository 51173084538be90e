import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ActorSystem, Refusal } from '../../src/actors/actor-system.js';
import { adapt } from '../../src/actors/address.js';
import { silentLog } from '../../src/platform/log.js';
import { systemPlatform } from '../../src/platform/platform.js';
import { decode, encode } from '../../src/transport/codec.js';
import { MemoryServer } from '../../src/transport/memory/server.js';

const TIMEOUT_MS = 30_000;
const address = {
  subject: 'doubler',
  parse(value) {
    if (typeof value?.n !== 'number') throw new Error('it has no n');
    return value;
  },
};

/** An actor, and a second system on the same server. */
function spawn(
  receive = ({ n }, reply) => reply({ ok: true, result: n * 2 }),
  capacity?: number,
  adapters = [],
) {
  const platform = systemPlatform(silentLog);
  const server = new MemoryServer(platform);
  const { bus } = server.connect(platform);
  const home = new ActorSystem(server.connect(platform).bus, platform);
  const away = new ActorSystem(bus, platform);
  const { post, stop } = home.spawn([address, ...adapters], receive, capacity);
  const ask = (message) => away.ask(address, message, TIMEOUT_MS);
  const askRaw = (bytes: Uint8Array) => bus.request(address.subject, bytes, TIMEOUT_MS);
  return { home, away, post, stop, ask, askRaw };
}

test('a message from the same system is the very object, and one from another a copy', async () => {
  const got = [];
  const { home, away } = spawn((message) => void got.push(message));
  const message = { n: 1 };
  home.tell(address, message);
  away.tell(address, message);
  await expect.poll(() => got, { timeout: TIMEOUT_MS }).toEqual([message, message]);
  expect(got.map((received) => received === message)).toEqual([true, false]);
});

test('a question is answered in its own language', async () => {
  const { ask, askRaw } = spawn();
  expect(await ask({ n: 2 })).toBe(4);
  expect(JSON.parse(Buffer.from(await askRaw(Buffer.from('{"n":3}'))).toString())).toEqual({
    ok: true,
    result: 6,
  });
});

test('a throw or a rejection is told to the asker, and the actor goes on', async () => {
  const { ask } = spawn(({ n }, reply) => {
    if (n === 0) throw new Error('thrown');
    return n === 1 ? Promise.reject(new Refusal('rejected')) : reply({ ok: true, result: n });
  });
  await expect(ask({ n: 0 })).rejects.toThrow(new Refusal('thrown'));
  await expect(ask({ n: 1 })).rejects.toThrow(new Refusal('rejected'));
  expect(await ask({ n: 2 })).toBe(2);
});

test('a full mailbox refuses at once', async () => {
  const { away, ask } = spawn(() => new Promise(() => {}), 1);
  for (const n of [1, 2]) away.tell(address, { n });
  await expect(ask({ n: 3 })).rejects.toThrow('the mailbox of doubler is full');
});

test('further subjects feed the same mailbox, converted, until the actor stops', async () => {
  const other = { ...address, subject: 'other' };
  const { home, away, stop } = spawn(undefined, undefined, [adapt(other, ({ n }) => ({ n: n + 10 }))]);
  for (const system of [home, away]) expect(await system.ask(other, { n: 1 }, TIMEOUT_MS)).toBe(22);
  await expect(away.ask(other, {}, TIMEOUT_MS)).rejects.toThrow('malformed message on other: it has no n');
  stop();
  await expect(away.ask(other, { n: 1 }, TIMEOUT_MS)).rejects.toMatchObject({ fault: 'no-responders' });
});

test("an actor's own messages pass a full mailbox, and a constant waits there once", async () => {
  const [tick, hint] = [{ n: -1 }, { n: -2 }];
  const hints = { ...address, subject: 'hints' };
  const got = [];
  let release;
  const busy = new Promise((resolve) => (release = resolve));
  const { away, ask, post } = spawn(({ n }) => (got.push(n), busy), 2, [adapt(hints, () => hint)]);
  away.tell(address, { n: 1 });
  for (const n of [1, 2, 3]) away.tell(hints, { n });
  away.tell(address, { n: 2 });
  await expect(ask({ n: 3 })).rejects.toThrow('is full');
  for (const message of [tick, tick, { n: 4 }]) post(message);
  release();
  await expect.poll(() => got, { timeout: TIMEOUT_MS }).toEqual([1, -2, 2, -1, 4]);
  post(tick);
  await expect.poll(() => got.slice(5), { timeout: TIMEOUT_MS }).toEqual([-1]);
});

test('a stopped actor has no responders', async () => {
  const { stop, ask } = spawn();
  stop();
  await expect(ask({ n: 1 })).rejects.toMatchObject({ fault: 'no-responders' });
});

const hex = (text: string) => Buffer.from(text, 'hex');
test.each([
  ['nothing', hex('')],
  ['another shape', encode({ m: 1 })],
  ['half a message', encode({ n: 1, text: 'x'.repeat(50) }).subarray(0, 30)],
  ['a message with more after it', Buffer.concat([encode({ n: 1 }), hex('01')])],
  ['an array that claims 4 billion items', hex('ddffffffff')],
  ['an array that claims 30 million items', hex('dd01c9c380')],
  ['arrays within arrays that each claim 65,535', hex('dcffff'.repeat(2000))],
  ['a map that claims 4 billion members', hex('dfffffffff')],
  ['text that claims 4 GB', hex('dbffffffff61')],
  ['bytes that claim 4 GB', hex('c6ffffffff00')],
  ['an extension that claims 4 GB', hex('c9ffffffff7400')],
  ['an unknown extension', hex('d40100')],
  ['nesting 100,000 deep', Buffer.alloc(100_000, 0x91)],
])('%s is refused in a short line, and the actor goes on', async (_, bytes) => {
  const { ask, askRaw } = spawn();
  const answer = decode(await askRaw(bytes));
  expect(answer).toEqual({
    ok: false,
    error: expect.stringMatching(/^ignored a malformed message on doubler: /),
  });
  expect(answer.error.length).toBeLessThan(400);
  expect(await ask({ n: 1 })).toBe(2);
});

test('a damaged message never changes how the next is read', async () => {
  const { ask, askRaw } = spawn((message, reply) => reply({ ok: true, result: message }));
  const message = {
    n: 1,
    list: [{ a: 'text' }, { a: new Set([1n]) }],
    at: new Date(5),
    ints: Int32Array.of(1),
  };
  const bytes = encode(message);
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: bytes.length - 1 }),
    fc.nat(255),
    async (at, byte) => {
      await askRaw(Buffer.from(bytes).fill(byte, at, at + 1));
      expect(await ask(message)).toEqual(message);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
