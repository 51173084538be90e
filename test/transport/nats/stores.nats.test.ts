import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Stream } from '../../../src/transport/nats/stream.js';
import { bytes, digest, eventually, fault, text } from '../contract.js';
import { bareClient, dial, startServer } from './fixtures.js';

async function setUp() {
  const { url } = await startServer();
  const client = await bareClient(url);
  const { streams } = await client.jetstreamManager();
  return { transport: await dial(url), client, streams, views: client.jetstream().views };
}

test('a bucket is a standard KV bucket, and using it makes no consumers', async () => {
  const { transport, streams, views } = await setUp();
  const bucket = await transport.keyValue('b');
  await bucket.put('a.b', bytes('v'));
  await bucket.keys('>');
  const { config, state } = await streams.info('KV_b');
  expect(config).toMatchObject({
    max_msgs_per_subject: 1,
    storage: 'file',
    allow_direct: false,
    discard: 'new',
  });
  expect(state.consumer_count).toBe(0);
  expect((await (await views.kv('b')).get('a.b')).string()).toBe('v');
});

test.each(['delete', 'purge'])("another client's %s makes a key absent", async (remove) => {
  const { transport, views } = await setUp();
  const bucket = await transport.keyValue('b');
  const theirs = await views.kv('b');
  for (const key of ['read', 'created']) {
    await bucket.put(key, bytes('old'));
    await theirs[remove](key);
  }
  expect(await bucket.get('read')).toBeUndefined();
  const race = await Promise.all([1, 2, 3].map(() => bucket.compareAndSet('created', bytes('new'), 0)));
  expect(race.filter(Boolean)).toHaveLength(1);
  expect(text((await bucket.get('created')).value)).toBe('new');
  expect(await bucket.keys('>')).toEqual(['created']);
});

test('a write is not refused because the writes before it landed before the bucket was measured', async () => {
  const { transport } = await setUp();
  const bucket = await transport.keyValue('b', { maxBytes: 4000 });
  // A server answers requests in any order. Here the first two writes land before the others measure.
  const writes = [];
  const { usage } = Stream.prototype;
  const late = vi.spyOn(Stream.prototype, 'usage').mockImplementation(async function () {
    if (writes.length < 6) await Promise.allSettled(writes.slice(0, 2));
    return usage.call(this);
  });
  onTestFinished(() => late.mockRestore());
  for (let n = 0; n < 6; n++) writes.push(bucket.put(`k${n}`, new Uint8Array(900)));
  expect((await Promise.allSettled(writes)).map(({ reason }) => reason)).toEqual([
    ...Array(4),
    fault('full'),
    fault('full'),
  ]);
  expect(await bucket.keys('>')).toEqual(['k0', 'k1', 'k2', 'k3']);
});

test('keys are listed past the 100,000 that fit in one page', async () => {
  const { transport, client } = await setUp();
  const bucket = await transport.keyValue('b');
  const keys = Array.from({ length: 105_000 }, (_, n) => `k.${100_000 + n}`);
  for (const [n, key] of keys.entries()) {
    if (n % 1000 < 999) client.publish(`$KV.b.${key}`);
    else await client.request(`$KV.b.${key}`, '', { timeout: 60_000 });
  }
  const listed = await bucket.keys('k.*');
  expect(listed.length).toBe(keys.length);
  expect(listed.join() === keys.join()).toBe(true);
});

test('objects pass both ways between natstorm and a standard client', async () => {
  const { transport, views, streams } = await setUp();
  const ours = await transport.objectStore('o');
  const theirs = await views.os('o');
  const content = randomBytes(1_200_000);
  await ours.put('ours', content);
  await theirs.putBlob({ name: 'theirs' }, content);
  expect(digest(await theirs.getBlob('ours'))).toBe(digest(content));
  expect(digest(await ours.get('theirs'))).toBe(digest(content));
  for (const name of await ours.names()) await ours.delete(name);
  expect((await streams.info('OBJ_o')).state.messages).toBe(0);
});

test('an object that lost a chunk is reported as damaged', async () => {
  const { transport, streams } = await setUp();
  const objects = await transport.objectStore('o');
  await objects.put('x', randomBytes(1_200_000));
  await streams.deleteMessage('OBJ_o', 2);
  await expect(objects.get('x')).rejects.toThrow('object x in o is damaged');
});

test('an upload cut short cannot be read, but is listed and can be deleted', async () => {
  const { url } = await startServer();
  const [uploader, sweeper] = [await dial(url), await dial(url)];
  const [uploads, objects] = [await uploader.objectStore('o'), await sweeper.objectStore('o')];
  const upload = uploads.put('x', randomBytes(20_000_000)).catch((error) => error);
  await uploader.close();
  expect(await upload).toEqual(fault('unavailable'));
  await eventually(async () => expect(await objects.names()).toEqual(['x']));
  expect(await objects.get('x')).toBeUndefined();
  await objects.delete('x');
  expect(await objects.names()).toEqual([]);
});
