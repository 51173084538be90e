import fc from 'fast-check';
import { windowedBolt } from 'natstorm';
import { testBolt } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { gridOf, shapeOf } from '../../../src/operators/windows/shape.js';
import { range } from '../../support/local-rig.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const text = (time) => new Date(time).toISOString().slice(0, 16);

async function windowsOf(window, times) {
  const run = await testBolt(
    windowedBolt({
      window,
      time: { field: 'at' },
      fields: ['start', 'end', 'count'],
      execute: ({ start, end, tuples }, out) => out.emit({ start, end, count: tuples.length }),
    }),
  );
  await run.send(times.map((at) => ({ at })));
  await run.end();
  return run.output();
}

const hoursFrom = (first, count) => range(count).map((hour) => Date.parse(`${first}Z`) + hour * HOUR);

test.each([
  ['March', '2026-03-27T23:00', [24, 23, 24]],
  ['October', '2026-10-23T22:00', [24, 25, 24]],
])('days in Berlin over the %s change last from midnight to midnight', async (_, first, hours) => {
  const times = hoursFrom(first, hours[0] + hours[1] + hours[2]);
  const days = await windowsOf({ length: '1d', timeZone: 'Europe/Berlin' }, times);
  expect(days.map(({ start, end, count }) => [(end - start) / HOUR, count])).toEqual(
    hours.map((n) => [n, n]),
  );
});

test('an hour that the clock repeats has a window of its own', async () => {
  const hours = await windowsOf(
    { length: '1h', timeZone: 'Europe/Berlin' },
    hoursFrom('2026-10-24T23:00', 4),
  );
  expect(hours.map(({ start, end }) => end - start)).toEqual([HOUR, HOUR, HOUR, HOUR]);
});

test('a sliding window of months holds each tuple once for each month of its length', async () => {
  const quarters = await windowsOf({ length: '3mo', slide: '1mo' }, ['2024-01-31', '2024-02-29']);
  expect(quarters.map(({ start, end, count }) => [text(start), text(end), count])).toEqual([
    ['2023-11-01T00:00', '2024-02-01T00:00', 1],
    ['2023-12-01T00:00', '2024-03-01T00:00', 2],
    ['2024-01-01T00:00', '2024-04-01T00:00', 2],
    ['2024-02-01T00:00', '2024-05-01T00:00', 1],
  ]);
});

// The times are in UTC.
test.each([
  [{ length: '1d', offset: '6h' }, '2026-03-04T05:59', '2026-03-03T06:00', '2026-03-04T06:00'],
  [{ length: '1h', offset: '-15m' }, '2026-03-04T05:45', '2026-03-04T05:45', '2026-03-04T06:45'],
  [{ length: '1d', timeZone: '+05:30' }, '2026-03-04T18:30', '2026-03-04T18:30', '2026-03-05T18:30'],
  [{ length: '1h', timeZone: 'Asia/Kolkata' }, '2026-03-04T10:00', '2026-03-04T09:30', '2026-03-04T10:30'],
  [{ length: '1w' }, '2026-03-04T00:00', '2026-03-02T00:00', '2026-03-09T00:00'],
  [{ length: '1w', offset: '-1d' }, '2026-03-04T00:00', '2026-03-01T00:00', '2026-03-08T00:00'],
  [{ length: '7d' }, '2026-03-04T00:00', '2026-02-26T00:00', '2026-03-05T00:00'],
  [
    { length: '1w', timeZone: 'America/New_York' },
    '2026-03-04T00:00',
    '2026-03-02T05:00',
    '2026-03-09T04:00',
  ],
  [{ length: '1mo', timeZone: 'Europe/Berlin' }, '2026-02-28T23:00', '2026-02-28T23:00', '2026-03-31T22:00'],
  [{ length: '3mo' }, '1969-05-05T00:00', '1969-04-01T00:00', '1969-07-01T00:00'],
  [{ length: '1y', timeZone: 'Asia/Tokyo' }, '2025-12-31T15:00', '2025-12-31T15:00', '2026-12-31T15:00'],
  [{ length: '6h', timeZone: 'Europe/Berlin' }, '2026-03-29T02:00', '2026-03-28T23:00', '2026-03-29T04:00'],
  // 02:30 is skipped, midnight is skipped, midnight is repeated, and a whole day is skipped.
  [
    { length: '1d', offset: '150m', timeZone: 'Europe/Berlin' },
    '2026-03-29T12:00',
    '2026-03-29T01:00',
    '2026-03-30T00:30',
  ],
  [
    { length: '1d', timeZone: 'America/Sao_Paulo' },
    '2018-11-04T12:00',
    '2018-11-04T03:00',
    '2018-11-05T02:00',
  ],
  [{ length: '1d', timeZone: 'America/Havana' }, '2023-11-05T05:30', '2023-11-05T04:00', '2023-11-06T05:00'],
  [{ length: '1d', timeZone: 'Pacific/Apia' }, '2011-12-30T09:00', '2011-12-29T10:00', '2011-12-30T10:00'],
  [{ length: '1d', timeZone: 'Pacific/Apia' }, '2011-12-30T10:00', '2011-12-30T10:00', '2011-12-31T10:00'],
])('%o puts %s between %s and %s', (window, at, start, end) => {
  const grid = gridOf(shapeOf(window));
  const time = Date.parse(`${at}Z`);
  const firstEnd = grid.firstEnd(time);
  expect([grid.paneStart(time), grid.startOf(firstEnd), firstEnd].map(text)).toEqual([start, start, end]);
});

test('a window holds all of a pane or none of it, around any change of the clock', () => {
  const changes = fc.constantFrom(
    ['Europe/Berlin', '2026-03-29'],
    ['Europe/Berlin', '2026-10-25'],
    ['Australia/Lord_Howe', '2026-04-04'],
    ['America/Havana', '2023-11-05'],
    ['Pacific/Apia', '2011-12-30'],
  );
  const hours = fc.integer({ min: 2, max: 50 });
  const near = fc.array(fc.integer({ min: -100, max: 100 }), { minLength: 10 });
  fc.assert(
    fc.property(changes, hours, hours, near, ([timeZone, day], a, b, halfHours) => {
      const grid = gridOf(shapeOf({ length: Math.max(a, b) * HOUR, slide: Math.min(a, b) * HOUR, timeZone }));
      for (const time of halfHours.map((n) => Date.parse(day) + (n * HOUR) / 2)) {
        const pane = grid.paneStart(time);
        expect(grid.firstEnd(pane)).toBe(grid.firstEnd(time));
        expect(grid.startOf(grid.firstEnd(time))).toBeLessThanOrEqual(pane);
        for (let end = grid.firstEnd(time); end < time + 4 * DAY; end = grid.firstEnd(end))
          expect(grid.startOf(end) <= pane).toBe(grid.startOf(end) <= time);
      }
    }),
    { seed: 3, numRuns: 40 },
  );
});

test.each([-8.64e15, 8.64e15])('the time %d, at the edge of what a Date holds, has a month', async (at) => {
  const [{ start, end }] = await windowsOf({ length: '1mo', timeZone: 'Europe/Berlin' }, [at]);
  expect([start <= at, at < end, end - start <= 31 * DAY]).toEqual([true, true, true]);
});
