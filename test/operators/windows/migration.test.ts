// test/release has a store that natstorm 0.1.0 wrote, with every kind of window. These are the rarer things in one.
import { bolt, topology, windowedBolt, windowedJoin } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

const time = { field: 'at' };
const FIELDS = ['a', 'b', 'at'];

/** Checkpoints these stores, with a timer for each open entry, and then restarts with the new bolt. */
async function updatedTo(updated, settings, stores) {
  const fields = ['result'];
  const handlers = updated.inputs ? { inputs: { left() {}, right() {} } } : { execute() {} };
  let current = bolt({
    fields,
    time,
    ...handlers,
    prepare(task) {
      task.state('window-settings').set('windows', JSON.stringify({ ...settings, eventTime: true }));
      for (const [name, entries] of Object.entries(stores))
        for (const [key, value] of Object.entries(entries)) task.state(`window-${name}`).set(key, value);
      for (const name of Object.keys(stores.open)) task.timers.set(name, parseFloat(name));
    },
    onTimer() {},
  });
  const whole = topology('updated', (t) => {
    const source = t.spout('source', timedSpout(FIELDS, [])).global();
    t.bolt('windows', current, { inputs: updated.inputs ? { left: source, right: source } : [source] });
  });
  const run = await testTopology(whole, { spouts: { source: [] } });
  await run.advance('3s');
  current = updated;
  await run.restart();
  for (const name of Object.keys(stores)) expect(run.state('windows', `window-${name}`).size).toBe(0);
  // What has been migrated is then restored in its turn.
  await run.advance('3s');
  await run.restart();
  return run;
}

async function resultsOf(run) {
  await run.end();
  return run.output('windows').map(({ result }) => result);
}

test('a long list of tuples under a key of several fields goes on', async () => {
  const key = { id: '1:xobject null;', value: ['x', null] };
  const items = range(130).map((at) => [at, { at }]);
  const run = await updatedTo(
    windowedBolt({
      window: { length: 1000 },
      key: ['a', 'b'],
      time,
      fields: ['result'],
      execute: ({ key, tuples }, out) => out.emit({ result: [key, tuples.map(({ at }) => at)] }),
    }),
    { kind: 'time', length: 1000, slide: 1000, key: ['a', 'b'], aggregate: false },
    {
      open: { [`1000@${key.id}`]: { key, panes: [0] } },
      chunks: { [`0#0@${key.id}`]: items.slice(0, 64), [`1#0@${key.id}`]: items.slice(64, 128) },
      tails: { [`0@${key.id}`]: { chunks: 2, items: items.slice(128) } },
    },
  );
  await run.send('source', { a: 'x', b: null, at: 130 });
  expect(await resultsOf(run)).toEqual([[key.value, range(131)]]);
});

test('a window that had been given for some keys is given for the others, and for those not again', async () => {
  const keyOf = (value) => ({ id: `1:${value}`, value });
  const run = await updatedTo(
    windowedBolt({
      window: { length: 20, slide: 10 },
      key: 'a',
      time,
      fields: ['result'],
      aggregate: { initial: () => 0, add: (n) => n + 1, merge: (a, b) => a + b },
      execute: ({ key, end, value }, out) => out.emit({ result: `${end} ${key} ${value}` }),
    }),
    { kind: 'time', length: 20, slide: 10, key: 'a', aggregate: true },
    {
      open: { '20@1:x': { key: keyOf('x'), panes: [0, 10] }, '10@1:y': { key: keyOf('y'), panes: [0] } },
      values: { '0@1:x': 1, '10@1:x': 2, '0@1:y': 4 },
    },
  );
  await run.send('source', { a: 'y', at: 15 });
  expect((await resultsOf(run)).sort()).toEqual(['10 y 4', '20 x 3', '20 y 5', '30 x 2', '30 y 1']);
});

test('the stored tuples of a join match nothing by a null key', async () => {
  const key = { id: 'object null;', value: null };
  const items = ['right', 'left'].map((side) => [1, [side, { a: null, b: side, at: 1 }]]);
  const run = await updatedTo(
    windowedJoin({
      window: { length: 10 },
      key: 'a',
      time,
      type: 'left',
      fields: ['result'],
      execute: ({ left, right }, out) => out.emit({ result: [left.b, right] }),
    }),
    { kind: 'time', length: 10, slide: 10, key: { left: ['a'], right: ['a'] }, aggregate: false },
    { open: { [`10@${key.id}`]: { key, panes: [0] } }, tails: { [`0@${key.id}`]: { chunks: 0, items } } },
  );
  expect(await resultsOf(run)).toEqual([['left', undefined]]);
});
