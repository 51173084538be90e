import { setTimeout as sleep } from 'node:timers/promises';
import type { Trial } from '../row.js';
import type { Running } from '../systems/system.js';
import type { Probe } from './probe.js';
import { cpuSeconds, residentMb } from './processes.js';
import { now, SAMPLE_MS } from './protocol.js';
import { sum } from './statistics.js';

/** A rate that gains more than this from one stretch to the next is still warming up. */
const CLIMBING = 1.05;
const MOST_STRETCHES = 10;

/** `cores` and `memoryMb` are those of all the system's processes together. */
export type Window = { rate: number; cores: number; memoryMb: number };

/** Lets the topology run for two stretches, and then for as long as its rate climbs. Resolves to the seconds taken. */
export async function warmUp({ system, seconds }: Trial, probe: Probe, sink: string): Promise<number> {
  const stretchMs = Math.min(system.warmUpStretchMs, seconds * 1000);
  const start = await probe.firstTuple(sink);
  let previous = 0;
  for (let stretch = 1; ; stretch++) {
    const end = start + stretch * stretchMs;
    await sleep(Math.max(0, end + SAMPLE_MS - now()));
    const rate = await probe.rate(sink, end - stretchMs, end);
    if ((stretch > 1 && rate <= previous * CLIMBING) || stretch === MOST_STRETCHES)
      return (end - start) / 1000;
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
  const cores = await coresUsed(pids, seconds);
  const memoryMb = sum(pids.map(residentMb));
  return { rate: await probe.rate(sink, from, to), cores, memoryMb };
}

/** By these processes together, over the coming seconds. */
export async function coresUsed(pids: readonly number[], seconds: number): Promise<number> {
  const [start, before] = [now(), sum(pids.map(cpuSeconds))];
  await sleep(seconds * 1000);
  return ((sum(pids.map(cpuSeconds)) - before) * 1000) / (now() - start);
}
