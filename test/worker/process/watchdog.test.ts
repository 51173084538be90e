import { expect, test } from 'vitest';
import { Watchdog } from '../../../src/worker/process/watchdog.js';

/** The number of one-second checks that a loop which never steps survives. */
function secondsSurvived(watchdog: Watchdog, steps: number, timeouts: number[]) {
  const atWork = timeouts.map((timeoutMs) => ({ name: 'step', timeoutMs }));
  let seconds = 0;
  while (seconds < 1000 && !watchdog.check(steps, 1000, atWork)) seconds++;
  return seconds;
}

test.each([
  ['60 s with no component at work', [], 60],
  ["the component's timeout", [20_000], 20],
  ['a timeout above the default', [300_000], 300],
  ['the longest of several timeouts', [10_000, 30_000], 30],
  ['5 s at least', [100], 5],
])('a stuck loop is given %s', (_, timeouts, seconds) => {
  expect(secondsSurvived(new Watchdog(), 0, timeouts)).toBe(seconds);
});

test('any step starts the count again, and the complaint names the limit', () => {
  const watchdog = new Watchdog();
  for (let second = 0; second < 300; second++) {
    expect(watchdog.check(Math.floor(second / 50), 1000, [])).toBeUndefined();
  }
  expect(secondsSurvived(watchdog, 99, [])).toBe(61);
  expect(watchdog.check(99, 1000, [])).toContain('blocked for over 60 s');
});
