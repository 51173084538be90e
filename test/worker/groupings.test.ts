import { bolt, iterableSpout, spout } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { hashKey } from '../../src/values/key-hash.js';
import { LocalRig, numbers, range, sink, sorted } from '../support/local-rig.js';

const keyed = (keys: unknown[]) =>
  iterableSpout({ fields: ['n', 'key'], open: () => keys.map((key, n) => ({ n, key })) });

describe.each([1, 3])('on %i workers', (workers) => {
  /** The numbers that each of six tasks, on three executors, got. */
  async function deal(source, group, spoutOptions = {}) {
    const got = sink();
    await new LocalRig().complete(
      (t) => {
        const inputs = [group(t.spout('source', source, spoutOptions))];
        t.bolt('sink', got.bolt, { inputs, parallelism: 3, tasks: 6 });
      },
      { workers },
    );
    return range(6).map((index) => got.at(index).map(({ n }) => n));
  }

  test('shuffle gives every task an equal share, in order', async () => {
    const shares = await deal(numbers(6000), (source) => source.shuffle());
    expect(shares.map((share) => share.length)).toEqual(Array(6).fill(1000));
    expect(sorted(shares.flat())).toEqual(range(6000));
    for (const share of shares) expect(share).toEqual(sorted(share));
  });

  test('byFields sends equal values to the task that their hash names, from any sender', async () => {
    const keys = range(300).map((n) => [`k${n % 20}`, n % 20, { id: n % 20 }][n % 3]);
    const shares = await deal(keyed(keys), (source) => source.byFields('key'), { parallelism: 2 });
    const owner = (n: number) => hashKey([keys[n]], 0, [0]) % 6;
    expect(shares.map(sorted)).toEqual(
      range(6).map((index) => range(300).flatMap((n) => (owner(n) === index ? [n, n] : []))),
    );
    expect(shares.filter((share) => share.length > 0)).toHaveLength(6);
  });

  test('partialKey splits a hot key evenly over two tasks', async () => {
    const shares = await deal(keyed(Array(100).fill('hot')), (source) => source.partialKey('key'));
    expect(sorted(shares.map((share) => share.length))).toEqual([0, 0, 0, 0, 50, 50]);
  });

  test('all gives every task every tuple', async () => {
    expect(await deal(numbers(50), (source) => source.all())).toEqual(Array(6).fill(range(50)));
  });

  test('global gives the first task everything', async () => {
    const shares = await deal(numbers(50), (source) => source.global(), { parallelism: 2 });
    expect(shares.map(sorted)).toEqual([range(50), [], [], [], [], []]);
  });

  test('direct goes to the task that the emitter names', async () => {
    const source = spout({
      fields: ['n'],
      open: (task) => task.tasksOf('sink'),
      nextTuple(out, ids) {
        for (const n of range(6)) out.emit({ n }, { task: ids[5 - n] });
        out.end();
      },
    });
    expect(await deal(source, (source) => source.direct())).toEqual([[5], [4], [3], [2], [1], [0]]);
  });

  test('custom goes to one task, several or none', async () => {
    const choose = ({ n }, count) => [count - 1, [0, 2], []][n];
    expect(await deal(numbers(3), (source) => source.custom(choose))).toEqual([[1], [], [1], [], [], [0]]);
  });

  test('named streams reach their own readers, and named inputs their own handlers', async () => {
    const parity = bolt({
      fields: ['n'],
      streams: { odd: ['text', 'n'], unread: ['n'] },
      execute({ n }, out) {
        if (n % 2) out.emitTo('odd', { n, text: `#${n}` });
        else out.emit({ n });
        out.emitTo('unread', { n });
      },
    });
    const got = { evens: [], odds: [] };
    const join = bolt({
      inputs: { evens: (tuple) => got.evens.push(tuple), odds: (tuple) => got.odds.push(tuple) },
    });
    await new LocalRig().complete(
      (t) => {
        const both = t.bolt('parity', parity, { inputs: [t.spout('source', numbers(4)).shuffle()] });
        t.bolt('join', join, {
          inputs: { odds: both.stream('odd').byFields('text'), evens: both.shuffle() },
        });
      },
      { workers },
    );
    expect(got).toEqual({
      evens: [{ n: 0 }, { n: 2 }],
      odds: [
        { n: 1, text: '#1' },
        { n: 3, text: '#3' },
      ],
    });
  });
});

test.each([
  ['keeps to the tasks in its own worker', 3, [0, 0, 60]],
  ['goes round all tasks if its worker has none', 4, [20, 20, 20]],
])('localOrShuffle %s', async (_, workers, shares) => {
  const got = sink();
  await new LocalRig().complete(
    (t) => {
      const inputs = [t.spout('source', numbers(60)).localOrShuffle()];
      t.bolt('sink', got.bolt, { inputs, parallelism: 3 });
    },
    { workers },
  );
  expect(range(3).map((index) => got.at(index).length)).toEqual(shares);
});

test('a bolt that reads one stream twice gets each tuple twice', async () => {
  const got = sink();
  await new LocalRig().complete((t) => {
    const source = t.spout('source', numbers(2));
    t.bolt('sink', got.bolt, { inputs: [source.shuffle(), source.custom(() => 0)] });
  });
  expect(got.ns()).toEqual([0, 0, 1, 1]);
});

test.each([
  ['direct with no task', (s) => s.direct(), undefined, 'does not read its direct stream'],
  ['direct to a stranger', (s) => s.direct(), { task: 1 }, 'emitted to task 1, which does not read'],
  ['a task on a shuffled stream', (s) => s.shuffle(), { task: 2 }, 'is not read with direct()'],
  ['a custom choice out of range', (s) => s.custom(() => 1), undefined, 'chose 1: choose from 0 to 0'],
])('%s is an error at emit', async (_, group, options, message) => {
  const source = spout({ fields: ['n'], nextTuple: (out) => out.emit({ n: 1 }, options) });
  const done = new LocalRig().complete((t) => {
    t.bolt('sink', sink().bolt, { inputs: [group(t.spout('source', source))] });
  });
  await expect(done).rejects.toThrow(message);
});

test('many executors in one worker all work at once, and each key keeps its task', async () => {
  const rig = new LocalRig();
  let [underWay, most] = [0, 0];
  const tasksOf = new Map<number, Set<number>>();
  const slow = bolt({
    fields: ['key'],
    async execute({ n }, out) {
      most = Math.max(most, ++underWay);
      await rig.sleep(1000);
      underWay--;
      out.emit({ key: n % 50 });
    },
  });
  let received = 0;
  const keyed = bolt({
    prepare: (task) => task.index,
    execute: ({ key }, _out, index) => (
      received++,
      tasksOf.set(key, (tasksOf.get(key) ?? new Set()).add(index))
    ),
  });
  await rig.complete(
    (t) => {
      const keys = t.bolt('slow', slow, { inputs: [t.spout('n', numbers(600)).shuffle()], parallelism: 120 });
      t.bolt('keyed', keyed, { inputs: [keys.byFields('key')], parallelism: 30 });
    },
    { workers: 2 },
  );
  expect({ most, received }).toEqual({ most: 120, received: 600 });
  expect([...tasksOf.values()].map(({ size }) => size)).toEqual(range(50).map(() => 1));
});
