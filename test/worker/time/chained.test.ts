import { bolt, iterableSpout, windowedBolt } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, range, sink } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

/** The simulated clock starts some hours after this. */
const TEN = Date.UTC(2029, 11, 31, 10);

const counter = (length) =>
  windowedBolt({
    window: { length },
    time: { field: 'at' },
    fields: ['at', 'n'],
    execute: ({ start, tuples }, out) => out.emit({ at: start, n: tuples.length }),
  });

describe('after an idle spell, a tuple that is in time for the first window is not late in the next bolt', () => {
  /** The source gives one tuple, is idle for `afterMs`, and gives another dated `at`. */
  async function chained(afterMs: number, at: number) {
    const [rig, got] = [new LocalRig(), sink()];
    const steps = [
      [0, { at: TEN }],
      [afterMs, { at }],
    ];
    await rig.submit((t) => {
      const time = { field: 'at', idleAfter: '1s' };
      const rows = t.spout('rows', timedSpout(['at'], [steps], 'silent'), { time });
      const first = t.bolt('first', counter('20s'), { inputs: [rows.global()] });
      const second = t.bolt('second', counter('5s'), { inputs: [first.global()] });
      t.bolt('sink', got.bolt, { inputs: [second.shuffle()] });
    });
    return { rig, got };
  }

  test('while the topology runs', async () => {
    const { rig, got } = await chained(35_000, TEN + 35_000);
    await rig.advance(60_000);
    expect(await rig.deadLetters()).toEqual([]);
    expect(got.tuples.map(({ at }) => at - TEN)).toEqual([0, 20_000]);
  });

  test('through a pause', async () => {
    const { rig, got } = await chained(60_000, TEN + 25_000);
    await rig.until(() => got.tuples.length > 0);
    await rig.deactivate();
    await rig.advance(60_000);
    await rig.activate();
    await rig.advance(30_000);
    expect(await rig.deadLetters()).toEqual([]);
    expect(got.tuples.map(({ at }) => at - TEN)).toEqual([0, 20_000]);
  });
});

test.each([
  ['the bolt alone', undefined],
  ['the spout too', { field: 'at' }],
])("with time on %s, what a bolt emits in `finish` counts in a file's windows", async (_, time) => {
  const [rig, got] = [new LocalRig(), sink()];
  const inTens = bolt({
    fields: ['at'],
    stateful: true,
    prepare: (task) => task.state('batch'),
    execute({ at }, out, batch) {
      if (batch.set(at, true).size < 10) return;
      for (const at of batch.keys()) out.emit({ at });
      batch.clear();
    },
    finish: (out, batch) => batch.forEach((_, at) => out.emit({ at })),
  });
  const newestFirst = range(25).map((n) => ({ at: TEN + (24 - n) * 1000 }));
  await rig.complete((t) => {
    const rows = t.spout(
      'rows',
      iterableSpout({ fields: ['at'], rewindable: false, open: () => newestFirst }),
      { time },
    );
    const batches = t.bolt('batches', inTens, { inputs: [rows.global()] });
    const count = t.bolt('count', counter('5s'), { inputs: [batches.global()] });
    t.bolt('sink', got.bolt, { inputs: [count.shuffle()] });
  });
  expect([got.ns(), await rig.deadLetters()]).toEqual([[5, 5, 5, 5, 5], []]);
});

test("a bolt that goes by another field than its spout's has nothing late", async () => {
  const [rig, got] = [new LocalRig(), sink()];
  const steps = range(20).map((n) => [2000, { at: TEN + n * 600_000, sent: TEN + n * 600_000 + 7_200_000 }]);
  await rig.submit((t) => {
    const rows = t.spout('rows', timedSpout(['at', 'sent'], [steps], 'silent'), { time: { field: 'sent' } });
    const count = t.bolt('count', counter('1h'), { inputs: [rows.global()] });
    t.bolt('sink', got.bolt, { inputs: [count.shuffle()] });
  });
  await rig.advance(50_000);
  expect([got.ns(), await rig.deadLetters()]).toEqual([[6, 6, 6], []]);
});

test('in a backlog, the lag that a late tuple names covers it, although the watermark trails', async () => {
  const rig = new LocalRig();
  const steps = [
    [0, { at: TEN + 10_000 }],
    [2000, { at: TEN + 90_000 }],
    [0, { at: TEN }],
  ];
  await rig.submit((t) => {
    const rows = t.spout('rows', timedSpout(['at'], [steps], 'silent'));
    t.bolt('count', counter('5s'), { inputs: [rows.global()] });
  });
  await rig.advance(10_000);
  expect(await rig.deadLetters()).toMatchObject([{ error: expect.stringContaining('time.lag to 90000 ms') }]);
});
