import { amount, duration, HELD_BACK, percent, SATURATED } from '../../values/quantities.js';
import type { ComponentMetrics, Measurements, TaskMetrics, WorkerMetrics } from './measurements.js';

/** A spout is behind when its lag is this many seconds of what it reads. */
const BEHIND_SECONDS = 10;
/** With fewer tuples than this at the busiest task, a lopsided share may be chance. */
const LEAST_TUPLES = 100;

/** How many workers is for `scaling-advice.ts` to say. */
const NEEDS_CORES = 'speed up its code, or spread it over more workers';

/** What kind of limit a bottleneck is. `source` is a spout that is behind, and `sink` a bolt that is slow but not busy. */
export type BottleneckCause = 'computing' | 'awaiting' | 'skew' | 'rate' | 'stuck' | 'source' | 'sink';

export interface Finding {
  readonly kind: 'bottleneck' | 'skew' | 'silence' | 'waiting' | 'late' | 'ahead';
  /** Set in a bottleneck. */
  readonly cause?: BottleneckCause | undefined;
  readonly component?: string | undefined;
  readonly worker?: string | undefined;
  /** What is so, and the evidence. */
  readonly message: string;
  readonly advice: string;
}

/** What limits a topology's pace, in words. Empty when its bolts keep up with its spouts. */
export function diagnose(measured: Measurements): Finding[] {
  const silences = measured.workers.flatMap((worker) => silenceOf(worker, measured) ?? []);
  // While a part is missing, starting or draining, the load of the rest says nothing of the usual pace.
  if (silences.length > 0 || !measured.steady) return silences;
  const components = measured.components.filter((component) => component.measured);
  const skews = components.flatMap((component) => skewOf(component, measured.tasks) ?? []);
  const skewed = (name: string): boolean => skews.some(({ component }) => component === name);
  const slow = components.flatMap((own) => limitOf(own, measured, skewed(own.name)) ?? []);
  const crowded = measured.workers.flatMap((worker) => crowdingOf(worker, measured) ?? []);
  const plain = [...slow, ...crowded];
  const bottlenecks = plain.length > 0 ? plain : components.flatMap((own) => waitOf(own, measured) ?? []);
  return [...bottlenecks, ...skews];
}

/** Whether a spout's lag is more than it reads in a few seconds. */
export function isBehind({ lag = 0, readPerSecond }: ComponentMetrics): boolean {
  return lag > Math.max(LEAST_TUPLES, readPerSecond * BEHIND_SECONDS);
}

/** A component that is at a limit of its own. */
function limitOf(own: ComponentMetrics, measured: Measurements, skewed: boolean): Finding | undefined {
  const { kind, busy, running, rateLimit, latencyMs } = own;
  const holding = heldBackBy(own, measured);
  const found = (cause: BottleneckCause, evidence: string, advice: string): Finding =>
    bottleneck(own, cause, evidence + holding, advice);
  if (own.stuck && holding)
    return found(
      'stuck',
      'it is retrying a call that keeps failing',
      `see "natstorm errors ${measured.name}"`,
    );
  const rate = kind === 'spout' ? own.emittedPerSecond : own.executedPerSecond;
  if (rateLimit !== undefined && rate >= rateLimit * SATURATED && (holding || (own.lag ?? 0) > rate))
    return found('rate', `it is held to its rate of ${amount(rateLimit)} a second`, 'raise its "rate"');
  if (busy < SATURATED || own.stuck) return undefined;

  const awaits = running < busy / 2;
  const each = kind === 'bolt' && latencyMs ? `, at ${duration(latencyMs.mean)} a tuple` : '';
  const evidence = `it is busy ${percent(busy)} of the time, ${awaits ? 'awaiting its calls' : 'computing'}${each}`;
  // While the hot task is the smaller part of its executor, spreading the other tasks still helps.
  if (skewed && measured.tasks.some((task) => task.component === own.name && task.busy >= busy / 2))
    return found('skew', evidence, 'its keys are skewed, so more executors will not help: spread the keys');
  if (!awaits) {
    const spreads = !own.thread && own.executors < own.tasks;
    return found('computing', evidence, spreads ? NEEDS_CORES : moreExecutors(own, measured));
  }
  if (own.stateful)
    return found('awaiting', evidence, 'give it more "tasks", as each awaits one call at a time');
  return found('awaiting', evidence, 'raise its "concurrency", or speed up what it calls');
}

/** A worker whose components are each within bounds, but fill its event loop between them. */
function crowdingOf({ worker, loop = 0 }: WorkerMetrics, measured: Measurements): Finding | undefined {
  if (loop < SATURATED) return undefined;
  const here = measured.executors.filter((executor) => executor.worker === worker);
  const shares = measured.components
    .filter(({ thread }) => !thread)
    .map((own) => {
      const executors = here.filter(({ component }) => component === own.name);
      return {
        own,
        share: executors.reduce((sum, { running }) => sum + running, 0),
        named: executors.some(({ running }) => running >= SATURATED),
      };
    });
  if (shares.some(({ named }) => named)) return undefined;
  const [most] = shares.filter(({ share }) => share >= 0.1).sort((a, b) => b.share - a.share);
  const taker = most ? `, and ${most.own.name} takes the most (${percent(most.share)})` : '';
  return {
    kind: 'bottleneck',
    cause: 'computing',
    worker,
    component: most?.own.name,
    message: `worker ${worker} is the bottleneck: its event loop is busy ${percent(loop)} of the time${taker}`,
    advice: NEEDS_CORES,
  };
}

/** When nothing is saturated: the place where tuples wait all the same. */
function waitOf(own: ComponentMetrics, measured: Measurements): Finding | undefined {
  const { lag = 0, busy, blocked, queued, readPerSecond } = own;
  const waitsForOthers = measured.tasks.some(
    ({ component, time }) => component === own.name && time?.heldBack,
  );
  if (blocked >= HELD_BACK || waitsForOthers) return undefined;
  if (readPerSecond > 0 && isBehind(own)) {
    const evidence = `it is ${amount(lag)} behind its source, though the bolts have room`;
    return bottleneck(
      own,
      'source',
      evidence,
      `${moreExecutors(own, measured)}, or have it read more at a time`,
    );
  }
  const holding = heldBackBy(own, measured);
  if (!holding || (queued === 0 && busy < 0.5)) return undefined;
  if (busy >= HELD_BACK)
    return bottleneck(
      own,
      'computing',
      `it is busy ${percent(busy)} of the time${holding}`,
      moreExecutors(own, measured),
    );
  const advice = 'look at how long its commits, or the storing of checkpoints and dead letters, take';
  return bottleneck(own, 'sink', `it takes tuples slowly, though it is not busy${holding}`, advice);
}

function silenceOf(
  { worker, answered, unheard }: WorkerMetrics,
  { name }: Measurements,
): Finding | undefined {
  if (unheard.length === 0) return undefined;
  const cause = answered
    ? `gave no figures for ${unheard.join(', ')}: a task there is still opening, or a call is blocking its thread`
    : `does not answer: it is starting or gone, or a call in ${unheard.join(' or ')} is blocking its event loop`;
  const advice = `if that lasts, see "natstorm errors ${name}" and "natstorm logs ${name} --worker ${worker}"`;
  return { kind: 'silence', worker, message: `worker ${worker} ${cause}`, advice };
}

function skewOf(own: ComponentMetrics, all: readonly TaskMetrics[]): Finding | undefined {
  const keyed = own.inputs.find(({ grouping }) => ['byFields', 'partialKey', 'custom'].includes(grouping));
  const tasks = all.filter(({ component }) => component === own.name);
  if (!keyed || tasks.length < 2 || tasks.length < own.tasks) return undefined;
  const counts = comparableCounts(tasks);
  const most = Math.max(...counts);
  const share = most / counts.reduce((sum, count) => sum + count, 0);
  // Any real text has a word that doubles some task's share. That matters once it could fill an executor.
  const telling = Math.min(0.75, Math.max(2 / tasks.length, Math.min(0.25, 1.5 / own.executors)));
  if (most < LEAST_TUPLES || share < telling) return undefined;
  const { id, worker } = tasks[counts.indexOf(most)]!;
  const key = keyed.fields ? `by ${keyed.fields.join(', ')}` : 'by its custom grouping';
  return {
    kind: 'skew',
    component: own.name,
    worker,
    message: `${own.name} has key skew: task ${id} gets ${percent(share)} of its tuples, where an even share ${key} would be ${percent(1 / tasks.length)}`,
    advice:
      keyed.grouping === 'byFields'
        ? 'group by a finer key, or use partialKey and merge the parts in a further bolt'
        : 'group by a finer key',
  };
}

/** Those of the window, if it has enough. Else the totals, which compare only if the tasks started together. */
function comparableCounts(tasks: readonly TaskMetrics[]): number[] {
  const recent = tasks.map(({ latencyMs }) => latencyMs?.count ?? 0);
  const ages = tasks.map(({ ageMs }) => ageMs);
  const together = Math.max(...ages) - Math.min(...ages) <= Math.max(2000, Math.max(...ages) / 10);
  return Math.max(...recent) < LEAST_TUPLES && together ? tasks.map(({ executed }) => executed) : recent;
}

function heldBackBy({ inputs }: ComponentMetrics, { executors }: Measurements): string {
  const held = executors.filter(
    ({ component, blocked }) => blocked >= HELD_BACK && inputs.some(({ from }) => from === component),
  );
  const names = [...new Set(held.map(({ component }) => component))];
  return names.length > 0 ? `, and holds back ${names.join(', ')}` : '';
}

function moreExecutors({ name, executors, tasks }: ComponentMetrics, measured: Measurements): string {
  if (executors >= tasks) return 'submit it with more "parallelism"';
  const wanted = Math.min(tasks, executors * 2);
  return `add executors with "natstorm rebalance ${measured.name} --parallelism ${name}=${wanted}"`;
}

function bottleneck(
  { name }: ComponentMetrics,
  cause: BottleneckCause,
  evidence: string,
  advice: string,
): Finding {
  return {
    kind: 'bottleneck',
    cause,
    component: name,
    message: `${name} is the bottleneck: ${evidence}`,
    advice,
  };
}
