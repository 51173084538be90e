import { bolt, spout, windowedBolt } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, NAME, range, sink } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

/** The simulated clock starts some hours after this. */
const TEN = Date.UTC(2029, 11, 31, 10);
const HOUR = 3_600_000;
const YEAR = 365 * 24 * HOUR;

const counter = (length, time = {}) =>
  windowedBolt({
    window: { length },
    time: { field: 'at', ...time },
    fields: ['start', 'n'],
    execute: ({ start, tuples }, out) => out.emit({ start, n: tuples.length }),
  });
/** Emits each `[afterMs, at]`. */
const script = (steps, then) => timedSpout(['at'], [steps.map(([ms, at]) => [ms, { at }])], then);
const idling = (source) => ({
  ...source,
  nextTuple: (out, self) => (out.idle(500), source.nextTuple(out, self)),
});
/** Emits without end, each tuple `stepMs` later than the last. */
const ticking = (stepMs: number) =>
  spout({
    fields: ['at'],
    open: (task) => ({ n: task.position ?? 0 }),
    nextTuple: (out, self) => out.emit({ at: TEN + stepMs * self.n++ }),
    position: ({ n }) => n,
  });

/** `sources` adds what the windows read. */
async function counting(windows, sources, rig = new LocalRig()) {
  const got = sink();
  await rig.submit((t) => {
    const inputs = [sources(t)].flat().map((source) => source.global());
    t.bolt('sink', got.bolt, { inputs: [t.bolt('count', windows, { inputs }).shuffle()] });
  });
  async function told() {
    const { findings } = await rig.drive(rig.client.metrics(NAME));
    return findings.map(({ message, advice }) => `${message}; ${advice}`);
  }
  return { rig, got, told };
}

describe.each([
  ['the bolt alone', undefined],
  ['the spout too', { field: 'at' }],
])('with time on %s,', (_, time) => {
  const from = (source, options?) => (t) => t.spout('rows', source, { time, ...options });

  test('a straggler is counted in its window that is still open', async () => {
    const steps = [
      [0, TEN + 5000],
      [2000, TEN + 4990],
    ];
    const { rig, got } = await counting(counter('1h'), from(script(steps, 'end')));
    await rig.wait();
    expect([got.ns(), await rig.deadLetters()]).toEqual([[2], []]);
  });

  test('a row a year ahead makes no other late, keeps its own window, and is reported', async () => {
    const sound = range(40).map((n) => [3000 + n * 100, TEN + n * 1000]);
    const steps = [[0, TEN + YEAR], ...sound, [8000, TEN + HOUR], [20_000, TEN + HOUR]];
    const { rig, got, told } = await counting(counter('1h'), from(script(steps, 'end')));
    await rig.until(() => got.tuples.length > 0);
    expect(got.ns()).toEqual([40]);
    expect(await told()).toEqual([expect.stringMatching(/has had 1 tuple dated too far ahead/)]);
    await rig.wait();
    expect(got.tuples.at(-1)).toEqual({ start: TEN + YEAR, n: 1 });
    expect(await rig.deadLetters()).toEqual([]);
  });

  test("a producer's pause makes nothing late, though the broker shows the spout to be caught up", async () => {
    const steps = range(200).map((n) => [n < 100 ? 0 : 17_000, TEN + n * 100]);
    const rows = script(steps, 'end');
    const source = { ...rows, nextTuple: (out, self) => (out.caughtUp(), rows.nextTuple(out, self)) };
    const { rig, got, told } = await counting(counter('1s'), from(source));
    await rig.advance(12_000);
    expect(await told()).toEqual([
      expect.stringMatching(/10:00:10.000Z: it has waited \d+ s for rows, which has read all .*idleAfter/),
    ]);
    await rig.wait();
    expect([got.ns(), await rig.deadLetters()]).toEqual([Array(20).fill(10), []]);
  });

  test('one task that reads four ordered partitions of a backlog has none late, through a crash', async () => {
    // Each partition gives 300 tuples in its turn, so they are up to 30 s apart.
    const partitions = spout({
      fields: ['at'],
      open: (task) => ({ n: task.position ?? 0 }),
      splits: () => ['0', '1', '2', '3'],
      nextTuple(out, self) {
        if (self.n === 4800) return out.end();
        const [turn, within] = [Math.floor(self.n / 300), self.n++ % 300];
        out.emit({ at: TEN + (Math.floor(turn / 4) * 300 + within) * 100 }, { split: `${turn % 4}` });
      },
      position: ({ n }) => n,
    });
    const { rig, got } = await counting(counter('10s', { lag: 0 }), from(partitions, { rate: '1000/s' }));
    await rig.until(() => got.tuples.length >= 4);
    expect(got.tuples.length).toBeLessThan(12);
    await rig.crash('rows');
    await rig.wait();
    // This sink sees a window again after the rollback.
    const results = new Set(got.tuples.map(({ start, n }) => `${start - TEN}: ${n}`));
    expect([...results]).toEqual(range(12).map((n) => `${n * 10_000}: 400`));
    expect(await rig.deadLetters()).toEqual([]);
  });

  test('time goes only as far as it had when the spout last looked for new splits', async () => {
    const rig = new LocalRig();
    const unread: [split: string, second: number][] = [];
    let lookedAt = -Infinity;
    const growing = spout({
      fields: ['at'],
      splits: () => ['old'],
      splitsAgeMs: () => rig.clock.monotonic() - lookedAt,
      nextTuple(out) {
        for (const [split, second] of unread.splice(0)) out.emit({ at: TEN + second * 1000 }, { split });
      },
      position: () => 0,
    });
    const { got } = await counting(counter('10s', { lag: 0 }), from(growing), rig);
    async function bring(split: string, first: number, count: number) {
      for (const n of range(count)) unread.push([split, first + n]);
      await rig.advance(3000);
    }
    async function look() {
      lookedAt = rig.clock.monotonic();
      await rig.advance(200);
    }
    await bring('old', 0, 15);
    await look();
    expect(got.ns()).toEqual([10]);
    await bring('old', 15, 25);
    await bring('new', 15, 25);
    expect(got.ns()).toEqual([10]);
    await look();
    expect([got.ns(), await rig.deadLetters()]).toEqual([[10, 15, 20], []]);
  });

  test('epoch seconds stop a new run with a message that names the unit, and count with it', async () => {
    const seconds = () =>
      script(
        range(3).map((n) => [0, (TEN + n * HOUR) / 1000]),
        'end',
      );
    const refused = await counting(counter('1h'), from(seconds()))
      .then(({ rig }) => rig.wait())
      .catch(String);
    expect(refused).toMatch(/set time.unit to 's'/);
    const source = from(seconds(), time && { time: { ...time, unit: 's' } });
    const { rig, got } = await counting(counter('1h', { unit: 's' }), source);
    await rig.wait();
    expect(got.tuples).toEqual(range(3).map((n) => ({ start: TEN + n * HOUR, n: 1 })));
  });

  test('a first row with no time does not hide that the others are in seconds', async () => {
    const steps = [null, TEN / 1000].map((at) => [0, at]);
    const waiting = counting(counter('1h'), from(script(steps, 'end'))).then(({ rig }) => rig.wait());
    await expect(waiting).rejects.toThrow(/set time.unit to 's'/);
  });

  test('a straggler does not start idle time over', async () => {
    const steps = [
      [0, TEN + 100],
      [7000, TEN + 50],
    ];
    const { rig, got } = await counting(counter('8s', { lag: 0 }), from(idling(script(steps, 'silent'))));
    await rig.advance(11_000);
    expect(got.ns()).toEqual([2]);
  });

  test('late tuples are counted as they come, and the lag that is named covers them', async () => {
    // A live stream in which two tuples come 3.5 s after their time.
    const steps = range(100).map((n) => [n * 100, TEN + n * 100 - (n === 50 || n === 70 ? 3500 : 0)]);
    const first = await counting(counter('1s'), from(script(steps, 'silent')));
    await first.rig.advance(5500);
    expect(await first.told()).toEqual([expect.stringMatching(/^count has had 1 late tuple;/)]);
    await first.rig.advance(4000);
    const [, lag] = /2 late tuples; .* lag of '(\w+)'/.exec((await first.told())[0]);
    expect(lag).toBe('4s');
    const { rig } = await counting(counter('1s', { lag }), from(script(steps, 'end')));
    await rig.wait();
    expect(await rig.deadLetters()).toEqual([]);
  });

  test('a source that is far ahead in a backlog is held back, so open windows stay bounded', async () => {
    let [emitted, mostAhead] = [0, 0];
    const source = ticking(1);
    const fast = { ...source, nextTuple: (out, self) => (emitted++, source.nextTuple(out, self)) };
    const windows = windowedBolt({
      window: { length: '10s' },
      time: { field: 'at', lag: 0 },
      fields: ['n'],
      aggregate: { initial: () => 0, add: (n) => n + 1 },
      execute: ({ value }, out) => out.emit({ n: value }),
    });
    const { rig, got, told } = await counting(windows, (t) => [
      t.spout('fast', fast, { time, rate: '500000/s' }),
      t.spout('slow', ticking(1000), { time, rate: '20/s' }),
    ]);
    await rig.until(() => {
      mostAhead = Math.max(mostAhead, emitted - got.tuples.length * 10_000);
      return got.tuples.length >= 6;
    });
    // Left alone, it would be 1.4 million ahead by now.
    expect(mostAhead).toBeLessThan(350_000);
    expect(await told()).toContainEqual(expect.stringMatching(/^fast is held back/));
    expect(emitted).toBeGreaterThan(300_000);
    expect(got.ns().slice(0, 6)).toEqual(Array(6).fill(10_010));
  });

  test('a stored watermark that is ahead of the clock is put right at a restore', async () => {
    // With no cap, one odd row takes the watermark with it, as it did in 0.1.0.
    const workerOptions = { capsTime: false };
    const sound = range(40).map((n) => [20_000, TEN + HOUR + n * 1000]);
    const steps = [[0, TEN + YEAR], [3000, TEN], ...sound, [20_000, TEN + 2 * HOUR]];
    const source = from(script(steps, 'silent'));
    const { rig, got } = await counting(counter('1h'), source, new LocalRig(workerOptions));
    await rig.advance(6000);
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { at: TEN } }]);
    workerOptions.capsTime = true;
    rig.crashAll();
    await rig.until(() => got.tuples.length > 0);
    expect(got.tuples).toEqual([{ start: TEN + HOUR, n: 40 }]);
    expect(await rig.deadLetters()).toHaveLength(1);
  });
});

describe('of two busy sources, a bolt filters one out:', () => {
  const dropAll = bolt({ fields: ['at'], execute() {} });
  const sources = (time) => (t) => {
    const [kept, dropped] = ['kept', 'dropped'].map((name) =>
      t.spout(name, ticking(100), { time, rate: '10/s' }),
    );
    return [kept, t.bolt('filter', dropAll, { inputs: [dropped.shuffle()] })];
  };

  test('with time on the spouts, windows fire', async () => {
    const { rig, got, told } = await counting(counter('1s'), sources({ field: 'at' }));
    await rig.advance(8000);
    expect(got.ns().slice(0, 5)).toEqual(Array(5).fill(10));
    expect(await told()).toEqual([]);
  });

  test('without, the source and that remedy are named, but not while the topology is inactive', async () => {
    const { rig, got, told } = await counting(counter('1s'), sources(undefined));
    await rig.advance(8000);
    expect(got.tuples).toEqual([]);
    expect(await told()).toEqual([
      expect.stringMatching(/waited 8 s for dropped, which emits tuples, but none .* give the spouts "time"/),
    ]);
    await rig.deactivate();
    expect(await told()).toEqual([]);
  });
});
