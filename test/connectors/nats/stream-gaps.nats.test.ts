import { headers } from 'nats';
import { describe, expect, it } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { range } from '../../support/local-rig.js';
import { Reading } from './reading.js';
import { useServer } from './server.js';

const nats = useServer();

const put = (stream: string, subject: string, ...ns: number[]) => nats.fill(() => `${stream}.${subject}`, ns);
const emptied = (stream: string) =>
  eventually('it to be empty', async () => (await nats.count(stream)) === 0);

function putWith(stream: string, name: string, value: string, n: number) {
  const fields = headers();
  fields.set(name, value);
  return nats.client.jetstream().publish(`${stream}.ours.a`, JSON.stringify({ n }), { headers: fields });
}

/** A killed topology that has read the stream's first message, which is on a subject of its own. */
async function stoppedAfterOne(config = {}, filtered = false, options = {}) {
  const stream = await nats.stream(config);
  await put(stream, 'ours.quiet', 0);
  const reading = await Reading.start({ stream, subjects: filtered ? `${stream}.ours.*` : [], ...options });
  await reading.upTo(0);
  await reading.kill();
  return { stream, reading };
}

describe.each([false, true])('with subjects: %s', (filtered) => {
  // Each removes the messages 2 and 3, and leaves the numbers 3 and 4.
  it.for([
    ['max_msgs', { max_msgs: 2 }, (stream) => put(stream, 'ours.a', 1, 2, 3, 4)],
    ['max_msgs_per_subject', { max_msgs_per_subject: 2 }, (stream) => put(stream, 'ours.a', 1, 2, 3, 4)],
    [
      'a purge of one subject',
      {},
      async (stream) => {
        await put(stream, 'ours.a', 1, 2, 3, 4);
        await nats.admin.streams.purge(stream, { filter: `${stream}.ours.a`, keep: 2 });
      },
    ],
    [
      'a rollup',
      { allow_rollup_hdrs: true },
      async (stream) => {
        await put(stream, 'ours.a', 1, 2);
        await putWith(stream, 'Nats-Rollup', 'sub', 3);
        await put(stream, 'ours.a', 4);
      },
    ],
    [
      "messages' own TTL",
      { allow_msg_ttl: true },
      async (stream) => {
        for (const n of [1, 2]) await putWith(stream, 'Nats-TTL', '1s', n);
        await put(stream, 'ours.a', 3, 4);
        await eventually('two to expire', async () => (await nats.count(stream)) === 3);
      },
    ],
  ])('stops at what %s has removed, and records it when skipped', async ([, config, remove], { skip }) => {
    if (config.allow_msg_ttl && nats.server.version.startsWith('2.9.')) skip('it needs nats-server 2.11');
    const { stream, reading } = await stoppedAfterOne(config, filtered);
    await remove(stream);
    await reading.again();
    expect(await reading.stopped()).toContain('removed messages 2 to 3 before they were read');
    expect(reading.got.ns()).toEqual([0]);
    await reading.skip('source');
    expect(await reading.upTo(4)).toEqual([0, 3, 4]);
    expect(await reading.letters(1)).toMatchObject([{ tuple: { stream, from: 2, to: 3 } }]);
  });

  it('stops at a gap that no message follows', async () => {
    const { stream, reading } = await stoppedAfterOne({}, filtered);
    await put(stream, 'ours.a', 1, 2);
    await nats.admin.streams.purge(stream);
    await reading.again();
    expect(await reading.stopped()).toContain('removed messages 2 to 3');
  });
});

it('passes many holes with one skip, but not a later gap', async () => {
  const { stream, reading } = await stoppedAfterOne({ max_msgs_per_subject: 1 });
  await nats.fill((n) => `${stream}.${n % 2 ? n : 'busy'}`, range(6000).slice(1));
  await reading.again();
  expect(await reading.stopped()).toContain('and lacks up to 2997 more before message 6000');
  await reading.skip('source');
  expect(await reading.upTo(5999)).toHaveLength(3002);
  await reading.kill();
  await put(stream, 'busy', 6000, 6001);
  await reading.again();
  expect(await reading.stopped()).toContain('removed messages 6001 to 6001');
});

it("reads on past what a limit took from other subjects than the spout's", async () => {
  const { stream, reading } = await stoppedAfterOne({ max_msgs_per_subject: 2 }, true);
  await put(stream, 'theirs', 1, 2, 3, 4);
  await put(stream, 'ours.a', 5);
  await reading.again();
  expect(await reading.upTo(5)).toEqual([0, 5]);
});

it('finds a gap among more holes than the server is asked to list', async () => {
  const { stream, reading } = await stoppedAfterOne({ max_msgs_per_subject: 2 }, true);
  await put(stream, 'ours.a', ...range(10_010).slice(1));
  await reading.again();
  expect(await reading.stopped()).toContain('removed messages 2 to 10008');
});

describe('a bucket that was overwritten before the run began', () => {
  /** The key 0 is first, then come holes and keys by turns, and the spout is stopped in the middle of them. */
  async function halfRead() {
    const stream = await nats.stream({ max_msgs_per_subject: 1, allow_rollup_hdrs: true });
    await nats.fill((n) => `${stream}.${n % 2 ? 'busy' : n}`, range(20));
    const reading = await Reading.start({ stream });
    await reading.upTo(19);
    await reading.deactivate();
    const [end] = await reading.positions();
    await reading.kill();
    reading.got.tuples.length = 0;
    return { stream, reading, position: { ...end, next: 11, knownHoles: 4 } };
  }

  it('is read whole, through a crash in the middle', async () => {
    const stream = await nats.stream({ max_msgs_per_subject: 1, allow_rollup_hdrs: true });
    await nats.fill((n) => `${stream}.${n % 2 ? 'busy' : n}`, range(600));
    const reading = await Reading.start({ stream }, { rate: '500/s' });
    await eventually('a position', async () => (await reading.positions())[0]?.next > 20);
    await reading.crash('source');
    expect(new Set(await reading.upTo(599)).size).toBe(301);
    expect((await reading.status()).stuck).toEqual([]);
  });

  it('still shows a key that is overwritten unread', async () => {
    const { stream, reading, position } = await halfRead();
    await put(stream, '12', 20);
    await reading.again({ position });
    expect(await reading.stopped()).toContain('removed some messages up to 18');
  });
});

describe('a filtered mirror that max_age has emptied', () => {
  async function mirrored() {
    const origin = await nats.stream();
    const mirror = { name: origin, filter_subject: `${origin}.ours` };
    const stream = await nats.stream({ subjects: [], mirror, max_age: 60e9 });
    const reading = await Reading.start({ stream });
    const send = async (n: number) => {
      await put(origin, 'theirs', -1, -1, -1);
      await put(origin, 'ours', n);
      const last = async (name) => (await nats.admin.streams.info(name)).state.last_seq;
      await eventually('the mirror', async () => (await last(stream)) === (await last(origin)));
    };
    const age = async () => {
      await nats.admin.streams.update(stream, { max_age: 100e6, duplicate_window: 0 });
      await emptied(stream);
      await nats.admin.streams.update(stream, { max_age: 60e9 });
    };
    await send(0);
    await reading.upTo(0);
    await age();
    return { reading, send, age };
  }

  it('reads on over its own holes, running or resumed, and stops at a message that expired unread', async () => {
    const { reading, send, age } = await mirrored();
    await send(1);
    await reading.upTo(1);
    await reading.kill();
    await age();
    await send(2);
    await send(3);
    await reading.again();
    expect(await reading.upTo(3)).toEqual([0, 1, 2, 3]);

    await reading.kill();
    await send(4);
    await age();
    await reading.again();
    expect(await reading.stopped()).toContain('removed messages 17 to 20');
  });
});

describe('a stream that has been recreated', () => {
  it.each([
    ['shorter', []],
    ['longer', [1, 2]],
    ['longer, and trimmed of the message that was read', [-1, 1, 2]],
  ])('stops the spout, which a skip sends to its start: %s', async (_, ns) => {
    const { stream, reading } = await stoppedAfterOne();
    await nats.admin.streams.delete(stream);
    await nats.admin.streams.add({ name: stream, subjects: [`${stream}.>`], max_msgs: 2 });
    await put(stream, 'a', ...ns);
    await reading.again();
    expect(await reading.stopped()).toContain('has been recreated');
    await reading.skip('source');
    expect(await reading.letters(1)).toMatchObject([{ tuple: { stream, replaced: true } }]);
    if (ns.length === 0) await put(stream, 'a', 1, 2);
    expect(await reading.upTo(2)).toEqual([0, 1, 2]);
  });
});

it('opens a position that release 0.1.0 stored, and finds a gap after it', async () => {
  const { stream, reading } = await stoppedAfterOne();
  await put(stream, 'a', 1, 2, 3);
  await nats.admin.streams.deleteMessage(stream, 3);
  const seenAt = (await nats.admin.streams.getMessage(stream, { seq: 1 })).time.getTime();
  await reading.again({ position: { stream, next: 2, seen: 1, seenAt }, start: Date.now() });
  expect(await reading.stopped()).toContain('removed messages 3 to 3');
  expect(reading.got.ns()).toEqual([0, 1]);
});

describe('an update', () => {
  const rewind = { rewind: ['source'] };

  it('to another stream is refused without --rewind', async () => {
    const { stream, reading } = await stoppedAfterOne();
    const other = await nats.stream();
    await put(other, 'a', 1);
    await expect(reading.again({ stream: other })).rejects.toThrow(
      new RegExp(`"${other}".*"${stream}".*--rewind source`),
    );
    await reading.again({ stream: other }, rewind);
    expect(await reading.upTo(1)).toEqual([0, 1]);
  });

  it('may add subjects, unless it has passed over messages on them', async () => {
    const stream = await nats.stream();
    await put(stream, 'b', 0);
    await put(stream, 'a', 1);
    const subjects = (...names) => ({ subjects: names.map((name) => `${stream}.${name}`) });
    const reading = await Reading.start({ stream, ...subjects('a') });
    await reading.upTo(1);
    await expect(reading.again(subjects('*'))).rejects.toThrow(`miss earlier messages on "${stream}.b"`);
    await reading.again(subjects('a', 'c'));
    await put(stream, 'c', 2);
    expect(await reading.upTo(2)).toEqual([1, 2]);
  });

  it('of the start says how to rewind', async () => {
    const stream = await nats.stream();
    await put(stream, 'a', 0);
    const reading = await Reading.start({ stream, start: '2020-01-02T00:00:00Z' });
    await reading.upTo(0);
    for (const start of ['beginning', '2020-01-01T00:00:00Z'])
      await expect(reading.again({ start })).rejects.toThrow('--rewind source');
    await reading.again({ start: '2020-01-03T00:00:00Z' });
    await reading.error(/--rewind source/);
    await reading.again({ start: 'beginning' }, rewind);
    await reading.until(() => reading.got.tuples.length === 2);
  });

  it('whose start has moved on with the clock loses nothing', async () => {
    const stream = await nats.stream();
    const reading = await Reading.start({ stream, start: Date.now() });
    await reading.kill();
    await put(stream, 'a', 0);
    await reading.again({ start: Date.now() + 1 });
    expect([await reading.upTo(0), await reading.errors()]).toEqual([[0], []]);
  });
});

it("keeps within the stream's limit on idle consumers", async ({ skip }) => {
  if (nats.server.version.startsWith('2.9.')) skip('it needs nats-server 2.10');
  const stream = await nats.stream({ consumer_limits: { inactive_threshold: 5e9 } });
  await put(stream, 'a', 0);
  expect(await (await Reading.start({ stream })).upTo(0)).toEqual([0]);
});
