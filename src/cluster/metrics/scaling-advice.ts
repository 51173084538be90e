/** How many workers a topology needs. `status`, the Prometheus metric and Nimbus's autoscaler all ask here. No I/O. */

import { MAX_WORKERS } from '../../values/limits.js';
import { diagnose, isBehind, type Finding } from './diagnosis.js';
import { LoadModel, parallelismOn, type Makeup } from './load-model.js';
import type { ComponentMetrics, Measurements } from './measurements.js';
import { amount, counted, HELD_BACK, percent, SATURATED } from '../../values/quantities.js';

/** A move aims to leave the busiest worker this busy. The gaps to SATURATED and UNDERUSED keep it from flapping. */
const TARGET = 0.7;
const UNDERUSED = 0.5;
/** A worker that waits for a core this much looks busier than its work makes it. */
const STARVED = 0.25;
/** Room is added to read a backlog in this time. */
const CATCH_UP_SECONDS = 300;
/** A step that raises the pace by less is not worth a drain. */
export const LEAST_GAIN = 0.1;
/** Where no number of workers reaches the target, the fewest will do that come within this of the best. */
const NEAR_BEST = 1.2;

export interface ScalingAdvice {
  readonly action: 'up' | 'down' | 'hold';
  /** What the load needs, whatever the bounds and the free slots. On `hold`, what it has. */
  readonly workers: number;
  /** The executors to change with it, by component. Those with `parallelism: 'workers'` follow by themselves. */
  readonly parallelism: Readonly<Record<string, number>>;
  /** `limited` is by something that more workers would not mend. `unknown` is when the figures cannot be trusted. */
  readonly cause: 'overloaded' | 'underused' | 'fits' | 'catching-up' | 'limited' | 'unknown';
  readonly reason: string;
  /** The advice and its reason, in one line. */
  readonly message: string;
  /** What follows the advice. Absent on `hold`, and under `serve`, where it takes starting or stopping replicas. */
  readonly command?: string | undefined;
}

type Verdict = Pick<ScalingAdvice, 'cause' | 'reason'> & { readonly workers?: number };

export function adviseScaling(measured: Measurements, makeup: Makeup): ScalingAdvice {
  const has = measured.workers.length;
  const { cause, reason, workers } = verdictOn(measured, makeup);
  const now = counted(has, 'worker');
  if (workers === undefined)
    return {
      action: 'hold',
      workers: has,
      parallelism: {},
      cause,
      reason,
      message: `stay on ${now}: ${reason}`,
    };

  const specs = makeup.served ? [] : makeup.components;
  const changes = Object.entries(parallelismOn(workers, specs)).filter(
    ([name, executors]) =>
      !specs.some((spec) => spec.name === name && spec.elastic) &&
      measured.components.some((own) => own.name === name && own.executors !== executors),
  );
  const flags = changes.map(([name, executors]) => ` --parallelism ${name}=${executors}`);
  return {
    action: cause === 'underused' ? 'down' : 'up',
    workers,
    parallelism: Object.fromEntries(changes),
    cause,
    reason,
    message: `${workers === has ? `spread over its ${now}` : `go from ${now} to ${workers}`}: ${reason}`,
    command: makeup.served
      ? undefined
      : `natstorm rebalance ${measured.name} --workers ${workers}${flags.join('')}`,
  };
}

function verdictOn(measured: Measurements, makeup: Makeup): Verdict {
  const doubt = doubtAbout(measured);
  if (doubt) return { cause: 'unknown', reason: doubt };

  const busiest = Math.max(...measured.workers.map(({ loop = 0 }) => loop));
  const load = `its busiest worker is ${percent(busiest)} busy`;
  const bottlenecks = diagnose(measured).filter(({ kind }) => kind === 'bottleneck');
  const [limit] = bottlenecks.flatMap((finding) => otherLimit(finding, measured, busiest) ?? []);
  if (limit) return { cause: 'limited', reason: `${limit}, which more workers would not mend` };

  const spouts = measured.components.filter(({ kind }) => kind === 'spout');
  const speedUp = speedUpNeeded(measured, spouts);
  if (busiest >= TARGET && busiest * speedUp >= SATURATED) {
    const isKnown = speedUp > 1 + LEAST_GAIN && spouts.some(({ lag }) => lag);
    const reason = isKnown ? `${load}, and it has to read ${amount(speedUp)} times as fast` : load;
    return moreWorkers(measured, makeup, busiest * speedUp, reason);
  }

  const behind = spouts.find((own) => isBehind(own) || (busiest >= SATURATED && own.lagPerSecond < 0));
  if (behind) {
    const backlog = `${behind.name} is ${amount(behind.lag ?? 0)} behind`;
    return behind.lagPerSecond < 0
      ? { cause: 'catching-up', reason: `${backlog}, and is catching up` }
      : { cause: 'limited', reason: `${backlog}, though ${load}` };
  }
  const [slow] = bottlenecks;
  if (slow)
    return { cause: 'limited', reason: `${slow.component ?? slow.worker} sets the pace, and ${load}` };

  // Fewer workers may mean fewer hosts, so here the cores that threads take count too.
  const model = new LoadModel(measured, makeup, { withThreads: true });
  const fewer = busiest < UNDERUSED ? range(1, measured.workers.length - 1) : [];
  const workers = fewer.find((count) => model.peakOn(count) * Math.max(1, speedUp) <= TARGET);
  return workers ? { cause: 'underused', reason: load, workers } : { cause: 'fits', reason: load };
}

/** Missing figures must not be read as no load. */
function doubtAbout({ status, steady, workers, components }: Measurements): string | undefined {
  if (status !== 'active') return `it is ${status}`;
  const stuck = components.find((own) => own.stuck);
  if (stuck) return `${stuck.name} is retrying a call that keeps failing`;
  if (!steady) return 'it has just started, moved or recovered';
  const silent = workers.find(({ answered, unheard }) => !answered || unheard.length > 0);
  if (silent) return `figures are missing from worker ${silent.worker}`;
  // Only a worker that has a process to itself measures its event loop.
  const isEmbedded = workers.some(({ loop }) => loop === undefined);
  return isEmbedded ? 'it runs in one process; for more, use "natstorm serve" or a cluster' : undefined;
}

/** What holds the topology back, if that is not a lack of event loops. */
function otherLimit(
  { cause, component }: Finding,
  measured: Measurements,
  busiest: number,
): string | undefined {
  if (cause === 'rate') return `${component} is held to its rate`;
  if (cause === 'skew') return `${component} has a hot key`;
  // A full event loop makes every wait long, so a wait is only the limit while the loops have room.
  if (busiest >= SATURATED) return undefined;
  if (cause === 'awaiting') return `${component} awaits its calls`;
  if (cause === 'sink') return `${component} is slow to take tuples`;
  const onThreads = measured.components.some(({ name, thread }) => name === component && thread);
  return cause === 'computing' && onThreads ? `${component} fills its threads` : undefined;
}

/** How many times as fast the spouts have to read. Below 1 while they read faster than they need to catch up. */
function speedUpNeeded({ components }: Measurements, spouts: readonly ComponentMetrics[]): number {
  const read = spouts.reduce((sum, own) => sum + own.readPerSecond, 0);
  if (read === 0) return 1;
  const allowed = components.map(({ kind, rateLimit = Infinity, readPerSecond, executedPerSecond }) =>
    Math.max(1, rateLimit / (kind === 'spout' ? readPerSecond : executedPerSecond)),
  );
  return Math.min(spouts.reduce((sum, own) => sum + rateNeeded(own), 0) / read, ...allowed);
}

function rateNeeded({ lag, lagPerSecond, readPerSecond: read, busy, blocked }: ComponentMetrics): number {
  // Nothing tells how much more a spout with no lag could read. This much doubles workers that are full.
  if (lag === undefined) return blocked >= HELD_BACK || busy >= SATURATED ? 2 * TARGET * read : read;
  // A lag this small rises and falls with each fetch.
  if (lag <= read) return read;
  const arriving = Math.max(0, read + lagPerSecond);
  // Any number of workers could be spent on a long backlog, so it adds at most as much again.
  return arriving + Math.min(lag / CATCH_UP_SECONDS, Math.max(arriving, read));
}

/** `demand` is how busy the busiest worker would have to be, to keep up as it is placed now. */
function moreWorkers(measured: Measurements, makeup: Makeup, demand: number, reason: string): Verdict {
  const hungry = measured.workers.find(({ starved = 0 }) => starved >= STARVED);
  if (hungry) {
    const waiting = `worker ${hungry.worker} waits for a core ${percent(hungry.starved!)} of the time`;
    return { cause: 'limited', reason: `${waiting}, so its host is short of CPU` };
  }
  const model = new LoadModel(measured, makeup, { withThreads: false });
  const { peakNow, narrowest } = model;
  const options = range(measured.workers.length, Math.min(MAX_WORKERS, model.mostWorkers))
    .map((workers) => ({ workers, share: model.peakOn(workers) / peakNow }))
    .filter(({ share }) => share * (1 + LEAST_GAIN) <= 1);
  const enough = Math.max(TARGET / demand, NEAR_BEST * Math.min(...options.map(({ share }) => share)));
  const chosen = options.find(({ share }) => share <= enough);
  if (chosen) return { cause: 'overloaded', reason, workers: chosen.workers };
  if (!narrowest) return { cause: 'limited', reason: `${reason}, but its work cannot be spread further` };
  const { spec, executors, follows } = narrowest;
  const parts = follows ? counted(spec.tasks, 'task') : counted(executors, 'executor');
  return { cause: 'limited', reason: `${reason}, but ${spec.name}, with ${parts}, cannot be spread further` };
}

/** Both ends included. */
function range(from: number, to: number): number[] {
  return Array.from({ length: Math.max(0, to - from + 1) }, (_, index) => from + index);
}
