import { BUCKETS_PER_E, type Sample } from './protocol.js';

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** A meter's count at a moment, by a straight line between the samples on either side. */
export function countAt(samples: readonly Sample[], time: number): number {
  const next = samples.findIndex(({ at }) => at >= time);
  if (next === -1) throw new Error('a meter has no sample after the time that was asked for');
  if (next === 0) return 0;
  const [before, after] = [samples[next - 1]!, samples[next]!];
  return before.count + ((after.count - before.count) * (time - before.at)) / (after.at - before.at);
}

/** In milliseconds: the upper edge of the bucket that holds the quantile. */
export function latencyAt(buckets: readonly number[], quantile: number): number {
  let left = sum(buckets) * quantile;
  const bucket = buckets.findIndex((count) => (left -= count) <= 0);
  return Math.exp((bucket + 1) / BUCKETS_PER_E) / 1000;
}
