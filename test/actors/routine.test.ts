import { expect, test } from 'vitest';
import { Routine } from '../../src/actors/routine.js';
import { sleep } from '../../src/platform/clock.js';
import { silentLog } from '../../src/platform/log.js';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';

function routineOf(pass: (clock: SimulatedClock) => Promise<void>) {
  const clock = new SimulatedClock();
  const starts: number[] = [];
  const logged: string[] = [];
  const log = { ...silentLog, error: (_details, message) => logged.push(message) };
  const routine = new Routine(
    { clock, log },
    'sweep',
    1000,
    () => (starts.push(clock.monotonic()), pass(clock)),
  );
  return { clock, starts, logged, routine };
}

test('passes begin at the first nudge, and then an interval after each ends', async () => {
  const { clock, starts, routine } = routineOf((clock) => sleep(clock, 100));
  await clock.advance(5000);
  routine.nudge();
  await clock.advance(2500);
  expect(starts).toEqual([5000, 6100, 7200]);
});

test('nudges during a pass make one more, straight after it', async () => {
  const { clock, starts, routine } = routineOf((clock) => sleep(clock, 100));
  for (let nudges = 0; nudges < 4; nudges++) {
    routine.nudge();
    await clock.advance(10);
  }
  await clock.advance(1000);
  expect(starts).toEqual([0, 100]);
});

test('a failing pass is restarted with backoff up to the interval, and logged once', async () => {
  const { clock, starts, logged, routine } = routineOf(() => Promise.reject(new Error('no broom')));
  routine.nudge();
  await clock.advance(3500);
  expect(starts).toEqual([0, 100, 300, 700, 1500, 2500, 3500]);
  expect(logged).toEqual(['could not sweep, and will keep trying: no broom']);
});

test('stop waits for the pass under way, and none follows', async () => {
  const { clock, starts, routine } = routineOf((clock) => sleep(clock, 100));
  routine.nudge();
  await clock.advance(10);
  const stoppedAt = routine.stop().then(() => clock.monotonic());
  routine.nudge();
  await clock.advance(5000);
  expect(await stoppedAt).toBe(100);
  expect(starts).toEqual([0]);
});
