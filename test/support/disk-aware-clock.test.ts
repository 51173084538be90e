import { stat } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { sleep } from '../../src/platform/clock.js';
import { DiskAwareClock } from './disk-aware-clock.js';

test('no simulated time passes while the disk works, and the limit holds for the rest', async () => {
  const clock = new DiskAwareClock();
  const times = [];
  void (async () => {
    for (let round = 0; round < 3; round++) {
      await sleep(clock, 100);
      await stat('.');
      times.push(clock.monotonic());
    }
  })();
  await expect(clock.runUntil(() => times.length === 3, 250)).rejects.toThrow('did not hold');
  expect([times, clock.monotonic()]).toEqual([[100, 200], 250]);
  await clock.runUntil(() => times.length === 3, 250);
  expect([times, clock.monotonic()]).toEqual([[100, 200, 300], 300]);
});
