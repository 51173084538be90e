import { bolt, iterableSpout, topology, windowedBolt } from 'natstorm';
import { testBolt, testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { never, range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

const time = { field: 'at' };
const counter = (length) =>
  windowedBolt({
    window: { length },
    time,
    fields: ['at', 'count'],
    execute: ({ start, tuples }, out) => out.emit({ at: start, count: tuples.length }),
  });
const script = (...times) => [times.map((at) => [0, { at }])];
const starts = (run, name = 'windows') => run.output(name).map(({ at }) => at);

function counting(spouts, more = (_t, _windows) => {}) {
  return testTopology(
    topology('time', (t) => {
      const inputs = spouts.map((spout, index) => t.spout(`s${index}`, spout).shuffle());
      more(t, t.bolt('windows', counter('10s'), { inputs }));
    }),
  );
}

const quietIterable = (options) =>
  iterableSpout({
    fields: ['at'],
    rewindable: false,
    open: () => ({ [Symbol.asyncIterator]: () => ({ next: never }) }),
    ...options,
  });

test.each([
  ['says that it is idle', () => timedSpout(['at'], [[]], 'idle'), [0]],
  ['has ended', () => timedSpout(['at'], [[]], 'end'), [0]],
  ['has waited for its idleAfter', () => quietIterable({ idleAfter: '2s' }), [0]],
  ['has yet to wait for its idleAfter', () => quietIterable({ idleAfter: '1m' }), []],
  ['is only silent', () => quietIterable({}), []],
])('only an idle or ended source lets event time go on: one that %s', async (_, other, expected) => {
  const run = await counting([timedSpout(['at'], script(1000, 15_000), 'silent'), other()]);
  await run.advance('15s');
  expect(starts(run)).toEqual(expected);
});

test('a lagging source holds windows back until it has caught up, and loses nothing', async () => {
  const lagging = [
    [
      [0, { at: 0 }],
      [20_000, { at: 9000 }],
      [20_000, { at: 10_000 }],
    ],
  ];
  const run = await counting([
    timedSpout(['at'], script(1000, 50_000), 'idle'),
    timedSpout(['at'], lagging, 'silent'),
  ]);
  await run.advance('19s');
  expect(run.output('windows')).toEqual([]);
  await run.advance('4s');
  expect(run.output('windows')).toEqual([{ at: 0, count: 3 }]);
});

test("a quiet stream's last window fires when its time has passed by the clock, and so does a window of it", async () => {
  const run = await counting([timedSpout(['at'], script(1000), 'idle')], (t, windows) =>
    t.bolt('outer', counter('20s'), { inputs: [windows.shuffle()] }),
  );
  await run.advance('8s');
  expect(starts(run)).toEqual([]);
  await run.restart();
  await run.advance('5s');
  expect([starts(run), starts(run, 'outer')]).toEqual([[0], []]);
  await run.advance('25s');
  expect(starts(run, 'outer')).toEqual([0]);
});

const withLateTuple = () =>
  timedSpout(
    ['at'],
    [
      [
        [0, { at: 15_000 }],
        [3000, { at: 9999 }],
        [3000, { at: 15_000 }],
      ],
    ],
  );

test('a tuple behind the watermark goes to the late stream if that is read', async () => {
  const run = await counting([withLateTuple()], (t, windows) =>
    t.bolt('late', bolt({ execute() {} }), { inputs: [windows.stream('late').shuffle()] }),
  );
  await run.end();
  expect(run.output('windows', 'late')).toEqual([{ tuple: { at: 9999 } }]);
  expect(run.output('windows')).toEqual([{ at: 10_000, count: 2 }]);
  expect(await run.deadLetters()).toEqual([]);
});

test('a late tuple that nothing reads is a dead letter', async () => {
  const run = await counting([withLateTuple()]);
  await run.end();
  expect(await run.deadLetters()).toMatchObject([
    {
      component: 'windows',
      tuple: { at: 9999 },
      error: expect.stringContaining('5001 ms behind the watermark'),
    },
  ]);
});

test('a time is a number, a Date or an ISO string, and anything else is a dead letter', async () => {
  const run = await testBolt(counter('10s'));
  const bad = ['noon', null, NaN, { ms: 1 }];
  await run.send([1, new Date(2), '1970-01-01T00:00:03Z', ...bad].map((at) => ({ at })));
  await run.end();
  expect(run.output()).toEqual([{ at: 0, count: 3 }]);
  expect(await run.deadLetters()).toMatchObject(
    bad.map((at) => ({ tuple: { at }, error: expect.stringContaining('the field "at"') })),
  );
});

test.each([
  ['the clock', {}],
  ['event time', { time }],
])('timers on %s fire in order, can be moved or deleted, and outlast a restart', async (_, settings) => {
  const run = await testBolt(
    bolt({
      ...settings,
      fields: ['key', 'at'],
      prepare: (task) => task.timers,
      execute: ({ key, after }, _out, timers) =>
        after ? timers.set(key, timers.now() + after) : timers.delete(key),
      onTimer: (timer, out) => out.emit(timer),
    }),
  );
  const from = 'time' in settings ? 0 : run.now();
  const orders = [
    ['moved', 5000],
    ['deleted', 6000],
    ['kept', 10_000],
    ['far', 1e9],
    ['moved', 15_000],
    ['deleted', 0],
  ];
  await run.send(orders.map(([key, after]) => ({ key, after, at: 0 })));
  await run.advance('8s');
  await run.restart();
  expect(run.output()).toEqual([]);
  await run.advance('12s');
  expect(run.output()).toEqual([
    { key: 'kept', at: from + 10_000 },
    { key: 'moved', at: from + 15_000 },
  ]);
  await run.end();
  expect(run.output().slice(2)).toEqual([{ key: 'far', at: from + 1e9 }]);
});

test.each([
  ['to their whole batch', (batch) => ({ anchors: batch.map(({ held }) => held) })],
  ['to nothing', () => undefined],
])('tuples that a batching bolt anchors %s are not late for lagging another task', async (_, options) => {
  function send(out, batch) {
    for (const { tuple } of batch) out.emit(tuple, options(batch));
    for (const { held } of batch.splice(0)) out.ack(held);
  }
  const batcher = bolt({
    fields: ['at'],
    tickEvery: '200ms',
    prepare: () => [],
    execute: (tuple, out, batch) => void batch.push({ tuple, held: out.hold() }),
    tick: send,
    flush: send,
  });
  // Each task brings 100 s of event time in 5 s, and one is far ahead of the other.
  const scripts = [0, 500_000].map((from, task) =>
    range(100).map((n) => [n * 50 + task * 10, { at: from + n * 1000 }]),
  );
  const run = await testTopology(
    topology('time', (t) => {
      const source = t.spout('source', timedSpout(['at'], scripts, 'idle'), { parallelism: 2 });
      const batches = t.bolt('batch', batcher, { inputs: [source.shuffle()] });
      t.bolt('windows', counter('10s'), { inputs: [batches.shuffle()] });
    }),
  );
  await run.advance('4500ms');
  expect(starts(run)).toContain(0);
  await run.advance('10s');
  expect(run.output('windows').map(({ count }) => count)).toEqual(range(20).map(() => 10));
});

test('reading the size of a state takes nothing from the timers that are due', async () => {
  const run = await testBolt(
    bolt({
      time,
      fields: ['size', 'value'],
      prepare: (task) => ({ timers: task.timers, seen: task.state('seen', { ttl: '10s' }) }),
      execute({ key, at }, _out, { timers, seen }) {
        if (!key) return;
        seen.set(key, at);
        timers.set(key, at + 9000);
      },
      onTimer: ({ key }, out, { seen }) => out.emit({ size: seen.size, value: seen.get(key) }),
    }),
  );
  await run.send([
    { key: 'a', at: 0 },
    { key: 'b', at: 5000 },
    { key: '', at: 60_000 },
  ]);
  await run.advance('3s');
  expect(run.output()).toEqual([
    { size: 2, value: 0 },
    { size: 1, value: 5000 },
  ]);
});

/** `outer` counts a spout's tuples, and what `inner` makes of another's. */
function behind(inner, innerScript, directScript) {
  return testTopology(
    topology('time', (t) => {
      const feed = t.spout('feed', timedSpout(['at'], [innerScript], 'idle'));
      const direct = t.spout('direct', timedSpout(['at'], [directScript], 'idle'));
      const first = t.bolt('inner', inner, { inputs: [feed.shuffle()] });
      t.bolt('outer', counter('1s'), { inputs: [first.shuffle(), direct.shuffle()] });
    }),
  );
}

test.each([
  ['has had no input', []],
  ['finds nothing to say', [[0, { at: 500 }]]],
])('a timed bolt that %s does not stall the next', async (_, feed) => {
  const mute = windowedBolt({ window: { length: '5s' }, time, fields: ['at'], execute() {} });
  const run = await behind(mute, feed, [[0, { at: 1000 }]]);
  await run.advance('4s');
  await run.restart();
  await run.advance('10s');
  expect(run.output('outer')).toEqual([{ at: 1000, count: 1 }]);
});

const sessions = windowedBolt({
  window: { gap: '3s' },
  time,
  fields: ['at'],
  execute: ({ start }, out) => out.emit({ at: start }),
});
const reminder = bolt({
  time,
  fields: ['at'],
  prepare: (task) => task.timers,
  execute: ({ at }, _out, timers) => timers.set(at, at + 15_000),
  onTimer: ({ key }, out) => out.emit({ at: key }),
});
const steady = range(10).map((n) => [n * 1000, { at: 1000 + n * 1000 }]);

test.each([
  ["a window's start", counter('20s'), steady, [0]],
  ["a window's start, from a source that was idle", counter('20s'), [[8000, { at: 9000 }]], [0]],
  ["a long session's start", sessions, steady, [1000]],
  ['the time of the tuple that set a timer', reminder, steady.slice(0, 1), [1000]],
])("a timed bolt's first tuple is not late if it has %s", async (_, inner, feed, expected) => {
  const run = await behind(inner, feed, [[0, { at: 2000 }]]);
  await run.advance('12s');
  await run.restart();
  await run.advance('25s');
  expect(await run.deadLetters()).toEqual([]);
  expect(starts(run, 'outer')).toEqual([...expected, 2000]);
});

const firstOfWindow = windowedBolt({
  window: { length: '10s' },
  time,
  fields: ['at'],
  execute: ({ tuples }, out) => out.emit(tuples[0]),
});
const reminderAfter = bolt({
  ...reminder,
  execute: ({ at }, _out, timers) => timers.set(at, at + (at < 2000 ? 1000 : 12_000)),
});

test.each([
  ['a longer session', sessions, [1000, ...range(7).map((n) => 6000 + n * 2000)], [1000, 6000]],
  ['a timer that was set further ahead', reminderAfter, [1000, 5000], [1000, 5000]],
  ['a tuple from earlier in its window', firstOfWindow, [9000, 11_000], [9000, 11_000]],
])("a timed bolt's later tuple is not late if it has the time of %s", async (_, inner, times, expected) => {
  const run = await behind(
    inner,
    times.map((at) => [at - times[0], { at }]),
    [],
  );
  await run.advance('8s');
  await run.restart();
  await run.advance('32s');
  expect(await run.deadLetters()).toEqual([]);
  expect(starts(run, 'outer')).toEqual(expected);
});

test('a long window that declares a short hold does not hold the next bolt back by its length', async () => {
  const sliding = windowedBolt({
    window: { length: '1h', slide: '2s' },
    time: { ...time, hold: '2s' },
    fields: ['at'],
    execute: ({ end }, out) => out.emit({ at: end - 2000 }),
  });
  const run = await behind(sliding, [[0, { at: 0 }]], []);
  await run.advance('10s');
  expect(starts(run, 'outer')).toEqual(expect.arrayContaining([0, 2000]));
});
