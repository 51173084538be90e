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

test.each([
  ['is full', 10, {}],
  ['is full, with retry.attempts', 10, { retry: { attempts: 2 } }],
  ['waited for a tick', 100, {}],
])('a poison batch that %s costs no tuple, and status names a way out', async (_, batchSize, options) => {
  const rig = new UpdateRig();
  const written = new Set();
  const writing = (onPoison) => {
    async function write({ tuples, reject }) {
      const ns = tuples.map(({ n }) => n);
      if (ns.includes(3)) await onPoison(() => reject(ns.indexOf(3), 'poison'));
      for (const n of ns) if (n !== 3) written.add(n);
    }
    const sink = batchSink({ batchSize, prepare() {}, write });
    return (t) =>
      void t.bolt('sink', sink, {
        inputs: [t.spout('source', numbers(25, { end: false })).shuffle()],
        ...options,
      });
  };
  await rig.submit(writing(() => Promise.reject(new Error('poison'))));
  await rig.advance(5000);
  expect(await rig.skip('sink')).toBe(0);
  expect(await rig.deadLetters()).toEqual([]);
  const [{ tuple, waysOut }] = (await rig.status()).stuck;
  expect(tuple).toBeUndefined();
  expect(waysOut).toContain('natstorm update');
  expect(waysOut).not.toContain('skip');

  await rig.update(writing((reject) => reject()));
  await rig.until(() => written.size === 24);
  await rig.advance(1000);
  expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 3 } }]);
});
