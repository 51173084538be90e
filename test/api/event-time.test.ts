import { eventTimeOf } from 'natstorm';
import { expect, test } from 'vitest';

const NOON = Date.UTC(2030, 0, 2, 12);

test.each([
  [NOON, NOON],
  [-1.5, -1.5],
  [new Date(NOON), NOON],
  ['2030-01-02', Date.UTC(2030, 0, 2)],
  ['2030-01-02T12:00', NOON],
  ['2030-01-02 12:00:00', NOON],
  ['2030-01-02t12:00:00z', NOON],
  ['2030-01-02T12:00:00.123456Z', NOON + 123],
  ['2030-01-02T14:00:00+02', NOON],
  ['2030-01-02T14:30:00+0230', NOON],
  ['2030-01-02T07:00:00-05:00', NOON],
])('%o is a time', (value, expected) => {
  expect(eventTimeOf(value)).toBe(expected);
});

test.each([
  NaN,
  Infinity,
  1e18,
  1n,
  true,
  null,
  undefined,
  {},
  new Date(NaN),
  '',
  '1893585600000',
  'Jan 2 2030',
  '2030-02-30',
  '2030-13-01',
  '2030-01-02T25:00',
])('%o is not', (value) => {
  expect(eventTimeOf(value)).toBeNaN();
});
