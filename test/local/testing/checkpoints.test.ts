import { bolt, spout, topology } from 'natstorm';
import { testBolt, testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { numbers } from '../../support/local-rig.js';

const tally = bolt({
  fields: ['n'],
  stateful: true,
  prepare: (task) => task.state('seen'),
  execute({ n }, out, seen) {
    seen.set(n, { times: (seen.get(n)?.times ?? 0) + 1 });
    out.emit({ n });
  },
});
const ns = (...list) => list.map((n) => ({ n }));
const once = (...list) => new Map(list.map((n) => [n, { times: 1 }]));
const over = (source, step, grouping = (stream) => stream.byFields('n')) =>
  topology(
    'kit',
    (t) => void t.bolt('step', step, { inputs: [grouping(t.spout('source', source))], parallelism: 2 }),
  );

test('a restart restores the last checkpoint, and replays what was sent after it', async () => {
  const run = await testBolt(tally);
  const tuple = { n: 1 };
  await run.send(tuple);
  await run.advance('1s');
  await run.send(Object.assign(tuple, { n: 2 }));
  tuple.n = 3;
  await run.restart();
  expect(run.output()).toEqual(ns(1, 2, 2));
  expect(run.state('seen')).toEqual(once(1, 2));
});

test('state is a copy, of all tasks or of one', async () => {
  const run = await testTopology(
    over(numbers(0), tally, (stream) => stream.all()),
    { spouts: { source: ns(1) } },
  );
  run.state('step', 'seen', 1).get(1).times = 9;
  expect(run.state('step', 'seen', 1)).toEqual(once(1));
  expect(() => run.state('step', 'seen')).toThrow("give a task's index");
  expect(() => run.state('step', 'seen', 2)).toThrow('give an index below 2');
  expect(() => run.state('step', 'sean')).toThrow('no state "sean"; it has "seen"');
  expect(() => run.state('stop', 'seen')).toThrow('no component "stop"');
});

test('several workers restart again and again, with nothing counted twice', async () => {
  const run = await testTopology(over(numbers(0), tally), { workers: 3, spouts: { source: [] } });
  for (const n of [1, 2, 3, 4, 5]) {
    await run.send('source', { n });
    await run.restart();
  }
  await run.end();
  expect(run.state('step', 'seen')).toEqual(once(1, 2, 3, 4, 5));
  await expect(run.restart()).rejects.toThrow('has completed');
});

test('a topology without state restarts from its stored positions', async () => {
  const echo = bolt({ fields: ['n'], execute: (tuple, out) => out.emit(tuple) });
  const run = await testTopology(over(numbers(0), echo), { spouts: { source: ns(1) } });
  await run.advance('3s');
  await run.send('source', { n: 2 });
  await run.restart();
  expect(run.output('step')).toEqual(ns(1, 2, 2));
});

test('a list rewinds only if the spout that it replaces can', async () => {
  const live = { fields: ['n'], nextTuple() {} };
  await expect(testTopology(over(spout(live), tally), { spouts: { source: [] } })).rejects.toThrow(
    'has no position',
  );
  const run = await testTopology(over(spout({ ...live, rewindable: false }), tally), {
    spouts: { source: ns(1) },
  });
  await run.restart();
  await run.send('source', { n: 2 });
  expect(run.state('step', 'seen')).toEqual(once(2));
});

test('a sink commits at the next checkpoint', async () => {
  const batches = [];
  const run = await testBolt(bolt({ commit: async ({ tuples }) => void batches.push(tuples) }), {
    checkpointEvery: '5s',
  });
  await run.send(ns(1, 2));
  await run.advance('4s');
  expect(batches).toEqual([]);
  await run.advance('2s');
  expect(batches).toEqual([ns(1, 2)]);
});

test("a timed bolt's late tuples are on its late stream", async () => {
  const run = await testBolt(bolt({ time: { field: { clicks: 'at' } }, inputs: { clicks() {} } }));
  await run.sendTo('clicks', { at: 5000 });
  await run.advance('2s');
  await run.sendTo('clicks', { at: 1, page: 'home' });
  expect(run.output('late')).toEqual([{ tuple: { at: 1, page: 'home' } }]);
});
