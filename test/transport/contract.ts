import { createHash, randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/platform/clock.js';
import { silentLog } from '../../src/platform/log.js';
import { systemPlatform, type Platform } from '../../src/platform/platform.js';
import { MAX_VALUE_BYTES } from '../../src/transport/limits.js';
import { MAX_PAYLOAD_BYTES, type Transport } from '../../src/transport/transport.js';

export const bytes = (value: string) => Buffer.from(value);
export const text = (data?: Uint8Array) => data && Buffer.from(data).toString();
export const digest = (data: Uint8Array) => createHash('sha256').update(data).digest('hex');
export const fault = (name: string) => expect.objectContaining({ name: 'TransportError', fault: name });
export const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

let buckets = 0;
const freshName = () => `bucket-${++buckets}`;

/** What every back end must do. `dial` makes one more connection to the same server. */
export function transportContract(dial: (platform: Platform) => Transport | Promise<Transport>) {
  async function connect(log = silentLog) {
    const transport = await dial(systemPlatform(log));
    onTestFinished(() => transport.close());
    return transport;
  }
  const freshBucket = async (options?) => (await connect()).keyValue(freshName(), options);

  async function collect({ bus }: Transport, subject: string) {
    const seen: string[] = [];
    const cancel = bus.subscribe(subject, (message) => seen.push(`${message.subject}=${text(message.data)}`));
    await bus.flush();
    return { seen, cancel };
  }

  /** Between servers, subscriptions spread in order but in their own time, which no flush waits for. */
  async function untilReachable({ bus }: Transport, from: Transport) {
    const subject = `reachable.${freshName()}`;
    bus.subscribe(subject, ({ data, reply }) => bus.publish(reply, data));
    await eventually(() => from.bus.request(subject, bytes(''), 30_000));
  }

  describe('the bus', () => {
    test('delivers in order, and never inside publish', async () => {
      const transport = await connect();
      const { seen } = await collect(transport, 'order');
      const numbers = Array.from({ length: 2000 }, (_, n) => String(n));
      for (const n of numbers) transport.bus.publish('order', bytes(n));
      expect(seen).toEqual([]);
      await transport.bus.flush();
      expect(seen).toEqual(numbers.map((n) => `order=${n}`));
    });

    test('matches * to one token and > to one or more', async () => {
      const transport = await connect();
      const [one, rest] = [await collect(transport, '$w.*.c'), await collect(transport, '$w.>')];
      for (const subject of ['$w', '$w.b', '$w.b.c', '$w.b.c.d', '$wx.b.c'])
        transport.bus.publish(subject, bytes(''));
      await transport.bus.flush();
      expect(one.seen).toEqual(['$w.b.c=']);
      expect(rest.seen).toEqual(['$w.b=', '$w.b.c=', '$w.b.c.d=']);
    });

    test('a cancelled subscription gets nothing more, even of what is on its way', async () => {
      const transport = await connect();
      const [gone, kept] = [await collect(transport, 'cancel'), await collect(transport, 'cancel')];
      transport.bus.publish('cancel', bytes('x'));
      gone.cancel();
      gone.cancel();
      await transport.bus.flush();
      expect([gone.seen, kept.seen]).toEqual([[], ['cancel=x']]);
    });

    test('a throw in a handler is logged, and delivery goes on', async () => {
      const error = vi.fn();
      const { bus } = await connect({ ...silentLog, error });
      bus.subscribe('throw', () => {
        throw new Error('boom');
      });
      bus.publish('throw', bytes('1'));
      bus.publish('throw', bytes('2'));
      await bus.flush();
      expect(error.mock.calls.map(([details]) => details.err.message)).toEqual(['boom', 'boom']);
    });

    test('each request gets its own reply, and a plain message asks for none', async () => {
      const [server, client] = [await connect(), await connect()];
      const replyTo = [];
      server.bus.subscribe('echo', ({ data, reply }) => {
        replyTo.push(reply);
        if (reply) server.bus.publish(reply, data);
      });
      await untilReachable(server, client);
      client.bus.publish('echo', bytes('plain'));
      const replies = await Promise.all(
        ['a', 'b', ''].map((word) => client.bus.request('echo', bytes(word), 30_000)),
      );
      expect(replies.map(text)).toEqual(['a', 'b', '']);
      expect(replyTo[0]).toBeUndefined();
    });

    test('a request tells nobody listening from nobody answering', async () => {
      const transport = await connect();
      await expect(transport.bus.request('nobody', bytes(''), 30_000)).rejects.toEqual(
        fault('no-responders'),
      );
      await collect(transport, 'mute');
      await expect(transport.bus.request('mute', bytes(''), 20)).rejects.toEqual(fault('unavailable'));
    });

    test('carries the largest message, and refuses one byte more', async () => {
      const { bus } = await connect();
      bus.subscribe('large', ({ data, reply }) => bus.publish(reply, data));
      const largest = randomBytes(MAX_PAYLOAD_BYTES);
      expect(digest(await bus.request('large', largest, 30_000))).toBe(digest(largest));
      const over = new Uint8Array(MAX_PAYLOAD_BYTES + 1);
      expect(() => bus.publish('large', over)).toThrow(fault('too-large'));
      await expect(bus.request('large', over, 1000)).rejects.toEqual(fault('too-large'));
    });

    test('refuses subjects that NATS would misread, and stays connected', async () => {
      const { bus } = await connect();
      for (const subject of [
        '',
        'a b',
        'a  b',
        'a..b',
        'a.',
        '.a',
        'a\r\nb',
        'a.>.b',
        'a*',
        'x'.repeat(5000),
      ]) {
        expect(() => bus.publish(subject, bytes(''))).toThrow(fault('refused'));
        expect(() => bus.subscribe(subject, () => {})).toThrow(fault('refused'));
      }
      expect(() => bus.publish('a.*', bytes(''))).toThrow(fault('refused'));
      await bus.flush();
    });

    test('closing sends what was published, ends what was waiting, and makes later calls fail', async () => {
      const [staying, leaving] = [await connect(), await connect()];
      const bucket = await leaving.keyValue(freshName());
      const { seen } = await collect(staying, 'last.*');
      await untilReachable(staying, leaving);
      const waiting = leaving.bus.request('last.request', bytes(''), 600_000).catch((error) => error);
      leaving.bus.publish('last.word', bytes('bye'));
      await leaving.close();
      expect(await waiting).toEqual(fault('unavailable'));
      await eventually(() => expect(seen).toEqual(['last.request=', 'last.word=bye']));
      expect(leaving.bus.connected).toBe(false);
      leaving.bus.publish('last.word', bytes('dropped'));
      await expect(leaving.bus.flush()).rejects.toEqual(fault('unavailable'));
      await expect(bucket.get('k')).rejects.toEqual(fault('unavailable'));
    });
  });

  describe('a bucket', () => {
    test('agrees with a plain map over any run of writes and erases', async () => {
      const bucket = await freshBucket();
      const key = fc.constantFrom('a', 'a.x', 'a.y', 'b.x', 'a.x.z');
      const filters = {
        '>': /./,
        'a.*': /^a\.\w$/,
        'a.>': /^a\./,
        '*.x': /^\w\.x$/,
        a: /^a$/,
        'a.x': /^a\.x$/,
      };
      const step = fc.record({
        action: fc.constantFrom('put', 'create', 'update', 'outdated', 'erase', 'erase-older'),
        key,
        filter: fc.constantFrom(...Object.keys(filters)),
        value: fc.string(),
      });
      const model = new Map<string, { value: string; revision: number }>();
      let latest = 0;
      for (const { action, key, filter, value } of fc.sample(step, { seed: 7, numRuns: 400 })) {
        const current = model.get(key)?.revision ?? 0;
        if (action.startsWith('erase')) {
          const bound = action === 'erase' ? undefined : current;
          await bucket.erase(filter, bound);
          for (const [name, { revision }] of model) {
            if (filters[filter].test(name) && revision <= (bound ?? Infinity)) model.delete(name);
          }
        } else {
          const expected = { create: 0, update: current, outdated: Math.max(latest - 1, 1) }[action];
          const revision = await (action === 'put'
            ? bucket.put(key, bytes(value))
            : bucket.compareAndSet(key, bytes(value), expected));
          expect(revision !== undefined).toBe(action === 'put' || expected === current);
          if (revision !== undefined) {
            expect(revision).toBeGreaterThan(latest);
            model.set(key, { value, revision: (latest = revision) });
          }
        }
        const entry = await bucket.get(key);
        expect(entry && { value: text(entry.value), revision: entry.revision }).toEqual(model.get(key));
        expect(await bucket.keys(filter)).toEqual(
          [...model.keys()].filter((name) => filters[filter].test(name)).sort(),
        );
      }
    });

    test('has one winner in every race to open it, and to create, update or recreate a key', async () => {
      const name = freshName();
      const transports = [await connect(), await connect(), await connect()];
      const rivals = await Promise.all(transports.map((transport) => transport.keyValue(name)));
      let revision = 0;
      for (let round = 1; round <= 100; round++) {
        const results = await Promise.all(
          rivals.map((rival, n) => rival.compareAndSet('k', bytes(`${n}`), revision)),
        );
        expect(results.filter(Boolean)).toHaveLength(1);
        const winner = results.findIndex(Boolean);
        expect(text((await rivals[round % 3].get('k')).value)).toBe(`${winner}`);
        revision = results[winner];
        if (round % 4 === 0) {
          await rivals[0].erase('k');
          revision = 0;
        }
      }
    });

    test('forgets an entry after its TTL, and lets the key be created again', async () => {
      const bucket = await freshBucket({ ttlMs: 300 });
      const start = systemClock.monotonic();
      const revision = await bucket.put('k', bytes('v'));
      await eventually(async () => expect(await bucket.get('k')).toBeUndefined());
      expect(systemClock.monotonic() - start).toBeGreaterThan(290);
      expect(await bucket.keys('>')).toEqual([]);
      expect(await bucket.compareAndSet('k', bytes('v'), revision)).toBeUndefined();
      expect(await bucket.compareAndSet('k', bytes('v'), 0)).toBeGreaterThan(revision);
    });

    test('is not reopened with another TTL', async () => {
      const [transport, name] = [await connect(), freshName()];
      await transport.keyValue(name, { ttlMs: 60_000 });
      await transport.keyValue(name, { ttlMs: 60_000 });
      await expect(transport.keyValue(name, { ttlMs: 5000 })).rejects.toThrow(/TTL of 60000 ms, not 5000 ms/);
    });

    test.each([1, 30, 700])(
      'when full of %i-byte values, refuses more, drops none, and can be erased',
      async (size) => {
        const bucket = await freshBucket({ maxBytes: 4000 });
        const stored = [];
        const fill = async () => {
          for (let n = 100; n < 300; n++) {
            await bucket.put(`k${n}`, new Uint8Array(size));
            stored.push(`k${n}`);
          }
        };
        await expect(fill()).rejects.toEqual(fault('full'));
        await expect(bucket.compareAndSet('more', new Uint8Array(size), 0)).rejects.toEqual(fault('full'));
        expect(stored.length).toBeGreaterThan(3);
        expect(await bucket.keys('>')).toEqual(stored);
        await bucket.erase('k100');
        await bucket.put('k100', new Uint8Array(size));
        expect(await bucket.keys('>')).toEqual(stored);
      },
    );

    test('keeps its limit when many writes are made at once', async () => {
      const bucket = await freshBucket({ maxBytes: 4000 });
      const writes = await Promise.allSettled(
        Array.from({ length: 50 }, (_, n) => bucket.put(`k${n}`, new Uint8Array(900))),
      );
      expect(writes.filter(({ status }) => status === 'fulfilled')).toHaveLength(4);
      expect(await bucket.keys('>')).toEqual(['k0', 'k1', 'k2', 'k3']);
    });

    test('holds the largest value, and refuses one byte more', async () => {
      const bucket = await freshBucket();
      const largest = randomBytes(MAX_VALUE_BYTES);
      await bucket.compareAndSet('k', largest, await bucket.put('k', largest));
      expect(await bucket.get('k').then(({ value, revision }) => [digest(value), revision])).toEqual([
        digest(largest),
        2,
      ]);
      await expect(bucket.put('k', new Uint8Array(MAX_VALUE_BYTES + 1))).rejects.toEqual(fault('too-large'));
    });

    test('erases all that matches, and only that, among many megabytes', async () => {
      const bucket = await freshBucket();
      await bucket.put('kept.first', bytes('v'));
      for (let n = 0; n < 60; n++) await bucket.put(`old.${n}`, new Uint8Array(500_000));
      await bucket.put('kept.last', bytes('v'));
      await bucket.erase('old.*');
      expect(await bucket.keys('>')).toEqual(['kept.first', 'kept.last']);
    });

    test('refuses bad names and replica counts', async () => {
      const transport = await connect();
      const bucket = await transport.keyValue(freshName());
      for (const key of ['', 'a b', 'a..b', 'a.', 'é', 'a.*', '>']) {
        await expect(bucket.get(key)).rejects.toEqual(fault('refused'));
        await expect(bucket.put(key, bytes(''))).rejects.toEqual(fault('refused'));
      }
      await expect(bucket.erase('')).rejects.toEqual(fault('refused'));
      await expect(bucket.keys('>.a')).rejects.toEqual(fault('refused'));
      await expect(transport.keyValue('a.b')).rejects.toEqual(fault('refused'));
      await expect(transport.objectStore('a b')).rejects.toEqual(fault('refused'));
      await expect(transport.keyValue(freshName(), { replicas: 7 })).rejects.toEqual(fault('refused'));
    });
  });

  describe('an object store', () => {
    test('refuses what would take it over its limit, until room is made', async () => {
      const store = await (await connect()).objectStore(freshName(), { maxBytes: 100_000 });
      await store.put('first', randomBytes(60_000));
      await expect(store.put('second', randomBytes(60_000))).rejects.toEqual(fault('full'));
      expect(await store.names()).toEqual(['first']);
      await store.delete('first');
      await store.put('third', randomBytes(60_000));
    });

    test('returns objects of any size to another connection, until they are deleted', async () => {
      const name = freshName();
      const [writer, reader] = await Promise.all(
        [await connect(), await connect()].map((each) => each.objectStore(name)),
      );
      const objects = { 'code/a.b>': randomBytes(20_000_001), empty: randomBytes(0), small: randomBytes(5) };
      await Promise.all(Object.entries(objects).map(([key, value]) => writer.put(key, value)));
      expect(await reader.names()).toEqual(Object.keys(objects));
      for (const [key, value] of Object.entries(objects))
        expect(digest(await reader.get(key))).toBe(digest(value));
      await writer.delete('code/a.b>');
      await writer.delete('never-stored');
      expect(await reader.get('code/a.b>')).toBeUndefined();
      expect(await reader.names()).toEqual(['empty', 'small']);
      await expect(writer.put('', bytes(''))).rejects.toEqual(fault('refused'));
    });
  });
}
