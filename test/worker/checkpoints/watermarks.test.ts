import { expect, test } from 'vitest';
import { NO_ORIGIN, Watermarks } from '../../../src/worker/checkpoints/watermarks.js';

const first = { name: 'first', lagMs: 5, spouts: ['a', 'b'], bolts: [], batched: ['a', 'b'], lingers: false };
const second = { name: 'second', lagMs: 0, spouts: [], bolts: ['first'], batched: [], lingers: false };

/** One barrier: the highest times that each bolt saw, by origin. It gives the last bolt's watermark. */
function pass(watermarks, { seen = {}, chained = {}, lowest, idle = '', emitted = '', paused = false }) {
  const sightings = Object.entries({ first: seen, second: chained }).flatMap(([component, times]) =>
    Object.entries(times).map(([origin, highest]) => ({ component, origin, highest, lowest })),
  );
  watermarks.observe({
    sightings,
    reaches: [],
    idle: new Set(idle),
    emitted: new Set(emitted),
    elapsedMs: paused ? undefined : 1000,
  });
  return watermarks.clocks.at(-1).watermark;
}

test.each([
  ['waits for every spout task', [{ seen: { a: 50 } }, { seen: { b: 20 } }], [undefined, 15]],
  ['follows the slowest', [{ seen: { a: 50, b: 20 } }, { seen: { b: 90 } }, {}], [15, 45, 45]],
  ['leaves out an idle one', [{ seen: { a: 50 }, idle: 'b' }], [45]],
  ['never falls', [{ seen: { a: 50 }, idle: 'b' }, { seen: { a: 90, b: 10 } }], [45, 45]],
  [
    'stays unset while nothing has come',
    [{ idle: 'ab' }, { idle: 'ab' }, { seen: { a: 50 }, idle: 'ab' }],
    [undefined, undefined, 45],
  ],
  [
    'keeps pace with the clock while all are idle',
    [{ seen: { a: 50, b: 20 }, idle: 'ab' }, { idle: 'ab' }, { idle: 'a' }, { idle: 'ab' }],
    [45, 1045, 1045, 2045],
  ],
  ['stands still in a drain', [{ seen: { a: 50, b: 50 }, paused: true }, {}], [undefined, 45]],
  [
    'follows the lowest of the tuples that come through ticks, for the spout tasks that have emitted',
    [
      { seen: { [NO_ORIGIN]: 60 }, lowest: 50, emitted: 'a' },
      { emitted: 'b' },
      { seen: { [NO_ORIGIN]: 90 }, lowest: 20, emitted: 'a' },
      { seen: { [NO_ORIGIN]: 99 }, lowest: 95, emitted: 'a' },
    ],
    [undefined, undefined, 15, 15],
  ],
])('a watermark %s', (_, barriers, expected) => {
  const watermarks = new Watermarks([first], []);
  expect(barriers.map((barrier) => pass(watermarks, barrier))).toEqual(expected);
});

test('a quiet spell goes on from where it was after a restart', () => {
  const before = new Watermarks([first], []);
  pass(before, { seen: { a: 50 }, idle: 'ab' });
  pass(before, { idle: 'ab' });
  const after = new Watermarks([first], before.clocks);
  expect([{}, { idle: 'ab' }].map((barrier) => pass(after, barrier))).toEqual([1045, 2045]);
});

test('behind another timed bolt, it trails that one by as much as its output did', () => {
  const watermarks = new Watermarks([first, second], []);
  const barriers = [{ seen: { a: 105, b: 105 } }, { seen: { a: 205, b: 205 }, chained: { first: 90 } }, {}];
  expect(barriers.map((barrier) => pass(watermarks, barrier))).toEqual([undefined, 90, 190]);
});
