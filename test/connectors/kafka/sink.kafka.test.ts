import { kafkaSink } from 'natstorm/kafka';
import { afterEach, describe, expect, test } from 'vitest';
import { culpritOf } from '../../../src/api/culprit.js';
import { eventually } from '../../support/cli-process.js';
import { sharedKafka } from '../../support/kafka/shared.js';
import { byN, closeTasks, numbered, Writing } from './tasks.js';

const { brokers, java } = sharedKafka();
afterEach(closeTasks);

/** Each topic's sink is a component of its own, and so has its own transactional id. */
const write = (options) => Writing.open(kafkaSink({ brokers, ...options }), { component: options.topic });

/** A commit returns a moment before readers can see it. */
const committed = (topic: string, count: number) =>
  eventually(`${count} records`, async () => {
    const values = await java.values(topic);
    return values.length >= count && values;
  });

test.each(['none', 'gzip', 'snappy', 'lz4', 'zstd'])(
  'Java reads what it compresses with %s',
  async (compression) => {
    const topic = await java.create(`sink-${compression}`);
    const tuples = numbered(9000).map(({ n }) => ({ n, text: `é😀${n}`.repeat(n % 40) }));
    await (await write({ topic, compression })).write(tuples);
    expect(await java.values(topic)).toEqual(tuples);
  },
);

test("a key goes to the partition that Java's producer picks, and records with none are spread", async () => {
  const keys = numbered(500).map(({ n }) => `${'kéy'.repeat(n % 7)}${n === 0 ? '' : n}`);
  const [theirs, ours] = [await java.create('theirs', 7), await java.create('ours', 7)];
  await java.produce(
    theirs,
    keys.map((key) => ({ key, value: {} })),
  );
  await (await write({ topic: ours, key: ({ n }) => keys[n] })).write(numbered(500));
  const placed = async (topic) =>
    (await java.consume(topic)).map(({ key, partition }) => `${key} ${partition}`).sort();
  expect(await placed(ours)).toEqual(await placed(theirs));

  await (await write({ topic: await java.create('unkeyed', 7) })).write(numbered(5000));
  expect(await java.ends('unkeyed')).not.toContain(0);
});

test('it writes keys, headers, timestamps, bytes and tombstones', async () => {
  const topic = await java.create('sink-parts', 1);
  const part = (name) => (tuple) => tuple[name];
  const options = { data: part('data'), key: part('key'), headers: part('headers'), timestamp: part('at') };
  await (
    await write({ topic, ...options })
  ).write([
    { data: 'é', key: 7, headers: { a: 'ü', b: null, c: undefined, d: { n: 1 } }, at: new Date(1e12) },
    { data: Uint8Array.of(1, 255).subarray(1), key: 2n ** 60n, at: 5 },
    { data: null, key: '', at: '2024-01-01T00:00:00Z' },
    { data: '', at: 0 },
  ]);
  expect(await java.consume(topic)).toMatchObject([
    {
      value: 'é',
      key: '7',
      headers: [
        ['a', 'ü'],
        ['b', null],
        ['d', '{"n":1}'],
      ],
      timestamp: 1e12,
    },
    { data: Buffer.of(255), key: String(2n ** 60n), headers: [], timestamp: 5 },
    { value: null, key: '', timestamp: Date.UTC(2024, 0) },
    { value: '', key: null, timestamp: 0 },
  ]);
});

test.each([undefined, 1])(
  'only the tuples at fault are dead letters, with checkpoint %s',
  async (checkpoint) => {
    const config = { 'max.message.bytes': 2000, 'cleanup.policy': 'compact' };
    const topic = await java.create(`strict-${checkpoint}`, 1, config);
    const writing = await write({
      topic,
      key: ({ n }) => (n === 70 ? null : n),
      data: ({ n }) => (n === 5 ? undefined : n === 33 ? 'x'.repeat(3000) : { n }),
      timestamp: ({ n }) => (n === 6 ? 'soon' : n === 7 ? 1_700_000_000 : Date.now() + (n === 90 ? 1e10 : 0)),
    });
    await writing.write(numbered(200), checkpoint);
    const faults = {
      5: /undefined/,
      6: /timestamp is "soon"/,
      7: /timestamp is 1700000000, .* milliseconds/,
      33: /TOO_LARGE/,
      70: /INVALID_RECORD/,
      90: /INVALID_TIMESTAMP/,
    };
    expect(writing.rejected).toEqual(
      Object.entries(faults).map(([n, reason]) => [+n, expect.stringMatching(reason)]),
    );
    expect(await committed(topic, 194)).toEqual(numbered(200).filter(({ n }) => !(n in faults)));
  },
);

describe('under checkpoints', () => {
  test('a batch is written once, whoever is offered it again, and a fenced writer goes on', async () => {
    const topic = await java.create('once', 3);
    const [old, fresh] = [
      await write({ topic, key: ({ n }) => n }),
      await write({ topic, key: ({ n }) => n }),
    ];
    expect(await old.lastCommitted()).toBe(0);
    await old.write(numbered(100), 3);
    await old.write(numbered(100), 3);
    expect(await fresh.lastCommitted(4)).toBe(3);
    await fresh.write(numbered(100), 3);
    await fresh.write(numbered(100, 100), 4);
    // It still takes 3 for the last batch.
    await old.write(numbered(100, 100), 4);
    await Promise.all([old.write(numbered(100, 200), 5), fresh.write(numbered(100, 200), 5)]);
    await fresh.write(numbered(100, 300), 6);
    expect(byN(await committed(topic, 400))).toEqual(numbered(400));
  });

  test('half a batch that a writer left behind is never seen, and holds no reader up', async () => {
    const topic = await java.create('halved', 1, { 'max.message.bytes': 2000 });
    const tuples = [...numbered(10), { n: 'x'.repeat(3000) }, ...numbered(10, 10)];
    const dying = await write({ topic });
    const death = new Error('it dies once the first ten are in the log');
    await expect(dying.write(tuples, 1, () => Promise.reject(death))).rejects.toBe(death);
    expect(await java.values(topic)).toEqual([]);
    await (await write({ topic })).write(tuples, 1);
    expect(await committed(topic, 20)).toEqual(numbered(20));
    expect((await java.consume(topic))[0].offset).toBeGreaterThan(10);
  });

  test('with its marker expired, only a batch that may have been written waits for the operator', async () => {
    const topic = await java.create('expired');
    const expire = () =>
      eventually('the group to go', () =>
        java.ask('forget', { group: 'natstorm.test.expired.run1.0' }).then(
          () => true,
          () => false,
        ),
      );
    const first = await write({ topic });
    await first.lastCommitted();
    await expire();
    const second = await write({ topic });
    await second.lastCommitted(1);
    await second.write(numbered(1), 2);
    await committed(topic, 1);
    await expire();

    // The doubt outlives the process that first met it.
    await (await write({ topic })).lastCommitted(3);
    const third = await write({ topic });
    await third.lastCommitted(5);
    const error = await third.write(numbered(1, 1), 3).catch((error) => error);
    expect(error.message).toMatch(/expired or lost the marker/);
    culpritOf(error).skip();
    await third.write(numbered(1, 1), 3);
    expect(await committed(topic, 2)).toEqual(numbered(2));
    await expire();

    // One checkpoint may hold several batches, and each is in doubt.
    const fourth = await write({ topic });
    await fourth.lastCommitted(5);
    culpritOf(await fourth.write(numbered(1, 2), 4).catch((error) => error)).skip();
    await fourth.write(numbered(1, 2), 4);
    await expect(fourth.write(numbered(1, 3), 5)).rejects.toThrow(/expired or lost the marker/);
  });
});
