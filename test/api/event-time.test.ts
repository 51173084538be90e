import { eventTimeOf } from 'natstorm';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { likelyUnit } from '../../src/api/event-time.js';

const NOON = Date.UTC(2030, 0, 2, 12);

// The host's zone must change nothing.
beforeAll(() => void vi.stubEnv('TZ', 'Asia/Kolkata'));
afterAll(() => void vi.unstubAllEnvs());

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
  [BigInt(NOON), NOON],
  ['2030-01-02 12:00:00,123', NOON + 123],
  ['2030-01-02 13:00:00 +0100', NOON],
  ['2030-01-02 13:00:00.5 +01:00', NOON + 500],
  ['2030-01-02 12:00:00 UTC', NOON],
  ['2030-01-02 13:00:00 +0100 CET', NOON],
  ['2030-01-02 13:00:00 Europe/Berlin', NOON],
  ['2030-01-02T13:00:00+01:00[Europe/Berlin]', NOON],
  ['2030-10-27T02:30:00+01:00[Europe/Berlin]', Date.UTC(2030, 9, 27, 1, 30)],
  ['20300102T120000Z', NOON],
  ['20300102T130000+0100', NOON],
  ['20300102T120000', NOON],
  ['2030-W01-3T12:00', NOON],
  ['2030/01/02 12:00:00', NOON],
  ['Wed, 02 Jan 2030 13:00:00 +0100', NOON],
  ['2 Jan 2030 07:00 EST', NOON],
  ['Wed, 02 Jan 2030 12:00:00 GMT', NOON],
  ['Wed Jan  2 12:00:00 2030', NOON],
  ['02/Jan/2030:13:00:00 +0100', NOON],
  ['Wed Jan 02 2030 13:00:00 GMT+0100 (Central European Standard Time)', NOON],
])('%o is a time', (value, expected) => {
  expect(eventTimeOf(value)).toBe(expected);
});

test.each([
  NaN,
  Infinity,
  1e18,
  true,
  null,
  undefined,
  {},
  new Date(NaN),
  '',
  '20300102120000',
  'Jan 2 2030',
  '2030-02-30',
  '2030-13-01',
  '2030-01-02T25:00',
  '20300230T120000Z',
  '20300102',
  '2030',
  '2030-01',
  '12:00:00',
  '01/02/2030 12:00:00',
  'Jan  2 12:00:00',
  '2030-01-02 12:00:00 IST',
  '2030-01-02 12:00:00 Europe/Nowhere',
  'Thu, 02 Jan 2030 12:00:00 GMT',
])('%o is not', (value) => {
  expect(eventTimeOf(value)).toBeNaN();
});

test.each([
  [NOON / 1000, 's'],
  [NOON * 1000, 'us'],
  [BigInt(NOON) * 1_000_000n, 'ns'],
  ['2030-01-02T12:00Z', 's'],
  [`${NOON / 1000}.000`, 's'],
])('%o is read with the unit %s', (value, unit) => {
  expect(eventTimeOf(value, unit)).toBe(NOON);
});

test('a whole millisecond in nanoseconds is not rounded into the one before', () => {
  for (let time = NOON; time < NOON + 100; time++)
    expect(eventTimeOf(BigInt(time) * 1_000_000n, 'ns')).toBe(time);
});

test('digits as text are a number in the unit, and spaces around a time are ignored', () => {
  expect(eventTimeOf('1893585600000')).toBe(1893585600000);
  expect(eventTimeOf('1893585600000123457', 'ns')).toBeCloseTo(1893585600000.123, 3);
  expect(likelyUnit('1893585600')).toBe('s');
  expect(eventTimeOf(' 2030-01-02T12:00:00Z ')).toBe(1893585600000);
});
