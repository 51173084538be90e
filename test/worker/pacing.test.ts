import { bolt, iterableSpout, spout } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, never, numbers, range, sink, sorted } from '../support/local-rig.js';

/** Measures how many calls are under way at once. */
function gauge(rig: LocalRig) {
  const calls = { now: 0, most: 0 };
  async function during(ms: number) {
    calls.most = Math.max(calls.most, ++calls.now);
    await rig.sleep(ms);
    calls.now--;
  }
  return { calls, during };
}

describe('ticks', () => {
  test('come to every task at their interval, and what they emit is delivered', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const ticking = bolt({
      fields: ['n'],
      tickEvery: '2s',
      execute() {},
      tick: (out) => out.emit({ n: rig.now() }),
    });
    await rig.submit((t) => {
      const inputs = [t.spout('source', numbers(0, { end: false })).shuffle()];
      t.bolt('sink', got.bolt, { inputs: [t.bolt('ticking', ticking, { inputs, tasks: 2 }).shuffle()] });
    });
    await rig.advance(7000);
    const [first] = got.ns();
    expect(got.ns().map((at) => at - first)).toEqual([0, 0, 2000, 2000, 4000, 4000]);
  });

  test('keep coming under load, and never overlap another hook', async () => {
    const rig = new LocalRig();
    const { calls, during } = gauge(rig);
    const others: number[] = [];
    const busy = bolt({
      concurrency: 4,
      tickEvery: '1s',
      execute: () => during(30),
      async tick() {
        others.push(calls.now);
        await rig.sleep(50);
        others.push(calls.now);
      },
    });
    await rig.chain(numbers(Infinity), busy);
    await rig.advance(10_000);
    expect(others.length).toBeGreaterThanOrEqual(16);
    expect(new Set(others)).toEqual(new Set([0]));
  });

  test('stop while the topology is inactive, and start again with it', async () => {
    const rig = new LocalRig();
    let ticks = 0;
    await rig.chain(numbers(0, { end: false }), bolt({ tickEvery: '1s', execute() {}, tick: () => ticks++ }));
    await rig.deactivate();
    await rig.advance(5000);
    expect(ticks).toBe(0);
    await rig.activate();
    await rig.advance(3000);
    expect(ticks).toBe(3);
  });

  test('that emit into a slower bolt do not keep the topology from completing', async () => {
    const rig = new LocalRig();
    const ticking = bolt({
      fields: ['n'],
      tickEvery: 10,
      execute: () => rig.sleep(15),
      tick: (out) => out.emit({ n: 1 }),
    });
    await rig.chain(numbers(20), ticking, bolt({ execute: () => rig.sleep(50) }));
    expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
  });
});

describe('concurrency', () => {
  test.each([1, 8])('of %i is reached and never passed', async (concurrency) => {
    const rig = new LocalRig();
    const { calls, during } = gauge(rig);
    await rig.chain(numbers(50), bolt({ concurrency, execute: () => during(1000) }));
    await rig.wait();
    expect(calls).toEqual({ now: 0, most: concurrency });
  });

  test('under byFields keeps each key in order, through slow calls and throws', async () => {
    const rig = new LocalRig();
    const { calls, during } = gauge(rig);
    const tuples = range(400).map((n) => ({ n, key: (n * n) % 11 }));
    const done = [];
    const thrown = new Set();
    const step = bolt({
      concurrency: 4,
      async execute(tuple) {
        await during(1 + ((tuple.n * 7) % 23));
        if (tuple.n % 9 === 0 && thrown.size < thrown.add(tuple.n).size) throw new Error('once');
        done.push(tuple);
      },
    });
    await rig.complete((t) => {
      const source = t.spout('source', iterableSpout({ fields: ['n', 'key'], open: () => tuples }));
      t.bolt('step', step, { inputs: [source.byFields('key')] });
    });
    const byKey = (list) => list.toSorted((a, b) => a.key - b.key);
    expect(byKey(done)).toEqual(byKey(tuples));
    expect(done).not.toEqual(tuples);
    expect(calls.most).toBe(4);
  });
});

describe('a task that awaits', () => {
  test('holds up no other task of its executor, and no other executor of its worker', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const step = bolt({
      fields: ['n'],
      execute: (tuple, out) => (tuple.n === 0 ? never() : out.emit(tuple)),
    });
    await rig.submit(
      (t) => {
        const inputs = [t.spout('source', numbers(5000)).custom(({ n }) => (n < 3 ? 0 : 1))];
        t.bolt('sink', got.bolt, { inputs: [t.bolt('step', step, { inputs, tasks: 2 }).shuffle()] });
      },
      { workers: 1 },
    );
    await rig.advance(1000);
    expect(got.ns()).toEqual(range(5000).slice(3));
  });

  test('in nextTuple holds up no other task of the spout', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const source = iterableSpout({
      fields: ['n'],
      open: async function* ({ index }) {
        if (index === 0) await never();
        yield* range(100).map((n) => ({ n }));
      },
    });
    await rig.submit(
      (t) => void t.bolt('sink', got.bolt, { inputs: [t.spout('s', source, { tasks: 2 }).shuffle()] }),
    );
    await rig.advance(1000);
    expect(got.ns()).toEqual(range(100));
  });
});

test('the tasks of one executor take turns, though each could go on for ever', async () => {
  const rig = new LocalRig();
  const emitted = [0, 0, 0];
  const source = spout({
    fields: ['n'],
    open: (task) => task.index,
    nextTuple: (out, index) => out.emit({ n: emitted[index]++ }),
  });
  const slow = bolt({ execute: () => rig.sleep(10) });
  await rig.submit(
    (t) => void t.bolt('slow', slow, { inputs: [t.spout('s', source, { tasks: 3 }).shuffle()] }),
  );
  await rig.advance(10_000);
  expect(Math.min(...emitted)).toBeGreaterThan(200);
});

describe('rate', () => {
  test.each([
    ['a spout', { rate: '100/s', parallelism: 2, tasks: 3 }, {}, 1000],
    ['a bolt', {}, { rate: '100/s', parallelism: 2 }, 1000],
    ['a bolt, to a few a minute', {}, { rate: '30/m' }, 5],
    ['a spout, to thousands a second', { rate: '5000/s' }, {}, 50_000],
  ])('caps %s, over all its executors', async (_, spoutOptions, boltOptions, expected) => {
    const [rig, got] = [new LocalRig(), sink()];
    await rig.submit((t) => {
      const inputs = [t.spout('source', numbers(Infinity), spoutOptions).shuffle()];
      t.bolt('sink', got.bolt, { inputs, ...boltOptions });
    });
    await rig.advance(10_000);
    expect(got.tuples.length).toBeGreaterThanOrEqual(expected * 0.98);
    expect(got.tuples.length).toBeLessThanOrEqual(expected + 3);
  });

  test('saves up no burst during a pause', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    await rig.submit((t) => {
      t.bolt('sink', got.bolt, {
        inputs: [t.spout('source', numbers(Infinity), { rate: '100/s' }).shuffle()],
      });
    });
    await rig.deactivate();
    await rig.advance(30_000);
    await rig.activate();
    await rig.advance(1000);
    expect(got.tuples.length).toBeLessThan(120);
  });
});

describe('out.ready()', () => {
  const flood = (progress) => async (out) => {
    for (; progress.emitted < 2000; await out.ready()) out.emit({ n: progress.emitted++ });
  };
  const emitters = {
    execute: (emit) => [numbers(1), bolt({ fields: ['n'], timeout: '1s', execute: (_, out) => emit(out) })],
    finish: (emit) => [numbers(1), bolt({ fields: ['n'], timeout: '1s', execute() {}, finish: emit })],
    nextTuple: (emit) => [spout({ fields: ['n'], nextTuple: (out) => emit(out).then(() => out.end()) })],
  };

  test.each(Object.entries(emitters))(
    'in %s sends what there is, and waits for room untimed',
    async (_, make) => {
      const rig = new LocalRig();
      const progress = { emitted: 0 };
      const done: number[] = [];
      const slow = bolt({ execute: ({ n }) => rig.sleep(n < 3 ? 5000 : 10).then(() => done.push(n)) });
      await rig.chain(...make(flood(progress)), slow);
      await rig.until(() => done.length === 500);
      expect(progress.emitted).toBeLessThan(600);
      await rig.wait();
      expect(done).toEqual(range(2000));
      expect(await rig.errors()).toEqual([]);
    },
  );
});

test('a bolt that holds everything stops the spout at a bound, and it goes on once they are acked', async () => {
  const rig = new LocalRig();
  const held = [];
  let out;
  const hoarder = bolt({ execute: (_, given) => held.push((out = given).hold()) });
  await rig.chain(numbers(Infinity), hoarder);
  await rig.advance(5000);
  expect(held).toHaveLength(65_536);
  for (const tuple of held.slice(0, 100)) out.ack(tuple);
  await rig.advance(1000);
  expect(held).toHaveLength(65_636);
});

test('large tuples are bounded by their bytes, not their number', async () => {
  const rig = new LocalRig();
  const text = 'x'.repeat(500_000);
  let emitted = 0;
  const source = spout({ fields: ['text'], nextTuple: (out) => (emitted++, out.emit({ text })) });
  await rig.chain(source, bolt({ execute: (_, out) => out.hold() }));
  await rig.advance(5000);
  expect(emitted).toBeGreaterThan(10);
  expect(emitted * text.length).toBeLessThan(34 * 2 ** 20);
});

test('a slow bolt behind an endless spout repeats nothing, and little waits for it', async () => {
  const rig = new LocalRig();
  const done: number[] = [];
  const pass = bolt({ fields: ['n'], execute: (tuple, out) => out.emit(tuple) });
  await rig.chain(
    numbers(Infinity),
    pass,
    bolt({ execute: ({ n }) => rig.sleep(1000).then(() => done.push(n)) }),
  );
  await rig.advance(180_000);
  const before = rig.now();
  await rig.deactivate();
  expect(rig.now() - before).toBeLessThan(8000);
  expect(done.length).toBeGreaterThanOrEqual(180);
  expect(sorted(done)).toEqual(range(done.length));
  expect(await rig.positions()).toEqual([done.length]);
});

test('one call that emits a long queue of slow work times nothing out', async () => {
  const rig = new LocalRig();
  const done: number[] = [];
  const fan = bolt({
    fields: ['n'],
    timeout: '2s',
    execute: (_, out) => range(100).forEach((n) => out.emit({ n })),
  });
  const slow = bolt({ timeout: '2s', execute: ({ n }) => rig.sleep(1000).then(() => done.push(n)) });
  await rig.chain(numbers(2), fan, slow);
  await rig.wait();
  expect(done).toEqual([...range(100), ...range(100)]);
});
