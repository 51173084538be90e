import fc from 'fast-check';
import { expect, test } from 'vitest';
import { every, sleep } from '../../src/platform/clock.js';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';

test('timers fire at their time, ties in order of scheduling, cancelled ones never', async () => {
  const timers = fc.array(fc.record({ delay: fc.nat(20), cancelled: fc.boolean() }), { size: 'medium' });
  await fc.assert(
    fc.asyncProperty(timers, async (plan) => {
      const clock = new SimulatedClock();
      const fired = [];
      plan.forEach(({ delay, cancelled }, index) => {
        const cancel = clock.after(delay, () => fired.push({ index, at: clock.monotonic() }));
        if (cancelled) cancel();
      });
      await clock.advance(15);
      const due = plan.flatMap(({ delay, cancelled }, index) =>
        cancelled || delay > 15 ? [] : [{ index, at: delay }],
      );
      expect(fired).toEqual(due.sort((a, b) => a.at - b.at));
      expect(clock.monotonic()).toBe(15);
    }),
    { seed: 1 },
  );
});

test('a long chain of promises settles before the next timer fires', async () => {
  const clock = new SimulatedClock(5000);
  const seen = [];
  void (async () => {
    await sleep(clock, 10);
    for (let hop = 0; hop < 1000; hop++) await Promise.resolve();
    seen.push('chain');
    clock.soon(() => seen.push('soon'));
  })();
  clock.after(10, () => seen.push('timer'));
  await clock.advance(10);
  expect(seen).toEqual(['chain', 'timer', 'soon']);
  expect(clock.now()).toBe(5010);
});

test('runUntil stops at the timer that meets the condition, and throws at its limit', async () => {
  const clock = new SimulatedClock();
  let ticks = 0;
  every(clock, 100, () => ticks++);
  await clock.runUntil(() => ticks === 3, 1000);
  expect(clock.monotonic()).toBe(300);
  await expect(clock.runUntil(() => false, 250)).rejects.toThrow('within 250 ms');
  expect(clock.monotonic()).toBe(550);
});

test('step fires one timer, however far off', async () => {
  const clock = new SimulatedClock();
  clock.after(1e9, () => {});
  clock.after(2e9, () => {});
  expect([await clock.step(), clock.monotonic()]).toEqual([true, 1e9]);
  expect([await clock.step(), await clock.step()]).toEqual([true, false]);
});

test('a loop that never waits is reported instead of hanging', async () => {
  const clock = new SimulatedClock();
  const spin = () => clock.soon(spin);
  spin();
  await expect(clock.advance(1)).rejects.toThrow('simulated time is stuck');
});
