import type { ComponentSpec } from '../../api/graph.js';
import { combined, percentile, type Distribution } from '../messages/distribution.js';
import {
  FAILURE_CAUSES,
  type Failures,
  type ProcessUsage,
  type StateReading,
  type TaskReading,
} from '../messages/watch.js';
import { sum } from '../../values/sum.js';
import type {
  ComponentMetrics,
  ExecutorMetrics,
  Load,
  Measurements,
  Measures,
  OwnMetric,
  Percentiles,
  TaskMetrics,
  WorkerMetrics,
} from './measurements.js';
import type { Totals, WorkerTotals } from './totals.js';

/** A task's totals at both ends of the window. One that started within it has only the later. */
interface Span {
  readonly now: TaskReading;
  readonly before: TaskReading | undefined;
}

/** What happened between two readings. */
export function measure(earlier: Totals, later: Totals): Measurements {
  const spans: Span[] = [];
  const tasks: TaskMetrics[] = [];
  const executors: ExecutorMetrics[] = [];
  const workers = later.workers.map((totals) => {
    const { worker, token } = totals;
    const twin = earlier.workers.find((other) => other.token === token);
    const [before, now] = [byId(twin?.tasks ?? []), byId(totals.tasks)];
    for (const { component, tasks: ids } of totals.executors) {
      const own = ids.flatMap((id) => (now.has(id) ? spanOf(now.get(id)!, before.get(id)) : []));
      if (own.length === 0) continue;
      const place = { component, worker };
      executors.push({ id: ids[0]!, ...place, ...sharedLoad(own.map(loadOf)) });
      for (const span of own) {
        const about = { id: span.now.task, ...place, executor: ids[0]!, ageMs: ageOf(span.now) };
        tasks.push({ ...about, ...measuresOf([span]), ...loadOf(span), time: span.now.time });
        spans.push(span);
      }
    }
    return workerMetrics(totals, twin, now);
  });
  const components = later.components.map((spec) => componentMetrics(spec, later, spans, executors));
  const { name, status, at } = later;
  tasks.sort((a, b) => a.id - b.id);
  const steady =
    earlier.generation === later.generation && earlier.status === 'active' && status === 'active';
  return { name, status, steady, at, windowMs: at - earlier.at, components, executors, tasks, workers };
}

function componentMetrics(
  { name, kind, inputs, tasks, stateful, thread, steps = [] }: ComponentSpec,
  { stuck, workers }: Totals,
  spans: readonly Span[],
  executors: readonly ExecutorMetrics[],
): ComponentMetrics {
  const isOwn = ({ component }: { component: string }): boolean => component === name;
  const own = spans.filter(({ now }) => isOwn(now));
  const [busiest] = executors.filter(isOwn).sort((a, b) => b.busy - a.busy);
  const { busy, running, blocked, idle } = busiest ?? sharedLoad([]);
  return {
    ...{ name, kind, inputs, tasks, stateful, thread },
    executors: sum(workers, (worker) => worker.executors.filter(isOwn).length),
    rateLimit: own[0]?.now.rateLimit,
    stuck: stuck.includes(name),
    measured: own.length > 0,
    readPerSecond: kind === 'spout' ? rateOf(own, ({ read, emitted }) => read ?? emitted) : 0,
    lagPerSecond: rateOf(own, ({ lag }) => lag ?? 0),
    steps: steps.map((name, index) => {
      const given = (task: TaskReading): number => task.steps?.[index] ?? 0;
      return { name, emitted: sum(own, ({ now }) => given(now)), perSecond: rateOf(own, given) };
    }),
    ...measuresOf(own),
    ...{ busy, running, blocked, idle },
  };
}

function workerMetrics(
  { worker, answered, usage, executors }: WorkerTotals,
  twin: WorkerTotals | undefined,
  heard: ReadonlyMap<number, unknown>,
): WorkerMetrics {
  const silent = executors.filter(({ tasks }) => !tasks.every((id) => heard.has(id)));
  const grew = (what: keyof ProcessUsage): number => (usage![what] ?? 0) - (twin?.usage?.[what] ?? 0);
  const share = (ms: number): number => ms / (grew('activeMs') + grew('idleMs') || 1);
  return {
    worker,
    answered,
    unheard: [...new Set(silent.map(({ component }) => component))],
    rssBytes: usage?.rssBytes,
    cpu: usage && share(grew('cpuMs')),
    loop: usage && share(grew('activeMs')),
    starved: usage?.starvedMs === undefined ? undefined : share(grew('starvedMs')),
  };
}

function measuresOf(spans: readonly Span[]): Measures {
  const total = (pick: (reading: TaskReading) => number): number => sum(spans, ({ now }) => pick(now));
  const known = (what: 'lag' | 'watermark' | 'stateBytes'): number[] =>
    spans.flatMap(({ now }) => now[what] ?? []);
  const [lags, watermarks, sizes] = [known('lag'), known('watermark'), known('stateBytes')];
  const lates = spans.flatMap(({ now }) => now.time?.late ?? []);
  const failures = FAILURE_CAUSES.map((cause) => [cause, total(({ failures }) => failures[cause])]);
  return {
    executed: total(({ executed }) => executed),
    emitted: total(({ emitted }) => emitted),
    replayed: total(({ replayed }) => replayed),
    failures: Object.fromEntries(failures) as Failures,
    executedPerSecond: rateOf(spans, ({ executed }) => executed),
    emittedPerSecond: rateOf(spans, ({ emitted }) => emitted),
    failuresPerSecond: rateOf(spans, ({ failures }) => sum(Object.values(failures), Number)),
    latencyMs: percentilesOf(spans, ({ latencyMs }) => latencyMs),
    queued: total(({ queued }) => queued),
    pending: total(({ pending }) => pending),
    lag: lags.length > 0 ? sum(lags, Number) : undefined,
    watermark: watermarks.length > 0 ? Math.min(...watermarks) : undefined,
    late: lates.length > 0 ? sum(lates, Number) : undefined,
    ahead: total(({ time }) => time?.ahead ?? 0),
    stateBytes: sizes.length > 0 ? sum(sizes, Number) : undefined,
    state: stateMeasures(spans.filter(({ now }) => now.state)),
    own: ownMetrics(spans),
  };
}

function stateMeasures(spans: readonly Span[]): Measures['state'] {
  if (spans.length === 0) return undefined;
  const total = (what: keyof StateReading): number => sum(spans, ({ now }) => now.state![what]);
  // The counts start again at a rollback.
  const rate = (what: 'reads' | 'misses'): number =>
    Math.max(
      0,
      rateOf(spans, ({ state }) => state?.[what] ?? 0),
    );
  const cacheHits = rate('reads') > 0 ? Math.max(0, 1 - rate('misses') / rate('reads')) : undefined;
  return { keys: total('keys'), memoryBytes: total('memoryBytes'), diskBytes: total('diskBytes'), cacheHits };
}

function ownMetrics(spans: readonly Span[]): OwnMetric[] {
  const kinds = new Map(spans.flatMap(({ now }) => now.own.map(({ name, kind }) => [name, kind] as const)));
  return [...kinds].map(([name, kind]): OwnMetric => {
    const found = ({ own }: TaskReading): { value?: number; values?: Distribution } =>
      own.find((metric) => metric.name === name) ?? {};
    if (kind === 'histogram')
      return { name, kind, values: percentilesOf(spans, (task) => found(task).values) };
    const valueOf = (task: TaskReading): number => found(task).value ?? 0;
    const value = sum(spans, ({ now }) => valueOf(now));
    return kind === 'gauge'
      ? { name, kind, value }
      : { name, kind, value, perSecond: rateOf(spans, valueOf) };
  });
}

function percentilesOf(
  spans: readonly Span[],
  pick: (reading: TaskReading) => Distribution | undefined,
): Percentiles | undefined {
  const values = combined(
    spans.flatMap(({ now }) => pick(now) ?? []),
    spans.flatMap(({ before }) => (before && pick(before)) ?? []),
  );
  if (values.count === 0) return undefined;
  const at = (share: number): number => percentile(values, share);
  const { count } = values;
  return { count, mean: values.sum / count, p50: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1) };
}

function loadOf(span: Span): Load {
  const share = (what: 'busyMs' | 'runningMs' | 'blockedMs' | 'idleMs'): number =>
    Math.min(1, rateOf([span], (reading) => reading[what]) / 1000);
  return {
    busy: share('busyMs'),
    running: share('runningMs'),
    blocked: share('blockedMs'),
    idle: share('idleMs'),
  };
}

/** An executor's tasks take turns on the event loop, but await side by side. */
function sharedLoad(loads: readonly Load[]): Load {
  const running = Math.min(
    1,
    sum(loads, (load) => load.running),
  );
  const busy = Math.max(running, ...loads.map((load) => load.busy));
  const blocked = Math.min(1 - busy, Math.max(0, ...loads.map((load) => load.blocked)));
  return { busy, running, blocked, idle: 1 - busy - blocked };
}

/** Each task's window is by its own worker's clock, so delays on the way do not show. */
function rateOf(spans: readonly Span[], pick: (reading: TaskReading) => number): number {
  return sum(spans, ({ now, before }) => {
    const ms = ageOf(now) - (before ? ageOf(before) : 0);
    return ms > 0 ? (1000 * (pick(now) - (before ? pick(before) : 0))) / ms : 0;
  });
}

/** A task that has moved to a new thread in the same process has started again. */
function spanOf(now: TaskReading, before: TaskReading | undefined): Span {
  return { now, before: before && ageOf(before) < ageOf(now) ? before : undefined };
}

function ageOf({ busyMs, blockedMs, idleMs }: TaskReading): number {
  return busyMs + blockedMs + idleMs;
}

function byId(tasks: readonly TaskReading[]): Map<number, TaskReading> {
  return new Map(tasks.map((reading) => [reading.task, reading]));
}
