// Ordinary input, on which a careless rule of time gives short or empty totals.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bolt, spout, topology, windowedBolt } from 'natstorm';
import { jsonLines } from 'natstorm/files';
import { testTopology } from 'natstorm/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

const HOUR = 3_600_000;
const TEN = Date.UTC(2026, 2, 4, 10);

/** Stamps each count with its window's start. */
const counting = (window, time = {}) =>
  windowedBolt({
    window,
    time: { field: 'at', ...time },
    fields: ['at', 'count'],
    aggregate: { initial: () => 0, add: (sum, { count = 1 }) => sum + count, merge: (a, b) => a + b },
    execute: ({ start, value }, out) => out.emit({ at: start, count: value }),
  });

/** Each step is `[afterMs, at]`. */
const scripted = (steps, then) => timedSpout(['at'], [steps.map(([ms, at]) => [ms, { at }])], then);

function running(source, windows, options = {}) {
  const whole = topology('time', (t) => {
    t.bolt('windows', windows, { inputs: [t.spout('source', source).global()] });
  });
  return testTopology(whole, options);
}

async function outcomeOf(run) {
  await run.end();
  const counts = run.output('windows').map(({ at, count }) => [at, count]);
  const late = (await run.deadLetters()).map(({ tuple }) => tuple.at);
  return { counts, total: counts.reduce((sum, [, count]) => sum + count, 0), late };
}

test('three files over the same day, each in order, are counted whole', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-days-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const lines = range(1000).map((n) => `{"at":${TEN + n * 40_000}}\n`);
  for (const name of ['a', 'b', 'c']) writeFileSync(join(folder, `${name}.jsonl`), lines.join(''));
  const whole = topology('time', (t) => {
    const source = t.spout('source', jsonLines('*.jsonl', { fields: ['at'] }), { rate: '500/s' });
    t.bolt('windows', counting({ length: '1h' }), { inputs: [source.global()] });
  });
  expect(await outcomeOf(await testTopology(whole, { folder }))).toMatchObject({ total: 3000, late: [] });
});

test('a tuple that is behind the watermark counts in a window that is still open', async () => {
  const source = scripted([
    [0, TEN + 5000],
    [2000, TEN + 4990],
  ]);
  expect(await outcomeOf(await running(source, counting({ length: '1h' })))).toMatchObject({
    total: 2,
    late: [],
  });
});

test('a row dated a year ahead keeps its own window, and spoils no other', async () => {
  const now = TEN;
  const steps = [[0, now + 365 * 24 * HOUR], ...range(40).map((n) => [2000 + n * 500, now + n * 500])];
  const run = await running(scripted(steps), counting({ length: '1s' }), { now, capEventTime: true });
  expect(await outcomeOf(run)).toMatchObject({ total: 41, late: [] });
});

test('a producer that pauses for 17 s loses nothing', async () => {
  let began;
  const source = spout({
    fields: ['at'],
    open: (task) => ({ task, next: task.position ?? 0 }),
    nextTuple(out, self) {
      began ??= self.task.now();
      if (self.next === 200) out.end();
      else if (self.next === 100 && self.task.now() < began + 17_000) out.caughtUp();
      else out.emit({ at: TEN + self.next++ * 100 });
    },
    position: (self) => self.next,
  });
  expect(await outcomeOf(await running(source, counting({ length: '1s' })))).toMatchObject({
    total: 200,
    late: [],
  });
});

test('one task that reads four ordered partitions of a backlog, one after another, makes nothing late', async () => {
  const source = spout({
    fields: ['at'],
    splits: () => ['0', '1', '2', '3'],
    open: (task) => ({ next: task.position ?? 0 }),
    nextTuple(out, self) {
      if (self.next === 1200) return out.end();
      out.emit({ at: TEN + (self.next % 300) * 100 }, { split: String(Math.floor(self.next++ / 300)) });
    },
    position: (self) => self.next,
  });
  const whole = topology('time', (t) => {
    const inputs = [t.spout('source', source, { rate: '100/s' }).global()];
    t.bolt('windows', counting({ length: '1s' }, { lag: 0 }), { inputs });
  });
  const run = await testTopology(whole);
  await run.until(() => run.output('windows').length > 0);
  expect(run.output('source').length).toBeLessThan(1200);
  expect(await outcomeOf(run)).toMatchObject({ total: 1200, late: [] });
});

describe('two busy sources, of which a bolt filters one out', () => {
  const build = (options) => (t) => {
    const busy = () =>
      scripted(
        range(300).map((n) => [n * 100, TEN + n * 100]),
        'silent',
      );
    const [kept, dropped] = ['kept', 'dropped'].map((name) => t.spout(name, busy(), options));
    const filter = t.bolt('filter', bolt({ fields: ['at'], execute() {} }), { inputs: [dropped.shuffle()] });
    t.bolt('windows', counting({ length: '1s' }), { inputs: [kept.global(), filter.global()] });
  };

  test('windows fire if the spouts have time', async () => {
    const run = await testTopology(topology('time', build({ time: { field: 'at' } })));
    await run.advance('5s');
    expect(run.output('windows').slice(0, 2)).toEqual([
      { at: TEN, count: 10 },
      { at: TEN + 1000, count: 10 },
    ]);
  });
});

test('epoch seconds stop the run with a message that names the unit, and are read with it', async () => {
  const seconds = () => scripted([[0, TEN / 1000]]);
  await expect(running(seconds(), counting({ length: '1h' })).then(outcomeOf)).rejects.toThrow(
    "time.unit to 's'",
  );
  const run = await running(seconds(), counting({ length: '1h' }, { unit: 's' }));
  expect((await outcomeOf(run)).counts).toEqual([[TEN, 1]]);
});

test('the usual spellings of a time are read', async () => {
  const spellings = ['2026-03-04 10:00:05,123', '2026-03-04 11:00:05 +0100', '20260304T100005Z'];
  const run = await running(scripted(spellings.map((at) => [0, at])), counting({ length: '1s' }));
  expect(await outcomeOf(run)).toMatchObject({ counts: [[TEN + 5000, 3]], late: [] });
});

test('three chained windows fire within milliseconds of the tuple that closes them', async () => {
  const whole = topology('time', (t) => {
    let last = t.spout(
      'source',
      scripted(
        [
          [0, 100],
          [2500, 1000],
        ],
        'silent',
      ),
    );
    for (const name of ['first', 'second', 'third'])
      last = t.bolt(name, counting({ length: '1s' }, name === 'first' ? { lag: 0 } : {}), {
        inputs: [last.global()],
      });
  });
  const run = await testTopology(whole, { workers: 2, checkpointEvery: '1m' });
  await run.until(() => run.output('source').length === 2);
  await run.advance(50);
  expect(run.output('third')).toEqual([{ at: 0, count: 1 }]);
});

test.each([[{ length: '5s' }], [{ length: '6s', slide: '2s' }], [{ gap: '5s' }]])(
  'tuples that wait in a window %o by the clock are not late for a window after it',
  async (window) => {
    const waiting = windowedBolt({
      window,
      key: 'key',
      fields: ['at'],
      execute: ({ tuples }, out) => tuples.forEach(({ at }) => out.emit({ at })),
    });
    const whole = topology('time', (t) => {
      const script = range(60).map((n) => [n * 200, { key: n % 7, at: n * 200 }]);
      const source = t.spout('source', timedSpout(['key', 'at'], [script], 'silent'), {
        time: { field: 'at', lag: 0 },
      });
      const inputs = [t.bolt('waiting', waiting, { inputs: [source.global()] }).global()];
      t.bolt('windows', counting({ length: '1s' }), { inputs });
    });
    const run = await testTopology(whole);
    await run.advance('25s');
    expect(await run.deadLetters()).toEqual([]);
    expect(run.output('windows').map(({ count }) => count)).toEqual(
      range(11).map(() => (window.slide ? 15 : 5)),
    );
  },
);

describe('with a lag of 0 and a pause after each tuple', () => {
  test.each([
    [
      'a tuple whose window has been given is late',
      { length: 10 },
      [1, 12, 2],
      [
        [0, 1],
        [10, 1],
      ],
      [2],
    ],
    [
      'a late tuple still counts in its sliding windows that are open',
      { length: 20, slide: 10 },
      [1, 12, 2, -5],
      [
        [-10, 1],
        [0, 3],
        [10, 1],
      ],
      [2, -5],
    ],
    [
      'a late tuple can open a pane',
      { length: 30, slide: 10 },
      [22, 2],
      [
        [0, 2],
        [10, 1],
        [20, 1],
      ],
      [2],
    ],
    ['a tuple within an open session counts', { gap: 10 }, [0, 8, 16, 24, 3], [[0, 5]], []],
    ['a tuple just before an open session counts', { gap: 10 }, [10, 18, 26, 5], [[5, 4]], []],
    [
      'a tuple of a session that has been given is late',
      { gap: 10 },
      [0, 12, 5, 11],
      [
        [0, 1],
        [11, 2],
      ],
      [5],
    ],
    ['a tuple whose session would be over is late', { gap: 10 }, [50, 20], [[50, 1]], [20]],
  ])('%s', async (_, window, times, counts, late) => {
    const run = await running(scripted(times.map((at, n) => [n * 500, at])), counting(window, { lag: 0 }));
    expect(await outcomeOf(run)).toMatchObject({ counts, late });
  });

  test('a key is remembered after its session, so that a late tuple starts no second one over it', async () => {
    const sessions = windowedBolt({
      window: { gap: 10 },
      key: 'key',
      time: { field: 'at', lag: 0 },
      fields: ['at', 'count'],
      execute: ({ start, tuples }, out) => out.emit({ at: start, count: tuples.length }),
    });
    const script = [
      ['a', 0],
      ['b', 12],
      ['a', 5],
      ['c', 6],
    ].map(([key, at], n) => [n * 500, { key, at }]);
    const run = await running(timedSpout(['key', 'at'], [script]), sessions);
    expect(await outcomeOf(run)).toMatchObject({
      counts: [
        [0, 1],
        [6, 1],
        [12, 1],
      ],
      late: [5],
    });
  });
});
