import { batchSink, bolt, retryAfter } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, numbers, range, sink, sorted } from '../support/local-rig.js';
import { table } from './checkpoints/stages.js';

const stage = (execute, settings = {}) => bolt({ fields: ['n'], execute, ...settings });
const list = (tuples) => ({
  ...numbers(tuples.length),
  fields: Object.keys(tuples[0]),
  nextTuple: (out, self) => (self.next < tuples.length ? out.emit(tuples[self.next++]) : out.end()),
});

describe.each([
  ['acking', {}],
  ['checkpoints', { stateful: true }],
])('under %s', (_, guarantee) => {
  test('a tuple that is failed becomes a dead letter after retry.attempts', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    let fails = 0;
    const execute = ({ n }, out) => (n === 3 && ++fails ? out.fail('no good') : out.emit({ n }));
    await rig.chain(numbers(6), stage(execute, { ...guarantee, retry: { attempts: 3 } }), got.bolt);
    await rig.wait();
    expect(fails).toBe(3);
    expect(sorted([...new Set(got.ns())])).toEqual([0, 1, 2, 4, 5]);
    expect(await rig.deadLetters()).toMatchObject([
      { tuple: { n: 3 }, error: expect.stringContaining('no good') },
    ]);
  });

  test('a tuple that is always failed is shown, and can be skipped', async () => {
    const rig = new LocalRig();
    await rig.chain(
      numbers(6),
      stage(({ n }, out) => n === 3 && out.fail('no good'), guarantee),
    );
    await rig.advance(10_000);
    expect((await rig.status()).stuck).toMatchObject([{ component: 'b1', tuple: '{ n: 3 }' }]);
    expect(await rig.skip('b1')).toBe(1);
    expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
  });

  test('retries wait for the backoff, which doubles up to its limit', async () => {
    const [rig, at] = [new LocalRig(), []];
    function execute() {
      at.push(rig.now());
      throw new Error('down');
    }
    const retry = { attempts: 5, backoff: '1s', maxBackoff: '3s' };
    await rig.chain(numbers(1), stage(execute, { ...guarantee, retry }));
    expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
    expect(at.slice(1).map((time, n) => time - at[n])).toEqual([1000, 2000, 3000, 3000]);
  });

  test('only the errors that count use up attempts', async () => {
    const rig = new LocalRig();
    let calls = 0;
    function execute() {
      throw ++calls <= 6 ? new RangeError('outage') : new Error('bad tuple');
    }
    const retry = { attempts: 2, counts: (error) => !(error instanceof RangeError) };
    await rig.chain(numbers(1), stage(execute, { ...guarantee, retry }));
    expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
    expect(calls).toBe(8);
  });
});

test('retryAfter pauses the whole task, and uses up no attempt', async () => {
  const [rig, at] = [new LocalRig(), []];
  async function execute() {
    if (at.push(rig.now()) === 1) throw retryAfter('30s');
    await rig.sleep(100);
  }
  await rig.chain(numbers(20), stage(execute, { concurrency: 4, retry: { attempts: 1 } }));
  expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
  expect(at).toHaveLength(21);
  expect(at.filter((time) => time > at[0] + 1 && time < at[0] + 30_000)).toEqual([]);
});

test('a batch that asks for a wait gets it each time, and is not taken apart', async () => {
  const [rig, writes] = [new LocalRig(), []];
  function write({ tuples }) {
    if (writes.push({ at: rig.now(), size: tuples.length }) < 6) throw retryAfter('30s');
  }
  await rig.chain(numbers(8), batchSink({ batchSize: 8, prepare() {}, write }));
  expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
  expect(writes.map(({ size }) => size)).toEqual([8, 8, 8, 8, 8, 8]);
  expect(writes.at(-1).at - writes[0].at).toBeGreaterThanOrEqual(150_000);
});

test('retries keep to the rate', async () => {
  const rig = new LocalRig();
  let calls = 0;
  const broken = stage(() => Promise.reject(new Error(`call ${++calls}`)), { concurrency: 20 });
  await rig.submit((t) => {
    t.bolt('broken', broken, { inputs: [t.spout('source', numbers(100)).shuffle()], rate: '5/s' });
  });
  await rig.advance(10_000);
  expect(calls).toBeGreaterThanOrEqual(45);
  expect(calls).toBeLessThanOrEqual(52);
});

describe('in a bolt that changes objects in place', () => {
  function wordCount(throws, settings = {}) {
    return bolt({
      fields: ['word', 'count'],
      stateful: true,
      prepare: (task) => task.state('counts'),
      execute({ word }, out, counts) {
        if (!counts.has(word)) counts.set(word, { count: 0 });
        const count = ++counts.get(word).count;
        if (throws(word, count)) throw new Error(`cannot count ${word}`);
        out.emit({ word, count });
      },
      ...settings,
    });
  }

  test('only the tuple at fault becomes a dead letter, though many look the same', async () => {
    const [rig, out] = [new LocalRig(), table()];
    let throws = 0;
    const count = wordCount((_, count) => count === 100 && ++throws <= 3, { retry: { attempts: 3 } });
    await rig.chain(list(range(700).map(() => ({ word: 'the' }))), count, out.bolt);
    expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
    expect(out.rows.map(({ count }) => count)).toEqual(range(699).map((n) => n + 1));
  });

  test('skip spares a tuple that threw once, and then passed', async () => {
    const [rig, out] = [new LocalRig(), table()];
    let throws = 0;
    const count = wordCount((word) => word === 101 || (word === 100 && ++throws === 1));
    await rig.chain(list(range(200).map((word) => ({ word }))), count, out.bolt);
    await rig.advance(5000);
    expect(await rig.skip('b1')).toBe(1);
    await rig.wait();
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { word: 101 } }]);
    expect(out.rows).toHaveLength(199);
  });

  test('a value that cannot be saved is blamed on the tuple that stored it', async () => {
    const rig = new LocalRig();
    const keeper = bolt({
      stateful: true,
      retry: { attempts: 1 },
      prepare: (task) => task.state('kept'),
      execute: ({ n }, _out, kept) =>
        kept.set(
          n,
          range(n === 4 ? 2000 : 1).reduce((inner) => [inner], []),
        ),
    });
    await rig.chain(numbers(9), keeper);
    await rig.wait();
    expect(await rig.deadLetters()).toMatchObject([
      { tuple: { n: 4 }, error: expect.stringContaining('"kept"') },
    ]);
  });
});

test('a timer that throws is given up on like a tuple, and the others fire', async () => {
  const [rig, out] = [new LocalRig(), table()];
  const alarms = bolt({
    fields: ['key'],
    retry: { attempts: 3 },
    prepare: (task) => task.timers,
    execute: ({ n }, _out, timers) => timers.set(n, timers.now() + 100 + n),
    onTimer({ key }, out) {
      if (key === 1) throw new Error('no');
      out.emit({ key });
    },
  });
  await rig.chain(numbers(3), alarms, out.bolt);
  await rig.wait();
  expect(out.rows).toEqual([{ key: 0 }, { key: 2 }]);
  expect(await rig.deadLetters()).toMatchObject([{ tuple: { key: 1 }, error: 'no' }]);
});

test("a bolt that batches loses none of its own attempts to another bolt's failures", async () => {
  const [rig, got] = [new LocalRig(), [] as number[]];
  const pairs = bolt({
    fields: ['n'],
    retry: { attempts: 2 },
    prepare: () => [],
    execute(_tuple, out, held) {
      if (held.push(out.hold()) < 2) return;
      out.emit({ n: 2 }, { anchors: held });
      for (const one of held.splice(0)) out.ack(one);
    },
  });
  let calls = 0;
  const flaky = bolt({ execute: ({ n }, out) => (++calls <= 4 ? out.fail('not yet') : void got.push(n)) });
  await rig.complete((t) => {
    const paired = t.bolt('pairs', pairs, { inputs: [t.spout('source', numbers(2)).global()] });
    t.bolt('flaky', flaky, { inputs: [paired.global()] });
  });
  expect([got, await rig.deadLetters()]).toEqual([[2], []]);
});
