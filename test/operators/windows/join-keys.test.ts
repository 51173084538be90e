import { bolt, topology, windowedJoin } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

/** Joins on `a` and `b`, or on `a` alone, among many tasks. */
async function joining(left, right, { key = ['a'], ...settings } = {}, options = {}) {
  const join = windowedJoin({
    window: { length: '1h' },
    key,
    time: { field: 'at' },
    fields: ['pair'],
    execute: ({ left, right }, out) => out.emit({ pair: [left.id, right?.id] }),
    ...settings,
  });
  const whole = topology('join', (t) => {
    const side = (name) => t.spout(name, timedSpout(['id', 'a', 'b', 'at'], [])).byFields(...key);
    const joined = t.bolt('join', join, { inputs: { left: side('left'), right: side('right') }, tasks: 32 });
    t.bolt('sink', bolt({ execute() {} }), { inputs: [joined.global()] });
  });
  const tuples = (keys) => keys.map(([a, b], id) => ({ id, a, b, at: 0 }));
  const run = await testTopology(whole, { spouts: { left: tuples(left), right: tuples(right) }, ...options });
  const pairs = async () => {
    await run.end();
    return run
      .output('join')
      .map(({ pair }) => pair)
      .sort();
  };
  return { run, pairs };
}

test.each([
  ['inner', [[2, 2]]],
  [
    'left',
    [
      [0, undefined],
      [1, undefined],
      [2, 2],
    ],
  ],
])('in a join of type %s, a null or missing key matches nothing', async (type, expected) => {
  const keys = [[null], [undefined], ['']];
  expect(await (await joining(keys, keys, { type })).pairs()).toEqual(expected);
});

test('a key of several fields matches nothing if any is null', async () => {
  const keys = [
    [1, null],
    [1, 0],
  ];
  const { pairs } = await joining(keys, keys, { type: 'left', key: ['a', 'b'] });
  expect(await pairs()).toEqual([
    [0, undefined],
    [1, 1],
  ]);
});

test.each([
  ['7', 'string'],
  [7n, 'bigint'],
  [new Date(7), 'Date'],
])('a join of 7 with %o is an error that names both types', async (other, type) => {
  const { run, pairs } = await joining([[7]], [[other]], { type: 'left' });
  await expect(pairs()).rejects.toThrow(new RegExp(`(?=.*of type number)(?=.*of type ${type}).*convert one`));
  expect(run.output('join')).toEqual([]);
});

test('the types are remembered through a restart', async () => {
  const { run, pairs } = await joining([[7]], [['7']]);
  await run.advance('3s');
  await run.restart();
  await expect(pairs()).rejects.toThrow('cannot match');
});

test('one key of another type is given up on by itself, even if it comes first', async () => {
  const keys = range(4).map((n) => [n]);
  const settings = { type: 'left', retry: { attempts: 1 } };
  const { run, pairs } = await joining(keys, [['0'], ...keys.slice(1)], settings, { retries: true });
  expect(await pairs()).toEqual([
    [0, undefined],
    [1, 1],
    [2, 2],
    [3, 3],
  ]);
  expect(await run.deadLetters()).toMatchObject([{ tuple: { key: ['0'], left: [], right: [{ a: '0' }] } }]);
});
