import { setTimeout as sleep } from 'node:timers/promises';
import type { Running } from '../systems/system.js';
import type { Probe } from './probe.js';
import { compilerSeconds, cpuSeconds, residentMb } from './processes.js';
import { now, SAMPLE_MS } from './protocol.js';
import { sum } from './statistics.js';

/** A rate that gains more than this from one stretch to the next is still warming up. */
const CLIMBING = 1.05;
const STRETCH_SECONDS = 1;
const QUIET_COMPILER_CORES = 0.15;
/** Warming up ends after this many times the length of a window, come what may. */
const MOST_WINDOWS = 11;

/** Of all the system's processes together. `compilerCores` shows whether its JVMs were warm. */
export type Window = { rate: number; cores: number; compilerCores: number; memoryMb: number };

/**
 * Lets the topology run until its rate has stopped climbing and any JVM's compilers have gone quiet.
 * Resolves to the seconds that this took.
 */
export async function warmUp(running: Running, probe: Probe, sink: string, seconds: number): Promise<number> {
  const start = await probe.firstTuple(sink);
  const pids = running.pids();
  let previous = 0;
  for (;;) {
    const from = now();
    const compilerCores = await coresUsed(pids, STRETCH_SECONDS, compilerSeconds);
    const to = now();
    const rate = await probe.rate(sink, from, to);
    const isWarm = rate <= previous * CLIMBING && compilerCores < QUIET_COMPILER_CORES;
    if (isWarm || to - start > MOST_WINDOWS * seconds * 1000) return (to - start) / 1000;
    previous = rate;
  }
}

export async function measureWindow(
  running: Running,
  probe: Probe,
  sink: string,
  seconds: number,
): Promise<Window> {
  // Far enough ahead for every meter to have read of it.
  const from = now() + 4 * SAMPLE_MS;
  const to = from + seconds * 1000;
  probe.order({ from, to });
  const pids = running.pids();
  await sleep(Math.max(0, from - now()));
  const [cores, compilerCores] = await Promise.all([
    coresUsed(pids, seconds),
    coresUsed(pids, seconds, compilerSeconds),
  ]);
  const memoryMb = sum(pids.map(residentMb));
  return { rate: await probe.rate(sink, from, to), cores, compilerCores, memoryMb };
}

/** By these processes together, over the coming seconds. */
export async function coresUsed(
  pids: readonly number[],
  seconds: number,
  timeOf = cpuSeconds,
): Promise<number> {
  const [start, before] = [now(), sum(pids.map(timeOf))];
  await sleep(seconds * 1000);
  return ((sum(pids.map(timeOf)) - before) * 1000) / (now() - start);
}
