import { bolt, spout } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, numbers, range, sink, sorted } from '../support/local-rig.js';

const pass = bolt({ fields: ['n'], execute: (tuple, out) => out.emit(tuple) });

/** Emits each number with itself as the id, and notes its acks. */
function audited(count: number, hooks = {}) {
  const acked: number[] = [];
  const queue = range(count);
  const source = spout({
    fields: ['n'],
    nextTuple: (out) => (queue.length > 0 ? out.emit({ n: queue[0] }, { id: queue.shift() }) : out.end()),
    ack: (id) => acked.push(id),
    ...hooks,
  });
  return { source, acked, queue };
}

/** Holds every tuple, for the test to settle. */
function holder(settings = {}) {
  const held = [];
  const execute = ({ n }, out) => held.push({ n, out, tuple: out.hold() });
  const ack = (at: number) => held[at].out.ack(held[at].tuple);
  return { held, ack, bolt: bolt({ fields: ['n'], execute, ...settings }) };
}

/** Fails the first tuple with each of these numbers. */
function failingOnce(...ns: number[]) {
  const seen: number[] = [];
  const execute = ({ n }, out) => {
    if (ns.includes(n) && !seen.includes(n)) out.fail('not now');
    seen.push(n);
  };
  return { seen, bolt: bolt({ execute }) };
}

/** Emits the sum of every `size` tuples, anchored to them all. */
function batcher(size: number, hooks = (_emit) => ({})) {
  const emit = (out, batch) => {
    const anchors = batch.map(({ held }) => held);
    if (batch.length > 0) out.emit({ n: batch.splice(0).reduce((sum, { n }) => sum + n, 0) }, { anchors });
    for (const held of anchors) out.ack(held);
  };
  return bolt({
    fields: ['n'],
    prepare: () => [],
    execute: ({ n }, out, batch) => batch.push({ n, held: out.hold() }) === size && emit(out, batch),
    ...hooks(emit),
  });
}

describe('a tree', () => {
  test('is acked to its spout once, and only when every branch is done', async () => {
    const [rig, { source, acked }, last] = [new LocalRig(), audited(1), holder()];
    const fan = bolt({ fields: ['n'], execute: (_, out) => range(3).forEach((n) => out.emit({ n })) });
    await rig.chain(source, fan, pass, last.bolt);
    await rig.until(() => last.held.length === 3);
    last.ack(2);
    last.ack(0);
    last.ack(0);
    await rig.advance(5000);
    expect(acked).toEqual([]);
    last.ack(1);
    await rig.wait();
    expect(acked).toEqual([0]);
  });

  test('that nobody reads is acked at once', async () => {
    const [rig, { source, acked }] = [new LocalRig(), audited(3)];
    await rig.chain(source);
    await rig.wait();
    expect(acked).toEqual([0, 1, 2]);
  });

  test('that is failed anywhere is replayed from its spout, alone', async () => {
    const [rig, { source, acked }, last] = [new LocalRig(), audited(5), failingOnce(2)];
    await rig.chain(source, pass, last.bolt);
    await rig.wait();
    expect(last.seen).toEqual([0, 1, 2, 3, 4, 2]);
    expect(acked).toEqual([0, 1, 3, 4, 2]);
  });

  test('that keeps failing is replayed with backoff, and never dead-lettered', async () => {
    const rig = new LocalRig();
    let calls = 0;
    await rig.chain(
      numbers(1),
      bolt({ execute: (_, out) => (calls++, rig.now() < 60_000 && out.fail('no')) }),
    );
    expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
    expect(calls).toBeGreaterThan(10);
    expect(calls).toBeLessThan(40);
  });

  test('gets nothing from a call that fails its tuple', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    let calls = 0;
    const step = bolt({
      fields: ['n'],
      execute: (_, out) => (out.emit({ n: ++calls }), calls === 1 && out.fail('no')),
    });
    await rig.chain(numbers(1), step, got.bolt);
    await rig.wait();
    expect(got.ns()).toEqual([2]);
  });

  test.each(['tick', 'finish'])('starts at a tuple from %s, and is replayed from there', async (hook) => {
    const [rig, last] = [new LocalRig(), failingOnce(7)];
    let calls = 0;
    const step = bolt({
      fields: ['n'],
      execute: () => rig.sleep(600),
      tickEvery: hook === 'tick' ? '1s' : undefined,
      [hook]: (out) => calls++ === 0 && out.emit({ n: 7 }),
    });
    await rig.chain(numbers(5), step, last.bolt);
    await rig.wait();
    expect(last.seen).toEqual([7, 7]);
  });
});

describe("a spout's own fail", () => {
  test('takes over the replay, even after the spout has ended', async () => {
    const [rig, last, failures] = [new LocalRig(), failingOnce(1), []];
    const { source, acked, queue } = audited(3, {
      fail: (id, _self, reason) => (failures.push([id, reason]), queue.push(id)),
    });
    await rig.chain(
      source,
      bolt({ fields: ['n'], execute: (tuple, out) => rig.sleep(500).then(() => out.emit(tuple)) }),
      last.bolt,
    );
    await rig.wait();
    expect(failures).toEqual([[1, 'not now']]);
    expect(last.seen).toEqual([0, 1, 2, 1]);
    expect(acked).toEqual([0, 2, 1]);
  });

  test('may drop the tuple', async () => {
    const [rig, last] = [new LocalRig(), failingOnce(1)];
    const { source, acked } = audited(3, { fail() {} });
    await rig.chain(source, last.bolt);
    await rig.wait();
    expect(last.seen).toEqual([0, 1, 2]);
    expect(acked).toEqual([0, 2]);
  });

  test('is called again if it throws', async () => {
    const [rig, last] = [new LocalRig(), failingOnce(0)];
    let calls = 0;
    const { source, acked, queue } = audited(1, {
      fail: async (id) => (++calls < 3 ? Promise.reject(new Error('down')) : queue.push(id)),
    });
    await rig.chain(source, last.bolt);
    await rig.wait();
    expect({ calls, acked }).toEqual({ calls: 3, acked: [0] });
  });
});

describe('a tuple with several anchors', () => {
  test('keeps them all pending until it is done', async () => {
    const [rig, { source, acked }, last] = [new LocalRig(), audited(3), holder()];
    await rig.chain(source, batcher(3), last.bolt);
    await rig.advance(5000);
    expect(last.held.map(({ n }) => n)).toEqual([3]);
    expect(acked).toEqual([]);
    last.ack(0);
    await rig.wait();
    expect(sorted(acked)).toEqual([0, 1, 2]);
  });

  test('has them all replayed if it fails, whichever spout tasks they came from', async () => {
    const [rig, last] = [new LocalRig(), failingOnce(6)];
    await rig.complete((t) => {
      const inputs = [t.spout('source', numbers(4), { parallelism: 2 }).shuffle()];
      const sums = t.bolt('batch', batcher(4), { inputs });
      t.bolt('last', last.bolt, { inputs: [sums.shuffle()] });
    });
    expect(last.seen).toEqual([6, 6]);
  });
});

describe('held tuples', () => {
  test.each([
    ['flush', (emit) => ({ flush: emit })],
    ['ticks', (emit) => ({ tick: emit, tickEvery: '5s' })],
  ])('are settled by %s before the end, bolt after bolt', async (_, hooks) => {
    const [rig, got] = [new LocalRig(), sink()];
    await rig.chain(numbers(5), batcher(100, hooks), batcher(100, hooks), got.bolt);
    await rig.wait();
    expect(got.ns()).toEqual([10]);
    expect(await rig.errors()).toEqual([]);
  });

  test('are flushed before a drain', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    await rig.chain(
      numbers(5, { end: false }),
      batcher(100, (flush) => ({ flush })),
      got.bolt,
    );
    await rig.advance(1000);
    await rig.deactivate();
    expect(got.ns()).toEqual([10]);
    expect(await rig.positions()).toEqual([5]);
  });

  test('are replayed if the call that was settling them throws', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    let flushes = 0;
    const flaky = (emit) => ({
      flush(out, batch) {
        emit(out, batch);
        if (++flushes === 1) throw new Error('down');
      },
    });
    await rig.chain(numbers(5), batcher(100, flaky), got.bolt);
    await rig.wait();
    expect(got.ns().reduce((sum, n) => sum + n, 0)).toBe(10);
  });

  test('can be failed or rejected later', async () => {
    const [rig, step] = [new LocalRig(), holder()];
    await rig.chain(numbers(2), step.bolt);
    await rig.advance(1000);
    step.held[0].out.fail('later', step.held[0].tuple);
    step.held[1].out.reject('never', step.held[1].tuple);
    await rig.advance(1000);
    expect(step.held.map(({ n }) => n)).toEqual([0, 1, 0]);
    step.ack(2);
    await rig.wait();
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 1 }, error: 'never' }]);
  });

  test('are replayed after 60 s, and a late ack then counts for nothing', async () => {
    const [rig, { source, acked }, step] = [new LocalRig(), audited(1), holder()];
    await rig.chain(source, step.bolt);
    await rig.advance(59_000);
    expect(step.held).toHaveLength(1);
    await rig.advance(4000);
    expect(step.held).toHaveLength(2);
    expect(await rig.errors()).toMatchObject([
      { component: 'b1', message: expect.stringContaining('was held') },
    ]);
    step.ack(0);
    await rig.advance(1000);
    expect(acked).toEqual([]);
    step.ack(1);
    await rig.wait();
    expect(acked).toEqual([0]);
  });

  test('do not age while the bolt is held up from downstream', async () => {
    const rig = new LocalRig();
    const done: number[] = [];
    const slow = bolt({ execute: ({ n }) => rig.sleep(10_000).then(() => done.push(n)) });
    const lagging = bolt({
      fields: ['n'],
      timeout: '3s',
      prepare: () => [],
      execute(tuple, out, held) {
        out.emit(tuple);
        held.push(out.hold());
        if (held.length > 1) out.ack(held.shift());
      },
      flush: (out, held) => held.splice(0).forEach((tuple) => out.ack(tuple)),
    });
    await rig.chain(numbers(8), lagging, slow);
    await rig.wait();
    expect(done).toEqual(range(8));
    expect(await rig.errors()).toEqual([]);
  });
});

describe('a position', () => {
  test('is stored at the start, and later only when all before it is done', async () => {
    const [rig, step] = [new LocalRig(), holder()];
    let emitted = 0;
    const source = spout({
      fields: ['n'],
      nextTuple: (out) => emitted < 3 && rig.sleep(3000).then(() => out.emit({ n: emitted++ })),
      position: () => ({ emitted }),
    });
    await rig.chain(source, step.bolt);
    expect(await rig.positions()).toEqual([{ emitted: 0 }]);
    await rig.advance(12_000);
    const storedAfterAcking = async (at: number) => {
      step.ack(at);
      await rig.advance(3000);
      return (await rig.positions())[0].emitted;
    };
    expect(await storedAfterAcking(2)).toBe(0);
    expect(await storedAfterAcking(0)).toBe(1);
    expect(await storedAfterAcking(1)).toBe(3);
  });

  test("is held back by a tuple that the spout's own fail has yet to emit again", async () => {
    const [rig, last] = [new LocalRig(), failingOnce(0)];
    const queue = [0];
    const source = spout({
      fields: ['n'],
      open: () => ({ emitted: 0 }),
      nextTuple: (out, self) => queue.length > 0 && (self.emitted++, out.emit({ n: 0 }, { id: queue.pop() })),
      fail() {},
      position: (self) => self.emitted,
    });
    await rig.chain(source, last.bolt);
    await rig.advance(10_000);
    expect(await rig.positions()).toEqual([0]);
    queue.push(0);
    await rig.advance(3000);
    expect(await rig.positions()).toEqual([2]);
  });

  test('belongs to a run, so a new run under the name starts afresh', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    for (const _run of range(2)) await rig.chain(numbers(2), got.bolt).then(rig.wait);
    expect(got.ns()).toEqual([0, 1, 0, 1]);
  });

  test.each([
    ['no plain data', () => {}, 'the position holds a function'],
    ['too large', 'x'.repeat(20_000), 'the position is over the limit'],
  ])('that is %s fails the topology', async (_, position, message) => {
    const source = spout({ fields: ['n'], nextTuple() {}, position: () => position });
    await expect(new LocalRig().chain(source)).rejects.toThrow(message);
  });
});

describe('at most once', () => {
  const submit = (rig, source, step) =>
    rig.submit((t) => void t.bolt('step', step, { inputs: [t.spout('source', source).shuffle()] }), {
      guarantee: 'at-most-once',
    });

  test('delivers everything in a healthy run, and replays nothing that is failed', async () => {
    const [rig, step] = [new LocalRig(), failingOnce(3)];
    expect(await submit(rig, numbers(20_000), step.bolt)).toMatchObject({ guarantee: 'at-most-once' });
    await rig.wait();
    expect(step.seen).toEqual(range(20_000));
  });

  test('acks to the spout without waiting for the bolts', async () => {
    const [rig, { source, acked }] = [new LocalRig(), audited(3)];
    await submit(rig, source, holder().bolt);
    await rig.advance(1000);
    expect(acked).toEqual([0, 1, 2]);
  });

  test("repeats nothing after a bolt's worker is lost", async () => {
    const [rig, begun] = [new LocalRig(), []];
    await submit(rig, numbers(100), bolt({ execute: ({ n }) => (begun.push(n), rig.sleep(50)) }));
    await rig.until(() => begun.length === 20);
    await rig.crash('step');
    await rig.wait();
    expect(begun).toEqual([...new Set(begun)]);
    expect(begun.length).toBeLessThan(100);
    expect(begun.at(-1)).toBe(99);
  });
});
