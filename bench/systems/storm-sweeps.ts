// The settings that are tried on Storm, after the advice in its docs/Performance.md.
import { availableParallelism } from 'node:os';
import type { Sweep } from '../row.js';
import type { Settings } from './system.js';

/** Under every candidate. */
export const TUNED: Settings = {
  'topology.disable.loadaware.messaging': true,
  'topology.stats.sample.rate': 0.0005,
  'topology.spout.recvq.skips': 8,
  'topology.worker.gc.childopts': '-XX:+UseParallelGC',
  'worker.heap.memory.mb': 2048,
};

function batches(size: number, flushMs = 1): Settings {
  return {
    'topology.producer.batch.size': size,
    'topology.transfer.batch.size': size,
    'topology.transfer.buffer.size': size === 1 ? 1000 : 32_768,
    'topology.batch.flush.interval.millis': flushMs,
  };
}

/** In place of the default, which wakes a thousand times before it sleeps. With 0 it spins. */
function parks(microseconds: number): Settings {
  return Object.fromEntries(
    ['spout', 'bolt', 'backpressure'].flatMap((waiter) => [
      [`topology.${waiter}.wait.strategy`, 'org.apache.storm.policy.WaitStrategyPark'],
      [`topology.${waiter}.wait.park.microsec`, microseconds],
    ]),
  );
}

/**
 * `pending` is the middle one of the limits on pending tuples that are tried. It must be well above the batch
 * size, or the partial batches that Storm does not flush (see NudgedBolt.java) hold all that may be pending.
 */
export function rateSweep(pending: number): Sweep {
  const limit = (share: number): Settings => ({ 'topology.max.spout.pending': pending * share });
  return {
    candidates: [
      { ...batches(100), ...limit(1 / 4) },
      { ...batches(500), ...limit(1), ...parks(100) },
      { ...batches(1000, 10), ...limit(4), ...parks(1000) },
    ],
    score: ({ rate }) => rate!,
  };
}

export const quietLatencySweep: Sweep = {
  // Spinning needs a core for each executor and acker.
  candidates: [{}, parks(50), ...(availableParallelism() >= 8 ? [parks(0)] : [])].map((waits) => ({
    ...batches(1),
    ...waits,
  })),
  score: ({ p99 }) => -p99!,
};

export const busyLatencySweep: Sweep = {
  candidates: [
    { ...batches(1), ...parks(100) },
    { ...batches(100), ...parks(100) },
    { ...batches(500), ...parks(100), 'topology.producer.batch.size': 1 },
  ].map((settings) => ({ ...settings, 'topology.max.spout.pending': 20_000 })),
  score: ({ p99 }) => -p99!,
};
