import { bolt } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, NAME, never, numbers, range, sink, sorted } from '../support/local-rig.js';

/** Passes its tuples on, and then throws if `broken` says so. */
function fragile(broken: (n: number) => boolean, settings = {}) {
  const calls: number[] = [];
  function execute({ n }, out) {
    calls.push(n);
    out.emit({ n });
    if (broken(n)) throw new Error(`cannot do ${n}`);
  }
  return { calls, bolt: bolt({ fields: ['n'], execute, ...settings }) };
}

describe('a throw', () => {
  test('discards the emits, and is retried in place, in order and with backoff, until the outage ends', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const step = fragile((n) => n === 2 && rig.now() < 120_000);
    await rig.chain(numbers(50), step.bolt, got.bolt);
    expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
    expect(got.ns()).toEqual(range(50));
    expect(step.calls).toEqual(sorted(step.calls));
    expect(step.calls.length - 50).toBeGreaterThan(30);
    expect(step.calls.length - 50).toBeLessThan(100);
  });

  test('on a third of all calls repeats and loses nothing', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const step = fragile(() => step.calls.length % 3 === 0, { concurrency: 5 });
    await rig.chain(numbers(2000), step.bolt, got.bolt);
    expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
    expect(sorted(got.ns())).toEqual(range(2000));
  });

  test('shows in status and errors, with the tuple and the ways out, until it passes', async () => {
    const rig = new LocalRig();
    let broken = true;
    await rig.chain(numbers(3, { end: false }), fragile((n) => n === 1 && broken).bolt);
    await rig.advance(3000);
    const shown = { component: 'b1', hook: 'execute', message: 'cannot do 1', tuple: '{ n: 1 }' };
    expect((await rig.status()).stuck).toMatchObject([
      { ...shown, waysOut: expect.stringContaining('skip test b1') },
    ]);
    expect(await rig.errors()).toMatchObject([
      { ...shown, location: expect.stringContaining('retries.test.ts') },
    ]);
    broken = false;
    await rig.advance(4000);
    expect((await rig.status()).stuck).toEqual([]);
  });

  test.each(['tick', 'flush', 'finish'])('in %s discards the emits, and is retried', async (hook) => {
    const [rig, got] = [new LocalRig(), sink()];
    let calls = 0;
    const step = bolt({
      fields: ['n'],
      execute: () => rig.sleep(500),
      retry: { attempts: 1 },
      tickEvery: hook === 'tick' ? '1s' : undefined,
      [hook](out) {
        if (++calls <= 3) out.emit({ n: calls });
        if (calls < 3) throw new Error('not yet');
      },
    });
    await rig.chain(numbers(5), step, got.bolt);
    await rig.wait();
    expect(got.ns()).toEqual([3]);
  });

  test.each([undefined, null, 'text', { code: 7 }])('of %o is retried like any other', async (thrown) => {
    const rig = new LocalRig();
    let calls = 0;
    await rig.chain(numbers(1), bolt({ execute: () => ++calls < 3 && Promise.reject(thrown) }));
    await rig.wait();
    expect(calls).toBe(3);
  });
});

describe('a call that outlasts its timeout', () => {
  test.each([
    [undefined, 60_000],
    ['2s', 2000],
  ])(
    'of %s is aborted through out.signal and made again; its late emits are dropped',
    async (timeout, ms) => {
      const [rig, got] = [new LocalRig(), sink()];
      const abortedAfter: number[] = [];
      let calls = 0;
      const step = bolt({
        fields: ['n'],
        timeout,
        async execute(_, out) {
          const [n, began] = [++calls, rig.now()];
          out.signal.addEventListener('abort', () => abortedAfter.push(rig.now() - began));
          await rig.sleep(n === 1 ? ms * 1.5 : ms * 0.9);
          out.emit({ n });
        },
      });
      await rig.chain(numbers(1), step, got.bolt);
      await rig.wait();
      expect(got.ns()).toEqual([2]);
      expect(abortedAfter).toHaveLength(1);
      expect(abortedAfter[0]).toBeGreaterThanOrEqual(ms);
      expect(abortedAfter[0]).toBeLessThanOrEqual(ms + 1000);
    },
  );

  test('is never one that took less, whenever it began', async () => {
    const rig = new LocalRig();
    const step = bolt({ timeout: '2s', execute: ({ n }) => rig.sleep(n % 2 ? 1990 : 130) });
    await rig.chain(numbers(40), step);
    await rig.wait();
    expect(await rig.errors()).toEqual([]);
  });
});

describe('a dead letter', () => {
  test('comes of reject, with component, tuple and reason; the call has no output', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const step = bolt({
      fields: ['n'],
      execute: ({ n }, out) => (out.emit({ n }), n === 1 && out.reject('odd')),
    });
    await rig.chain(numbers(3), step, got.bolt);
    expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
    expect(got.ns()).toEqual([0, 2]);
    await rig.kill();
    expect(await rig.deadLetters()).toMatchObject([{ component: 'b1', tuple: { n: 1 }, error: 'odd' }]);
  });

  test('comes of exactly retry.attempts throws, and the rest flow', async () => {
    const [rig, got, step] = [new LocalRig(), sink(), fragile((n) => n === 1, { retry: { attempts: 3 } })];
    await rig.chain(numbers(3), step.bolt, got.bolt);
    await rig.wait();
    expect(step.calls).toEqual([0, 1, 1, 1, 2]);
    expect(got.ns()).toEqual([0, 2]);
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 1 }, error: 'cannot do 1' }]);
  });

  test('comes of skip, for each tuple that is stuck and no other', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    await rig.submit((t) => {
      const inputs = [t.spout('source', numbers(20)).shuffle()];
      const step = t.bolt('step', fragile((n) => n === 4 || n === 5).bolt, { inputs, parallelism: 2 });
      t.bolt('sink', got.bolt, { inputs: [step.shuffle()] });
    });
    await rig.advance(3000);
    expect(await rig.skip('sink')).toBe(0);
    expect(await rig.skip('step')).toBe(2);
    await rig.wait();
    expect(sorted((await rig.deadLetters()).map(({ tuple }) => tuple.n))).toEqual([4, 5]);
    expect(sorted(got.ns())).toEqual(range(20).filter((n) => n !== 4 && n !== 5));
  });

  test('comes of skip while a retry is hanging', async () => {
    const rig = new LocalRig();
    await rig.chain(numbers(2), bolt({ timeout: '5s', execute: ({ n }) => n === 0 && never() }));
    await rig.advance(8000);
    expect(await rig.skip('b1')).toBe(1);
    expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
  });

  test('is replayed to its own bolt and input alone, and then removed', async () => {
    const [rig, got, sibling] = [new LocalRig(), sink(), sink()];
    let mended = false;
    const step = bolt({
      fields: ['n'],
      inputs: {
        other: (_, out) => out.emit({ n: -1 }),
        main: ({ n }, out) => (n === 0 || (mended && n === 1) ? out.emit({ n }) : out.reject(`no ${mended}`)),
      },
    });
    await rig.submit((t) => {
      const source = t.spout('source', numbers(3, { end: false }));
      const inputs = { main: source.byFields('n'), other: t.spout('other', numbers(0)).shuffle() };
      t.bolt('sink', got.bolt, { inputs: [t.bolt('step', step, { inputs, parallelism: 2 }).shuffle()] });
      t.bolt('sibling', sibling.bolt, { inputs: [source.shuffle()] });
    });
    await rig.advance(1000);
    mended = true;
    expect(await rig.drive(rig.client.deadLetters.replay(NAME))).toMatchObject({ replayed: 2, stayed: [] });
    expect(got.ns()).toEqual([0, 1]);
    expect(sibling.ns()).toEqual([0, 1, 2]);
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 2 }, error: 'no true' }]);
  });

  test('stays if its replay is failed downstream', async () => {
    const rig = new LocalRig();
    let calls = 0;
    const step = bolt({
      fields: ['n'],
      execute: (tuple, out) => (calls++ ? out.emit(tuple) : out.reject('no')),
    });
    await rig.chain(numbers(1, { end: false }), step, bolt({ execute: (_, out) => out.fail('down') }));
    await rig.advance(1000);
    const result = await rig.drive(rig.client.deadLetters.replay(NAME));
    expect(result).toMatchObject({ replayed: 0, stayed: [{ reason: 'down' }] });
    expect(await rig.deadLetters()).toHaveLength(1);
  });

  test('that finds the store full holds the input back, and none is dropped', async () => {
    const rig = new LocalRig();
    let calls = 0;
    await rig.chain(
      numbers(500),
      bolt({ prepare: () => fillStore(rig), execute: (_, out) => (calls++, out.reject('no')) }),
    );
    await rig.advance(120_000);
    expect(calls).toBeLessThan(100);
    expect(await rig.positions()).toEqual([0]);
    expect((await rig.status()).stuck).toMatchObject([{ message: expect.stringContaining('is full') }]);
    await rig.drive(rig.client.deadLetters.purge('filler0'));
    await rig.wait();
    expect(sorted((await rig.deadLetters()).map(({ tuple }) => tuple.n))).toEqual(range(500));
  });
});

/** No one topology can fill it, so this takes many. */
async function fillStore({ cluster }: LocalRig) {
  let id = 0;
  for (const [filler, bytes] of [1e6, 1e6, 1e6, 1e5, 1e5, 1e4, 1e4, 1000, 1000, 0, 0, 0].entries()) {
    const letter = { topology: `filler${filler}`, run: 'r', tuple: { bytes: Buffer.alloc(bytes) } };
    const added = () =>
      cluster.deadLetters.add({ ...letter, id: `${id++}` }).then(
        () => true,
        () => false,
      );
    while (await added());
  }
}

test.each([
  ['at-least-once', 'before'],
  ['at-least-once', 'after'],
  ['exactly-once', 'before'],
  ['exactly-once', 'after'],
])('under %s, an emit %s a timeout is not lost to the acks that follow it', async (guarantee, when) => {
  const [rig, out] = [new LocalRig(), sink()];
  let calls = 0;
  async function tick(out, batch) {
    const taken = batch.splice(0);
    const emit = () => taken.forEach(({ n }) => out.emit({ n }));
    if (when === 'before') emit();
    if (taken.length > 0 && calls++ === 0) await rig.sleep(5200);
    if (when === 'after') emit();
    for (const { held } of taken) out.ack(held);
  }
  const batcher = bolt({
    fields: ['n'],
    timeout: '4s',
    tickEvery: '10ms',
    prepare: () => [],
    execute: ({ n }, out, batch) => void batch.push({ n, held: out.hold() }),
    tick,
  });
  await rig.complete(
    (t) => {
      const batches = t.bolt('batch', batcher, { inputs: [t.spout('source', numbers(5)).shuffle()] });
      t.bolt('sink', out.bolt, { inputs: [batches.shuffle()] });
    },
    { guarantee },
  );
  expect(sorted(out.ns())).toEqual(range(5));
});
