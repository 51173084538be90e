/** When the autoscaler follows the advice, and when it takes a step back. No I/O. */

import { LEAST_GAIN, type ScalingAdvice } from '../../cluster/metrics/scaling-advice.js';
import type { Autoscale, Version } from '../../cluster/stores/topology-record.js';
import { backoff } from '../../actors/backoff.js';

export const WINDOW_MS = 10_000;
/** A step up needs this many windows in a row to ask for it. */
const LASTING_WINDOWS = 3;
/** After a step up, this many are not judged, since new workers start cold. */
const WARM_UP_WINDOWS = 3;
/** The wait after a step was undone. It doubles each time in a row. */
const FIRST_RETRY_MS = 10 * 60_000;
const LONGEST_RETRY_MS = 24 * 3_600_000;

/** What one window showed. */
export interface Sample extends Pick<ScalingAdvice, 'cause' | 'workers' | 'reason'> {
  /** By all the spouts. */
  readonly readPerSecond: number;
}

export interface Situation extends Pick<Version, 'wantedWorkers' | 'parallelism'> {
  /** Since the last crash, move or pause, oldest first. */
  readonly samples: readonly Sample[];
  readonly workers: number;
  /** Whether its executors are already those that scaling gives on this many workers. */
  readonly isSpread: boolean;
  /** The most workers for which there are slots and cores. */
  readonly room: number;
  readonly now: number;
}

export interface Decision {
  readonly autoscale: Autoscale;
  /** Without `parallelism`, the executors follow the workers. */
  readonly move?: { readonly workers: number; readonly parallelism?: Version['parallelism'] };
}

/** The most samples that a decision looks at. */
export function samplesNeeded(autoscale: Autoscale): number {
  return Math.max(WARM_UP_WINDOWS + LASTING_WINDOWS, quietWindows(autoscale));
}

export function withinBounds(workers: number, { min, max }: Pick<Autoscale, 'min' | 'max'>): number {
  return Math.min(max, Math.max(min, workers));
}

export function decide(before: Autoscale, situation: Situation): Decision {
  const autoscale = { ...before, limit: undefined };
  const bounded = withinBounds(situation.wantedWorkers, autoscale);
  if (bounded !== situation.wantedWorkers)
    return moving({ ...autoscale, trial: undefined }, situation, bounded, 'it was outside its bounds');
  if (autoscale.trial) return judged(autoscale, situation);
  return steppedUp(autoscale, situation) ?? steppedDown(autoscale, situation) ?? { autoscale };
}

function steppedUp(autoscale: Autoscale, situation: Situation): Decision | undefined {
  const { samples, workers, isSpread, room, parallelism, now } = situation;
  const recent = lasting(samples, LASTING_WINDOWS, 'overloaded');
  if (!recent) return undefined;
  const held = (limit: string): Decision => ({ autoscale: { ...autoscale, limit } });
  const { undone, max } = autoscale;
  if (undone && now < undone.retryAt)
    return held(
      `its last step up gained too little, so the next waits until ${new Date(undone.retryAt).toJSON()}`,
    );

  const advice = median(recent, 'workers');
  const target = Math.max(workers, Math.min(advice.workers, max, room));
  if (target === workers && isSpread)
    return held(workers >= max ? 'it is at its upper bound' : 'no host has a free slot with a core for it');
  const trial = { readPerSecond: median(recent, 'readPerSecond').readPerSecond, parallelism };
  return moving({ ...autoscale, trial }, situation, target, advice.reason);
}

function steppedDown(autoscale: Autoscale, situation: Situation): Decision | undefined {
  const quiet = lasting(situation.samples, quietWindows(autoscale), 'underused');
  if (!quiet) return undefined;
  // The load may have fallen in the midst of the first window.
  const busiest = quiet.slice(1).reduce((most, sample) => (sample.workers >= most.workers ? sample : most));
  const target = withinBounds(busiest.workers, autoscale);
  return target < situation.workers ? moving(autoscale, situation, target, busiest.reason) : undefined;
}

/** Keeps the last step up if it brought relief or a higher pace, and otherwise undoes it. */
function judged({ trial, ...autoscale }: Autoscale, situation: Situation): Decision {
  const { samples, workers, now } = situation;
  const { from, to } = autoscale.last!;
  // A lost host has spoilt the comparison.
  if (workers < to) return { autoscale };
  const undecided = { autoscale: { ...autoscale, trial } };
  const recent = samples.slice(WARM_UP_WINDOWS).slice(-LASTING_WINDOWS);
  const shows = (...causes: Sample['cause'][]): boolean => recent.some(({ cause }) => causes.includes(cause));
  if (recent.length < LASTING_WINDOWS || shows('unknown')) return undecided;

  const gain = median(recent, 'readPerSecond').readPerSecond / trial!.readPerSecond - 1;
  // From 19 workers to a bound of 20, no step could gain a tenth.
  const expected = to > from ? Math.min(LEAST_GAIN, (to / from - 1) / 2) : LEAST_GAIN;
  if (gain >= expected || shows('fits', 'underused'))
    return { autoscale: { ...autoscale, undone: undefined } };
  if (shows('catching-up')) return undecided;

  const times = (autoscale.undone?.times ?? 0) + 1;
  const retryAt = now + backoff(times, FIRST_RETRY_MS, LONGEST_RETRY_MS);
  const back = withinBounds(from, autoscale);
  const undoing = moving(
    { ...autoscale, undone: { times, retryAt } },
    situation,
    back,
    'its step up gained too little',
  );
  return { ...undoing, move: { workers: back, parallelism: trial!.parallelism } };
}

function moving(autoscale: Autoscale, { workers, now }: Situation, to: number, reason: string): Decision {
  return { autoscale: { ...autoscale, last: { at: now, from: workers, to, reason } }, move: { workers: to } };
}

function quietWindows({ downAfterMs }: Autoscale): number {
  return Math.ceil(downAfterMs / WINDOW_MS) + 1;
}

/** The last `count` samples, if they all have this cause. */
function lasting(samples: readonly Sample[], count: number, cause: Sample['cause']): Sample[] | undefined {
  const recent = samples.slice(-count);
  return recent.length === count && recent.every((sample) => sample.cause === cause) ? recent : undefined;
}

function median(samples: readonly Sample[], by: 'workers' | 'readPerSecond'): Sample {
  return samples.toSorted((a, b) => a[by] - b[by])[samples.length >> 1]!;
}
