import { batchSink, bolt } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, numbers, range } from '../support/local-rig.js';
import { UpdateRig } from '../support/update-rig.js';

const through =
  (sink, options = {}) =>
  (t) =>
    void t.bolt('sink', sink, { inputs: [t.spout('source', numbers(25)).shuffle()], ...options });

describe.each(['at-most-once', 'at-least-once', 'exactly-once'])('under %s', (guarantee) => {
  test('a batch that throws is written again, and only what the last try rejects is a dead letter', async () => {
    const rig = new LocalRig();
    const batches = [];
    let outage = 2;
    const sink = batchSink({
      batchSize: 10,
      prepare: () => batches,
      async write({ tuples, id, reject }, self) {
        if (outage-- > 0) {
          if (!id) await reject(0, 'too soon');
          throw new Error('down');
        }
        const ns = tuples.map(({ n }) => n);
        if (ns.includes(13)) await reject(ns.indexOf(13), 'unlucky');
        self.push({ ns, id });
      },
    });
    await rig.complete(through(sink), { guarantee });
    expect(batches.flatMap(({ ns }) => ns)).toEqual(range(25));
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 13 }, error: 'unlucky' }]);
    if (guarantee === 'exactly-once') expect(batches[0].id).toMatchObject({ task: 'sink/0' });
    else expect(batches).toEqual([10, 10, 5].map((length) => ({ ns: expect.objectContaining({ length }) })));
  });
});

test('it commits when a stateful bolt is added after it', async () => {
  const ids = [];
  const sink = batchSink({ prepare() {}, write: async ({ id }) => ids.push(id) });
  await new LocalRig().complete((t) => {
    through(sink, { tickEvery: '1s' })(t);
    t.bolt('state', bolt({ stateful: true, execute() {} }), { inputs: [t.from('source').shuffle()] });
  });
  expect(ids).toMatchObject([{ task: 'sink/0' }]);
});

test('a write that ends after its timeout takes nothing from its retry', async () => {
  const rig = new LocalRig();
  const written = [];
  let calls = 0;
  const sink = batchSink({
    batchSize: 10,
    prepare() {},
    async write({ tuples }) {
      if (calls++ === 0) return rig.sleep(1700);
      await rig.sleep(600);
      written.push(...tuples.map(({ n }) => n));
    },
  });
  await rig.complete(through(sink, { timeout: '1s' }));
  expect(new Set(written)).toEqual(new Set(range(25)));
});

test('concurrency is refused', async () => {
  const sink = batchSink({ prepare() {}, async write() {} });
  await expect(new LocalRig().submit(through(sink, { concurrency: 2 }))).rejects.toThrow(/must be 1/);
});

/** A sink that fails on any batch with a number that `isBad`, after a spout of 25 that stays quiet. */
function picky(
  isBad,
  { batchSize = 10, ...options } = {},
  onBad = (_reject) => Promise.reject(new Error('poison')),
) {
  const written = [];
  async function write({ tuples, reject }) {
    const ns = tuples.map(({ n }) => n);
    for (const [index, n] of ns.entries()) if (isBad(n)) await onBad(() => reject(index, 'poison'));
    written.push(...ns.filter((n) => !isBad(n)));
  }
  const sink = batchSink({ batchSize, prepare() {}, write });
  const build = (t) =>
    void t.bolt('sink', sink, {
      inputs: [t.spout('source', numbers(25, { end: false })).shuffle()],
      ...options,
    });
  return { written, build };
}

test.each([
  ['is full', {}],
  ['is full, with retry.attempts', { retry: { attempts: 2 } }],
  ['waited for a tick', { batchSize: 100 }],
])('status shows each bad tuple of a batch that %s, and skip gives up on it alone', async (_, options) => {
  const rig = new LocalRig();
  const { written, build } = picky((n) => n === 3 || n === 8, options);
  await rig.submit(build);
  for (const n of [3, 8]) {
    await rig.advance(5000);
    expect((await rig.status()).stuck).toMatchObject([
      { message: 'poison', tuple: `{ n: ${n} }`, waysOut: expect.stringContaining('skip test sink') },
    ]);
    expect(await rig.skip('sink')).toBe(1);
  }
  await rig.advance(3000);
  expect(written).toEqual(range(25).filter((n) => n !== 3 && n !== 8));
  expect(await rig.deadLetters()).toMatchObject([3, 8].map((n) => ({ tuple: { n }, error: 'poison' })));
});

test('a long outage costs no tuple, and one write for each retry', async () => {
  const rig = new LocalRig();
  const failed = [];
  const { written, build } = picky(
    () => rig.now() < 20_000,
    {},
    () => (failed.push(rig.now()), Promise.reject(new Error('down'))),
  );
  await rig.submit(build);
  await rig.until(() => written.length === 25);
  expect([written, await rig.deadLetters()]).toEqual([range(25), []]);
  const late = failed.filter((at) => at > 10_000);
  expect(new Set(late).size).toBe(late.length);
});

test('skip says how to get past a committed batch, which must stay whole, and that way works', async () => {
  const rig = new UpdateRig();
  const options = { guarantee: 'exactly-once' };
  await rig.submit(picky((n) => n === 3).build, options);
  await rig.advance(5000);
  await expect(rig.skip('sink')).rejects.toThrow(/poison.*natstorm update test FILE.*batch\.reject/);

  const { written, build } = picky(
    (n) => n === 3,
    {},
    (reject) => reject(),
  );
  await rig.update(build, options);
  await rig.until(() => written.length === 24);
  expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 3 } }]);
});
