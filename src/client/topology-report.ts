import type { Guarantee } from '../api/graph.js';
import { warningsOf } from '../graph/validate.js';
import type { CheckpointPointer, Unwritten } from '../cluster/stores/checkpoint-record.js';
import type { ErrorReport } from '../cluster/error-report.js';
import type { Counts, WorkerBeat } from '../cluster/stores/heartbeats.js';
import type { LogLevel } from '../cluster/messages/logs.js';
import type { Submission } from '../cluster/stores/submission.js';
import {
  howToRestart,
  isResumable,
  targetRelease,
  type Autoscale,
  type ExecutorAssignment,
  type TopologyRecord,
} from '../cluster/stores/topology-record.js';
import { statusOf, type TopologyStatus } from '../cluster/phase.js';
import { maskArgs, maskReport } from './masking.js';
import type { StuckTuple } from './stuck-tuple.js';
import { stuckTuples } from './stuck.js';

export interface TopologySummary {
  readonly name: string;
  readonly run: string;
  readonly status: TopologyStatus;
  readonly submittedAt: number;
  readonly workers: number;
  readonly wantedWorkers: number;
  /** Says so when the topology lacks slots, does not fit, or can be resumed; in a list, also when it is stuck. */
  readonly note?: string | undefined;
}

/** One whose record is damaged, or was written by a newer natstorm. */
export interface UnreadableTopology {
  readonly name: string;
  readonly status: 'unreadable';
  /** Why, and what to do. */
  readonly note: string;
}

export interface WorkerReport {
  readonly supervisor: string;
  readonly slot: number;
  /** Null until a process has started in the slot. */
  readonly pid: number | null;
  readonly rssBytes?: number | undefined;
  readonly executors: readonly ExecutorAssignment[];
}

/** The counts are those of the worker processes now running, since each started. */
export interface ComponentReport extends Omit<Counts, 'component'> {
  readonly name: string;
  readonly kind: 'spout' | 'bolt';
  readonly executors: number;
  readonly tasks: number;
}

export interface CheckpointReport {
  readonly number: number;
  readonly at: number;
  /** None is stored while nothing changes, so a quiet topology's grows old. */
  readonly ageMs: number;
  readonly tookMs?: number | undefined;
  /** Of the state that it wrote, which is what had changed. */
  readonly bytes?: number | undefined;
  /** What it holds for sinks to write. While the topology runs, they write it at once. */
  readonly unwritten?: readonly Unwritten[] | undefined;
}

export type AutoscaleReport = Omit<Autoscale, 'trial' | 'undone'>;

export interface TopologyReport extends Omit<TopologySummary, 'workers'> {
  readonly guarantee: Guarantee;
  /** Spouts with no `position`: what they had in flight is lost with their worker. */
  readonly cannotRewind: readonly string[];
  /** What the graph does that is allowed, but probably not meant. */
  readonly warnings: readonly string[];
  /** One for each storage limit that is near, whichever topology has taken the room. */
  readonly storageWarnings: readonly string[];
  readonly checkpoint?: CheckpointReport | undefined;
  readonly workers: readonly WorkerReport[];
  readonly components: readonly ComponentReport[];
  readonly stuck: readonly StuckTuple[];
  /** Under this name, from any run. */
  readonly deadLetters: number;
  readonly failure?: ErrorReport | undefined;
  /** Absent unless it has been set. */
  readonly logLevel?: LogLevel | undefined;
  /** Absent while it is off. */
  readonly autoscale?: AutoscaleReport | undefined;
  /** With secrets masked. */
  readonly args: Readonly<Record<string, string>>;
}

type Beats = readonly (WorkerBeat | undefined)[];

export function summaryOf(record: TopologyRecord): TopologySummary {
  const { name, run, submittedAt, wantedWorkers, outcome } = record;
  // An ended run's slots are free, whatever its record still lists.
  const workers = outcome ? 0 : record.workers.length;
  return { name, run, status: statusOf(record), submittedAt, workers, wantedWorkers, note: noteOn(record) };
}

export function checkpointReport(pointer: CheckpointPointer, now: number): CheckpointReport {
  const { stamp, at, tookMs, bytes, unwritten } = pointer;
  return { number: stamp[0], at, ageMs: Math.max(0, now - at), tookMs, bytes, unwritten };
}

export function topologyReport(
  record: TopologyRecord,
  { graph, args }: Pick<Submission, 'graph' | 'args'>,
  beats: Beats,
  deadLetters: number,
  now: number,
): Omit<TopologyReport, 'storageWarnings'> {
  const { outcome } = record;
  const counts = beats.flatMap((beat) => beat?.counts ?? []);
  const components = graph.components.map(({ name, kind, parallelism, tasks }): ComponentReport => {
    const own = counts.filter(({ component }) => component === name);
    const total = (what: 'emitted' | 'executed' | 'replayed'): number =>
      own.reduce((sum, count) => sum + count[what], 0);
    return {
      name,
      kind,
      executors: record.parallelism.find(({ component }) => component === name)?.executors ?? parallelism,
      tasks,
      emitted: total('emitted'),
      executed: total('executed'),
      replayed: total('replayed'),
    };
  });
  const weakening = graph.components.filter(({ kind, rewindable }) => kind === 'spout' && !rewindable);
  return {
    ...summaryOf(record),
    guarantee: graph.guarantee,
    cannotRewind: graph.guarantee === 'at-most-once' ? [] : weakening.map(({ name }) => name),
    warnings: warningsOf(graph),
    checkpoint: record.checkpoint && checkpointReport(record.checkpoint, now),
    workers: (outcome ? [] : record.workers).map(({ supervisor, slot, pid, executors }, index) => ({
      supervisor,
      slot,
      pid: pid ?? null,
      rssBytes: beats[index]?.rssBytes,
      executors,
    })),
    components,
    stuck: stuckTuples(record, beats),
    deadLetters,
    failure: outcome?.kind === 'failed' ? maskReport(outcome.error) : undefined,
    logLevel: record.logLevel,
    autoscale: record.autoscale && autoscaleReport(record.autoscale),
    args: maskArgs(args),
  };
}

function autoscaleReport({ min, max, downAfterMs, last, limit }: Autoscale): AutoscaleReport {
  return { min, max, downAfterMs, last, limit };
}

/** Nimbus lowers the wanted workers to the number of executors; whoever asked for more should hear why. */
export function notingSpareWorkers(report: TopologyReport, asked: number | undefined): TopologyReport {
  const { note, wantedWorkers } = report;
  if (note || asked === undefined || asked <= wantedWorkers) return report;
  return {
    ...report,
    note: `it has executors for only ${wantedWorkers} of the ${asked} workers asked for: raise a component's parallelism`,
  };
}

function noteOn(record: TopologyRecord): string | undefined {
  if (isResumable(record) && record.stateFolder !== undefined) return howToRestart(record);
  const kept = record.checkpoint ? `checkpoint ${record.checkpoint.stamp[0]} is` : 'its positions are';
  if (isResumable(record))
    return `${kept} kept: ${howToRestart(record)}, or remove it with "natstorm kill ${record.name} --purge"`;
  if (record.outcome || record.wanted === 'killed') return undefined;
  if (record.shortage) return `it cannot be placed: ${record.shortage}`;
  const has = (record.move ?? record).workers.length;
  const { wantedWorkers } = record;
  // A served job wants as many workers as it has replicas.
  if (targetRelease(record))
    return has === 0 ? 'it is waiting for a replica: start one with "natstorm serve"' : undefined;
  const advice = 'start another supervisor, or kill another topology';
  if (has === 0) return `it is waiting for slots, as none is free: ${advice}`;
  if (has >= wantedWorkers) return undefined;
  return `it has ${has} of the ${wantedWorkers} workers it wants, for lack of free slots that suit it: ${advice}`;
}
