import { setTimeout as sleep } from 'node:timers/promises';
import type { RunningOnNatstorm } from '../systems/natstorm.js';
import type { Probe } from './probe.js';
import { now } from './protocol.js';
import { sum } from './statistics.js';
import { warmUp } from './steady-window.js';

/** As long as the time between two checkpoints, and between two readings of the dashboard. */
const STRETCH_MS = 1000;
/** A woken worker first catches up on its timers. */
const WAKING_MS = 100;
const ROUNDS_PER_SECOND = 3;

export interface Side {
  readonly running: RunningOnNatstorm;
  readonly probe: Probe;
  /** Called once in each of its stretches. */
  readonly meanwhile?: () => Promise<unknown>;
}

/**
 * The rates of two topologies, for a difference that is smaller than the drift of the machine's own pace. Both run
 * at once, and are frozen by turns.
 */
export async function ratesTurnAbout(
  sides: readonly [Side, Side],
  sink: string,
  seconds: number,
): Promise<[number, number]> {
  await Promise.all(sides.map(({ running, probe }) => warmUp(running, probe, sink, seconds)));
  const rates: [number[], number[]] = [[], []];
  for (let round = 0; round < seconds * ROUNDS_PER_SECOND; round++)
    for (const side of round % 2 === 0 ? [0, 1] : [1, 0])
      rates[side]!.push(await rateAlone(sides[side]!, sides[1 - side]!, sink));
  return [sum(rates[0]) / rates[0].length, sum(rates[1]) / rates[1].length];
}

async function rateAlone({ probe, meanwhile }: Side, other: Side, sink: string): Promise<number> {
  const { workerPids } = other.running;
  for (const pid of workerPids) process.kill(pid, 'SIGSTOP');
  try {
    await sleep(WAKING_MS);
    const from = now();
    await Promise.all([sleep(STRETCH_MS), meanwhile?.()]);
    return await probe.rate(sink, from, now());
  } finally {
    for (const pid of workerPids) process.kill(pid, 'SIGCONT');
  }
}
