import { expect, test } from 'vitest';
import { Pace } from '../../../src/connectors/multilang/pace.js';

/** Feeds a child that takes so long over each tuple, and gives the most that ever waited for it. */
function mostWaiting(eachMs: number) {
  const pace = new Pace();
  const answersAt = [];
  let [now, freeAt, most] = [0, 0, 0];
  for (let sent = 0; sent < 10_000; sent++) {
    while (pace.isFull) pace.answered((now = answersAt.shift()));
    freeAt = Math.max(freeAt, now) + eachMs;
    most = Math.max(most, Math.round((freeAt - now) / eachMs));
    if (!pace.count()) continue;
    pace.mark(now);
    answersAt.push(freeAt);
  }
  return most;
}

test.each([1, 7, 30, 45, 50, 60, 90])(
  'about 200 ms of work waits for a child that takes %i ms a tuple',
  (ms) => {
    expect(mostWaiting(ms) * ms).toBeGreaterThanOrEqual(100);
    expect(mostWaiting(ms) * ms).toBeLessThanOrEqual(300);
  },
);

test('a quick child gets the largest window', () => {
  expect(mostWaiting(0.01)).toBe(1024);
});
