import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kafkaSpout } from 'natstorm/kafka';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { eventually } from '../../support/cli-process.js';
import { TestKafka } from '../../support/kafka/brokers.js';
import type { JavaPeer } from '../../support/kafka/peer.js';
import { byN, closeTasks, numbered, Reading, recordsOf } from './tasks.js';

let kafka: TestKafka;
let java: JavaPeer;

beforeAll(async () => {
  kafka = await TestKafka.start({
    settings: { 'log.cleaner.backoff.ms': 200, 'broker.session.timeout.ms': 8000 },
  });
  ({ java } = kafka);
});
afterEach(closeTasks);
afterAll(() => kafka?.stop());

const read = (options, task?: object) =>
  Reading.open(kafkaSpout({ brokers: kafka.address(), ...options }), task);
const readAll = async (options, task?: object) => (await read({ end: 'now', ...options }, task)).toTheEnd();
const having =
  (count: number) =>
  ({ tuples }: Reading) =>
    tuples.length >= count;

async function topicWith(topic: string, count: number, config = {}) {
  await java.produce(await java.create(topic, 1, config), recordsOf(numbered(count)));
  return topic;
}

const logOf = (topic: string) => join(kafka.brokers[0].folder, `${topic}-0`, `${'0'.repeat(20)}.log`);
const failureOf = (reading: Reading) => reading.until(() => false).catch(({ message }) => message);

describe('records', () => {
  test.each(['none', 'gzip', 'snappy', 'lz4', 'zstd'])(
    'compressed by Java with %s come in order',
    async (codec) => {
      const values = numbered(12_000).map(({ n }) => ({ n, text: `é😀${n}`.repeat(n % 60) }));
      const config = { 'compression.type': codec, 'batch.size': 300_000, 'linger.ms': 100 };
      await java.produce(await java.create(codec), recordsOf(values), { config });
      expect((await readAll({ topic: codec }, { steps: {} })).tuples).toEqual(values);
    },
  );

  test('give parse their key, headers, timestamp and place', async () => {
    const topic = await java.create('parts', 2);
    const headers: [string, unknown][] = [
      ['a', 'old'],
      ['a', 'ü'],
      ['none', null],
      ['__proto__', 'x'],
    ];
    await java.produce(topic, [
      { partition: 1, key: 'ké', value: { n: 1 }, timestamp: 1_700_000_000_000, headers },
      { partition: 1, value: '', timestamp: 5 },
    ]);
    const parse = (record) => {
      const { topic, partition, offset, timestamp, key, headers, headerData } = record;
      return {
        topic,
        partition,
        offset,
        timestamp,
        key,
        headers: Object.entries(headers),
        all: headerData.length,
        text: record.text(),
      };
    };
    const { tuples, options } = await readAll({ topic, parse });
    expect(tuples).toEqual([
      {
        topic,
        partition: 1,
        offset: 0,
        timestamp: 1_700_000_000_000,
        key: 'ké',
        headers: headers.slice(1),
        all: 4,
        text: '{"n":1}',
      },
      { topic, partition: 1, offset: 1, timestamp: 5, key: null, headers: [], all: 0, text: '' },
    ]);
    expect(options[0]).toEqual({ split: 'parts/1' });
  });

  test("have the broker's time, which caps event time, in a topic that keeps it", async () => {
    const topic = await java.create('stamped', 1, { 'message.timestamp.type': 'LogAppendTime' });
    await java.produce(topic, [{ value: {}, timestamp: 5 }]);
    const [{ timestamp }] = await java.consume(topic);
    const { tuples, options } = await readAll({ topic, parse: (record) => ({ at: record.timestamp }) });
    expect([tuples[0].at, options[0].appendedAt]).toEqual([timestamp, timestamp]);
  });

  test('that make no tuple are dead letters with their place, and the rest go on', async () => {
    const topic = await java.create('bad');
    const bad = [
      '{',
      '[1]',
      '',
      { n: 'one' },
      '{"n":9007199254740993}',
      Buffer.of(0x7b, 0xff),
      Buffer.of(0, 0, 0, 0, 1, 2),
    ];
    await java.produce(topic, recordsOf([...bad, '\uFEFF{"n":1,"other":2}']));
    const { tuples, letters } = await readAll({ topic, schema: z.object({ n: z.number() }) });
    expect(tuples).toEqual([{ n: 1 }]);
    const reasons = [
      /not JSON/,
      /an array/,
      /not JSON/,
      /schema: n:/,
      /would round/,
      /not UTF-8/,
      /"registry"/,
    ];
    expect(letters).toMatchObject(
      reasons.map((reason, offset) => ({
        topic,
        partition: 0,
        offset,
        reason: expect.stringMatching(reason),
      })),
    );
    expect([letters[0].data, letters[5].data]).toEqual(['{', bad[5]]);
  });

  test('whose value or key JSON would round are dead letters under parse too', async () => {
    const topic = await java.create('rounded');
    const id = '9007199254740993';
    await java.produce(topic, [
      { key: '1', value: `{"n":${id}}` },
      { key: id, value: { n: 1 } },
      { key: '2', value: { n: id } },
    ]);
    const { tuples, letters } = await readAll({
      topic,
      parse: (one) => ({ key: one.keyJson(), ...one.json() }),
    });
    expect(tuples).toEqual([{ key: 2, n: id }]);
    expect(letters).toMatchObject(Array(2).fill({ reason: expect.stringContaining('would round') }));
  });

  test("that a broker's disk has changed are not emitted, and the error shows, though other partitions are busy", async () => {
    const topic = await java.create('corrupt', 2);
    await java.produce(topic, [...recordsOf(numbered(1), 0), ...recordsOf(numbered(5000, 1), 1)]);
    const file = logOf(topic);
    const sound = readFileSync(file, 'latin1');
    const overwrite = (text: string) => writeFileSync(file, text, { encoding: 'latin1', flag: 'r+' });
    overwrite(sound.replace('"n":0', '"n":7'));
    const reading = await read({ topic });
    const report = await eventually(
      'a report',
      async () => (await reading.until(having(reading.tuples.length + 1))).reports[0],
    );
    expect(report.message).toMatch(/partition 0 of "corrupt".*checksum/);
    await reading.until(({ errors }) => errors.some((one) => /checksum/.test(one)));
    overwrite(sound);
    expect((await reading.until(having(5001))).tuples).toEqual([...numbered(5000, 1), { n: 0 }]);
  });

  test('come whole when one is larger than a fetch', async () => {
    const topic = await java.create('large', 1, { 'max.message.bytes': 8_000_000 });
    await java.produce(topic, recordsOf(['a', 'b'.repeat(6_000_000), 'c']), {
      config: { 'max.request.size': 8_000_000 },
    });
    const { tuples } = await readAll({ topic, parse: ({ data }) => ({ size: data.length }) });
    expect(tuples).toEqual([{ size: 1 }, { size: 6_000_000 }, { size: 1 }]);
  });

  test('are read only once committed, and an open transaction holds event time', async () => {
    const topic = await java.create('transactions');
    const reading = await read({ topic, idleAfter: '7s' });
    await reading.until(({ splits }) => splits['transactions/0'] === 'caught up');
    expect(reading.idleAfterMs).toBe(7000);
    await java.produce(topic, recordsOf(numbered(5, 100)), { transaction: 'a' });
    await java.produce(topic, recordsOf(numbered(3)), { transaction: 'b' });
    await java.produce(topic, recordsOf(numbered(1, 3)));
    await reading.until(({ splits, lag }) => splits['transactions/0'] === 'behind' && lag === 9);
    expect(reading.tuples).toEqual([]);
    const finite = await read({ topic, end: 'now' });
    await java.end('b', 'commit');
    await java.end('a', 'abort');
    await java.produce(topic, recordsOf(numbered(1, 4)), { transaction: 'a' });
    await java.end('a', 'commit');
    await reading.until(({ tuples, lag }) => tuples.length >= 5 && lag === 0);
    expect(reading.tuples).toEqual(numbered(5));
    expect((await finite.toTheEnd()).tuples).toEqual(numbered(4));
  });

  test('that make no tuple do not keep the spout from being idle', async () => {
    const topic = await java.create('passed-over');
    let parsed = 0;
    const reading = await read({ topic, idleAfter: '7s', parse: () => void parsed++ });
    await reading.until(({ splits }) => splits['passed-over/0'] === 'caught up');
    await java.produce(topic, recordsOf(numbered(1)));
    const said = new Set();
    await reading.until(({ splits }) => said.add(splits['passed-over/0']) && parsed === 1);
    expect([...said]).toEqual(['caught up']);
  });

  test('of a compacted topic are read across its holes, and only parse gets its tombstones', async () => {
    const config = { 'cleanup.policy': 'compact', 'segment.ms': 100, 'min.cleanable.dirty.ratio': 0.001 };
    const topic = await java.create('compacted', 1, config);
    const updates = numbered(50).map((value) => ({ key: `k${value.n % 3}`, value }));
    await java.produce(topic, [...updates, { key: 'k0', value: null }]);
    const early = await (await (await read({ topic })).until(having(2))).stop();
    await eventually('compaction', async () => {
      await java.produce(topic, [{ key: 'filler', value: null }]);
      return (await java.consume(topic)).filter(({ key }) => key !== 'filler').length === 3;
    });
    expect((await (await read({ topic }, early)).until(({ lag }) => lag === 0)).tuples).toEqual([
      { n: 47 },
      { n: 49 },
    ]);
    const parse = ({ key, tombstone }) => (key === 'filler' ? undefined : { key, tombstone });
    expect((await readAll({ topic, parse })).tuples.map(Object.values).join(' ')).toBe(
      'k2,false k1,false k0,true',
    );
    expect((await readAll({ topic, parse: (record) => record.json() })).letters[0].reason).toMatch(
      /tombstone/,
    );
  });
});

describe('partitions', () => {
  test('of several topics are each read by one task, which goes on from its position', async () => {
    const topic = [await java.create('left', 5), await java.create('right', 2)];
    const spread = (values, partitions) =>
      values.map((value) => ({ value, partition: value.n % partitions }));
    await java.produce('left', spread(numbered(500), 5));
    await java.produce('right', spread(numbered(200, 500), 2));
    const tuples = [];
    const splits = [];
    for (const index of [0, 1, 2]) {
      const first = await (await read({ topic, end: 'now' }, { index, count: 3 })).until(having(37));
      const second = await readAll({ topic }, { index, count: 3, ...(await first.stop()) });
      tuples.push(...first.tuples, ...second.tuples);
      splits.push(...Object.keys(second.splits));
    }
    expect(byN(tuples)).toEqual(numbered(700));
    expect(splits.sort().join(' ')).toBe('left/0 left/1 left/2 left/3 left/4 right/0 right/1');
  });

  test("that are added are read from their beginning, even with start 'now' and while it is down", async () => {
    const topic = await topicWith('growing', 3);
    const first = await read({ topic, start: 'now' });
    await java.grow(topic, 2);
    await java.produce(topic, recordsOf([{ n: 10 }], 1));
    const stopped = await (await first.until(having(1))).stop();
    await java.grow(topic, 3);
    await java.produce(topic, recordsOf([{ n: 11 }], 2));
    const second = await (await read({ topic, start: 'now' }, stopped)).until(having(1));
    expect([...first.tuples, ...second.tuples]).toEqual(numbered(2, 10));
  });

  test('of a topic that comes to match a pattern are taken up', async () => {
    await topicWith('not.events.a', 1);
    const reading = await read({ topic: /^events\./g, parse: ({ topic }) => ({ topic }) });
    expect(reading.warnings).toEqual(['no topic in Kafka matches /^events\\./ yet']);
    await topicWith('events.a', 1);
    await topicWith('events.b', 1);
    await reading.until(having(2));
    expect(reading.tuples.map(({ topic }) => topic).sort()).toEqual(['events.a', 'events.b']);
  });

  test("that do not fit in one task's position are refused, with the remedy", async () => {
    const topic = await java.create('wide'.repeat(55), 60);
    await expect(read({ topic })).rejects.toThrow(/one task has 60 partitions.*more "tasks"/);
  });

  test('of a topic that an update adds begin at start, and those that it drops are forgotten', async () => {
    const stopped = await (await read({ topic: await topicWith('before', 1), start: 'now' })).stop();
    const reading = await read({ topic: await topicWith('after', 4), start: 'now' }, stopped);
    expect(reading.position.places).toMatchObject([{ 0: 'after', 3: 4 }]);
  });
});

describe('start and end', () => {
  const minute = (n: number) => new Date(Date.UTC(2024, 0, 1, 0, n));

  test('take the records between two times', async () => {
    const topic = await java.create('timed', 3);
    const records = numbered(20).map((value) => ({
      value,
      partition: value.n % 2,
      timestamp: +minute(value.n),
    }));
    await java.produce(topic, records);
    const between = async (start, end) => byN((await readAll({ topic, start, end })).tuples);
    expect(await between(minute(5).toISOString(), minute(12))).toEqual(numbered(7, 5));
    expect(await between(+minute(19), minute(99))).toEqual(numbered(1, 19));
    expect(await between(minute(99), 'now')).toEqual([]);
  });

  test("go by the records' times, and not by those of transactions' markers, through a restart", async () => {
    const topic = await java.create('marked', 1);
    for (const from of [0, 4, 8, 12]) {
      const records = numbered(4, from).map((value) => ({ value, timestamp: +minute(value.n) }));
      await java.produce(topic, records, { transaction: 'marked' });
      await java.end('marked', 'commit');
    }
    const bounds = { topic, start: minute(6), end: minute(14) };
    const stopped = await (await read(bounds)).stop();
    const later = await (await read({ topic, start: minute(7), end: minute(15) }, stopped)).toTheEnd();
    expect(later.tuples).toEqual(numbered(8, 6));
  });

  test("'now' stays where it was through a restart, and an update may add it", async () => {
    const topic = await topicWith('bounded', 5);
    const endless = await (await (await read({ topic })).until(having(2))).stop();
    const stopped = await (await read({ topic, end: 'now' }, endless)).stop();
    await java.grow(topic, 2);
    await java.produce(topic, [...recordsOf([{ n: 5 }], 0), ...recordsOf([{ n: 6 }], 1)]);
    const finite = await readAll({ topic }, stopped);
    expect([finite.tuples, finite.splits]).toEqual([numbered(3, 2), { 'bounded/0': 'ended' }]);
  });

  test('that an update changes move nothing, and it says how to rewind', async () => {
    const topic = await topicWith('rewound', 1);
    const update = async (before, after) =>
      read({ topic, ...after }, await (await read({ topic, ...before })).stop());
    await expect(update({ start: 'now' }, {})).rejects.toThrow(/start has changed.*--rewind kafka/);
    await expect(update({ end: 'now' }, {})).rejects.toThrow(/had an end.*--rewind kafka/);
    const { reports } = await update({ start: minute(1) }, { start: minute(0) });
    expect(reports).toMatchObject([{ message: expect.stringContaining('--rewind kafka') }]);
  });
});

describe('it stops with the cause, or with skipTrimmed reports it and goes on, when', () => {
  async function expectLoss(topic: string, stopped: object, cause: RegExp, rest: unknown[]) {
    expect(await failureOf(await read({ topic }, stopped))).toMatch(cause);
    const reading = await read({ topic, skipTrimmed: true }, stopped);
    await reading.until(({ letters, tuples }) => letters.length > 0 && tuples.length >= rest.length);
    expect(reading.letters).toMatchObject([{ topic, partition: 0, reason: expect.stringMatching(cause) }]);
    expect(reading.tuples).toEqual(rest);
  }

  test('records were removed unread, but not when only read ones were', async () => {
    const topic = await topicWith('trimmed', 10);
    const stopped = await (await (await read({ topic })).until(having(3))).stop();
    await java.ask('trim', { topic, offset: 3 });
    expect((await (await read({ topic }, stopped)).until(having(7))).tuples).toEqual(numbered(7, 3));
    await java.ask('trim', { topic, offset: 8 });
    await expectLoss(topic, stopped, /partition 0 of "trimmed" has lost the offsets 3 to 7/, numbered(2, 8));
    expect((await readAll({ topic })).tuples).toEqual(numbered(2, 8));
  });

  test('the topic was made again, though the new one is longer', async () => {
    const topic = await topicWith('remade', 3);
    const running = await (await read({ topic })).until(having(3));
    const { position } = running;
    await java.ask('delete', { topic });
    await topicWith(topic, 5);
    expect(await failureOf(running)).toMatch(/topic was deleted/);
    await expectLoss(topic, { position }, /deleted and made again/, numbered(5));
  });

  test('nothing is left from before its start', async () => {
    const topic = await java.create('outlived', 1);
    await java.produce(
      topic,
      numbered(10).map((value) => ({ value, timestamp: 1000 * value.n })),
    );
    await java.ask('trim', { topic, offset: 5 });
    expect((await readAll({ topic, start: 6000 })).tuples).toEqual(numbered(4, 6));
    expect(await failureOf(await read({ topic, start: 3000 }))).toMatch(
      /nothing left from before the spout's start/,
    );
    const { tuples, letters } = await readAll({ topic, start: 3000, skipTrimmed: true });
    expect([tuples, letters.length]).toEqual([numbered(5, 5), 1]);
  });

  test('the topic is gone', async () => {
    const topic = await topicWith('gone', 1);
    const [strict, lenient] = [await read({ topic }), await read({ topic, skipTrimmed: true })];
    await lenient.until(having(1));
    await java.ask('delete', { topic });
    expect(await failureOf(strict)).toMatch(/"gone" is gone, since the topic was deleted/);
    await lenient.until(({ letters }) => letters.length > 0);
    expect([lenient.position.places, lenient.splits]).toEqual([[], { 'gone/0': 'ended' }]);
  });

  test('a broker lost its latest records, whether or not the log has grown back', async () => {
    const [broker] = kafka.brokers;
    const cuts = [];
    const stopped = {};
    for (const topic of ['shorter', 'regrown']) {
      const file = logOf(await topicWith(topic, 4));
      cuts.push([file, statSync(file).size]);
      await java.produce(topic, recordsOf(numbered(4, 4)));
      stopped[topic] = await (await (await read({ topic })).until(having(8))).stop();
    }
    // This task has no partition, but one may be added while it cannot list them.
    const spare = await read({ topic: /^none$/ });
    const unlisted = 'partitions that Kafka has yet to list';
    await broker.kill();
    for (const [file, size] of cuts) truncateSync(file, size);
    await Promise.all([broker.start(), spare.until(({ splits }) => splits[unlisted] === 'behind')]);
    await spare.until(({ splits }) => splits[unlisted] === 'ended');
    expect(spare.reports[0].message).toMatch(/^cannot reach Kafka/);
    await java.produce('regrown', recordsOf(numbered(6, 100)));
    const cause = /truncated to offset 4 after it had been read up to 8/;
    await expectLoss('regrown', stopped['regrown'], cause, numbered(6, 100));
    await expectLoss('shorter', stopped['shorter'], cause, []);
  });
});
