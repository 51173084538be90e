import { expect, test } from 'vitest';
import { longestPauseMs, lost, repeated, strayKeys, tuplesByKey } from './audit.js';
import { flawsIn } from './pipeline/audit.js';
import { KEYS, type Delivery } from './ledger-format.js';

const arrival = (lane: number, n: number, at = 0, task = 7): Delivery => ({ lane, n, at, path: [[task, 1]] });

test('a gap and a missing tail both count as lost', () => {
  expect(lost([arrival(0, 0), arrival(0, 2), arrival(1, 0)], [1, 2])).toEqual(['0:1', '1:1']);
});

test('a number counts as repeated only within its lane', () => {
  expect(repeated([arrival(0, 0), arrival(1, 0), arrival(0, 1), arrival(0, 0)])).toEqual(['0:0']);
});

test('a key that reaches a second task is a stray', () => {
  expect(strayKeys([arrival(0, 1, 0, 7), arrival(0, 2, 0, 8), arrival(0, 1 + KEYS, 0, 8)])).toEqual([1]);
});

test("a repeat does not add to its key's tuples", () => {
  const deliveries = [arrival(0, 1), arrival(0, 1), arrival(1, 1), arrival(0, 1 + KEYS), arrival(0, 2)];
  expect(Object.fromEntries(tuplesByKey(deliveries))).toEqual({ 1: 3, 2: 1 });
});

test('a pause lasts from the fault until the oldest missing tuple arrives', () => {
  const deliveries = [
    arrival(0, 0, 50),
    arrival(1, 0, 110),
    arrival(0, 2, 120),
    arrival(0, 0, 300),
    arrival(0, 1, 900),
  ];
  expect(longestPauseMs(deliveries, 100)).toBe(800);
});

test("finds the gaps, repeats and wrong counts in a sink's rows", () => {
  const rows = [0, 1, 1, 3].map((n) => ({ n, count: n === 3 ? 2 : 1 }));
  expect(flawsIn(rows, 5)).toEqual({ missing: [2, 4], repeated: [1], miscounted: [3] });
});
