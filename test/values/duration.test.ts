import { expect, test } from 'vitest';
import { parseDuration, parseRate, type Rate } from '../../src/values/duration.js';

test.each([
  [250, 250],
  ['250ms', 250],
  ['1.5s', 1500],
  ['10m', 600_000],
  ['2h', 7_200_000],
  ['24d', 2_073_600_000],
])('the duration %j is %i ms', (duration, ms) => {
  expect(parseDuration(duration, 'the lag')).toBe(ms);
});

test.each([0, -1, NaN, Infinity, '', '10', '0s', '-1s', '1 s', '1.2.3s', '1w', '25d'])(
  'the duration %o is refused by name',
  (duration) => {
    expect(() => parseDuration(duration, 'the lag')).toThrow(/^the lag is .*: give a duration/);
  },
);

test.each([
  ['100/s', 100],
  ['30/m', 0.5],
  ['0.5/ms', 500],
  ['3600/h', 1],
] as const)('the rate %s is %d a second', (rate, perSecond) => {
  expect(parseRate(rate, 'the rate')).toBe(perSecond);
});

test.each([100, '100', '0/s', '-1/s', '/s', '1/w', '1/10s'])('the rate %j is refused by name', (rate) => {
  expect(() => parseRate(rate as Rate, 'the rate')).toThrow(/^the rate is .*: give a rate/);
});
