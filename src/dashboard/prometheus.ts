import { Registry, type Metric } from 'prom-client';
import {
  countUpTo,
  CommandError,
  NoSuchTopology,
  UnreadableRecord,
  type Client,
  type Distribution,
  type ScalingAdvice,
  type TaskReading,
  type TopologyReport,
  type Totals,
} from '../client/index.js';
import type { ScrapedAdvice } from './scraped-advice.js';

export const PROMETHEUS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

const powersOfFour = (from: number, to: number): number[] =>
  Array.from({ length: to - from + 1 }, (_, index) => 4 ** (from + index));
/** From a microsecond to a minute. */
const LATENCY_EDGES_MS = powersOfFour(-5, 8);
/** Nothing is known of what users measure. */
const OWN_EDGES = powersOfFour(-5, 15);
/** So that two components can use one name for different kinds. Prometheus's linter forbids the kind's own word. */
const OWN_ENDINGS = { counter: '', gauge: '_value', histogram: '_observed' };

type Labels = Record<string, string | number>;

interface Family {
  readonly name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly values: { metricName?: string; labels: Labels; value: number }[];
}

/** The samples of one scrape. They were counted in the workers, so prom-client only writes them out. */
class Scrape {
  private readonly families = new Map<string, Family>();

  counter(name: string, help: string, labels: Labels, value: number | undefined): void {
    if (value !== undefined) this.family(`${name}_total`, help, 'counter').values.push({ labels, value });
  }

  gauge(name: string, help: string, labels: Labels, value: number | undefined): void {
    if (value !== undefined) this.family(name, help, 'gauge').values.push({ labels, value });
  }

  histogram(name: string, help: string, labels: Labels, of: Distribution, edges: number[], per = 1): void {
    const family = this.family(name, help, 'histogram');
    const add = (part: string, value: number, more?: Labels): void =>
      void family.values.push({
        metricName: `${family.name}_${part}`,
        labels: { ...labels, ...more },
        value,
      });
    for (const edge of edges) add('bucket', countUpTo(of, edge), { le: edge / per });
    add('bucket', of.count, { le: '+Inf' });
    add('sum', of.sum / per);
    add('count', of.count);
  }

  text(): Promise<string> {
    const registry = new Registry();
    for (const family of this.families.values())
      registry.registerMetric({ name: family.name, get: () => family } as unknown as Metric);
    return registry.metrics();
  }

  private family(shortName: string, help: string, type: Family['type']): Family {
    const name = `natstorm_${shortName}`;
    if (!this.families.has(name)) this.families.set(name, { name, help, type, values: [] });
    return this.families.get(name)!;
  }
}

/** The whole cluster's metrics, in Prometheus's text format. */
export async function prometheusText(client: Client, advice: ScrapedAdvice): Promise<string> {
  const scrape = new Scrape();
  const [{ nimbuses, supervisors, storage }, topologies] = await Promise.all([
    client.cluster(),
    client.list(),
  ]);
  scrape.gauge('nimbuses', 'Nimbuses that are alive.', {}, nimbuses.length);
  scrape.gauge('storage_used_bytes', 'What all streams of the NATS account hold.', {}, storage?.used);
  scrape.gauge(
    'storage_limit_bytes',
    'The most that JetStream will store for the account.',
    {},
    storage?.limit,
  );
  for (const { id: supervisor, slots, workers } of supervisors) {
    scrape.gauge('slots', "A supervisor's slots.", { supervisor }, slots);
    scrape.gauge('slots_used', "A supervisor's slots with a worker in them.", { supervisor }, workers.length);
  }
  const readOne = async (name: string): Promise<[TopologyReport, Totals, ScalingAdvice]> => {
    const [report, totals] = await Promise.all([client.status(name), client.totals(name)]);
    return [report, totals, await advice.of(report.run, totals)];
  };
  const read = topologies.map(({ name, status }) =>
    readOne(name).catch((error: unknown) => {
      if (error instanceof UnreadableRecord) return addStatus(scrape, name, 'unreadable');
      // It was killed after it was listed.
      if (error instanceof NoSuchTopology) return;
      if (!(error instanceof CommandError)) throw error;
      addStatus(scrape, name, status);
    }),
  );
  for (const found of await Promise.all(read)) if (found) addTopology(scrape, ...found);
  return scrape.text();
}

function addStatus(scrape: Scrape, topology: string, status: string): void {
  scrape.gauge('topology_status', "1, with the topology's status as a label.", { topology, status }, 1);
}

function addTopology(scrape: Scrape, report: TopologyReport, totals: Totals, scaling: ScalingAdvice): void {
  const { name: topology, status, checkpoint, deadLetters, stuck } = report;
  const gauge = (name: string, help: string, value: number | undefined): void =>
    scrape.gauge(name, help, { topology }, value);
  addStatus(scrape, topology, status);
  gauge('workers', 'The workers that it has.', report.workers.length);
  gauge('workers_advised', 'The workers that its load needs.', scaling.workers);
  gauge('dead_letters', 'Dead letters that are stored.', deadLetters);
  gauge('stuck_calls', 'Calls that are being retried.', stuck.length);
  gauge('checkpoint_timestamp_seconds', 'When the last checkpoint was taken.', seconds(checkpoint?.at));
  gauge('checkpoint_duration_seconds', 'How long the last checkpoint took.', seconds(checkpoint?.tookMs));
  gauge('checkpoint_bytes', 'The state that the last checkpoint wrote.', checkpoint?.bytes);

  const spouts = new Set(totals.components.filter(({ kind }) => kind === 'spout').map(({ name }) => name));
  for (const { worker, answered, usage, tasks } of totals.workers) {
    const labels = { topology, worker };
    scrape.gauge('worker_up', 'Whether the worker answered this scrape.', labels, Number(answered));
    scrape.gauge('worker_memory_bytes', 'Resident memory.', labels, usage?.rssBytes);
    scrape.counter('worker_cpu_seconds', 'CPU time of all threads.', labels, seconds(usage?.cpuMs));
    scrape.counter(
      'worker_loop_seconds',
      'Time its event loop was at work.',
      labels,
      seconds(usage?.activeMs),
    );
    for (const task of tasks) addTask(scrape, topology, task, spouts.has(task.component));
  }
}

function addTask(scrape: Scrape, topology: string, reading: TaskReading, isSpout: boolean): void {
  const { component, task, latencyMs } = reading;
  const labels = { topology, component, task };
  scrape.counter('tuples_emitted', 'Tuples out.', labels, reading.emitted);
  scrape.counter('tuples_replayed', 'Tuples that were sent again.', labels, reading.replayed);
  for (const [cause, count] of Object.entries(reading.failures))
    scrape.counter('failures', 'Calls and tuples that went wrong.', { ...labels, cause }, count);
  for (const state of ['busy', 'blocked', 'idle'] as const)
    scrape.counter('task_seconds', "A task's time.", { ...labels, state }, seconds(reading[`${state}Ms`]));
  if (isSpout) {
    const help = 'From the emit of a tuple until all that came of it is done.';
    scrape.histogram('complete_latency_seconds', help, labels, latencyMs, LATENCY_EDGES_MS, 1000);
  } else {
    const help = 'The time that a call of execute takes.';
    scrape.histogram('execute_latency_seconds', help, labels, latencyMs, LATENCY_EDGES_MS, 1000);
    scrape.counter('tuples_executed', 'Tuples in.', labels, reading.executed);
    scrape.gauge('queued_tuples', 'Tuples waiting for the task.', labels, reading.queued);
  }
  scrape.gauge('pending_tuples', 'Tuple trees that are not done.', labels, reading.pending);
  scrape.gauge('source_lag', 'Entries of the source that are yet to be read.', labels, reading.lag);
  scrape.gauge('watermark_seconds', 'How far event time has come.', labels, seconds(reading.watermark));
  const { time } = reading;
  scrape.gauge(
    'watermark_still_seconds',
    'How long event time has stood still.',
    labels,
    seconds(time?.stillMs),
  );
  scrape.counter('tuples_late', 'Tuples that missed a result.', labels, time?.late);
  scrape.gauge(
    'needed_lag_seconds',
    'The lag that covers the late tuples.',
    labels,
    seconds(time?.neededLagMs),
  );
  scrape.counter('tuples_ahead', 'Tuples dated too far ahead to move event time.', labels, time?.ahead);
  scrape.gauge('state_bytes', "About how large the task's stored state is.", labels, reading.stateBytes);
  const { state } = reading;
  scrape.gauge('state_keys', "The entries in the task's stores.", labels, state?.keys);
  scrape.gauge('state_memory_bytes', 'About how much of its state is in memory.', labels, state?.memoryBytes);
  scrape.gauge('state_disk_bytes', "Its share of its executor's files.", labels, state?.diskBytes);
  scrape.counter('state_reads', 'Keys looked for in its stores.', labels, state?.reads);
  scrape.counter('state_cache_misses', 'Those that memory did not settle.', labels, state?.misses);
  for (const own of reading.own) {
    const [name, help] = [`user_${own.name}${OWN_ENDINGS[own.kind]}`, `A ${own.kind} from task.metrics.`];
    if (own.kind === 'histogram') scrape.histogram(name, help, labels, own.values, OWN_EDGES);
    else scrape[own.kind](name, help, labels, own.value);
  }
}

function seconds(ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : ms / 1000;
}
