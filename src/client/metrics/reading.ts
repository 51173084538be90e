import type { ComponentSpec } from '../../api/graph.js';
import type { Cluster } from '../../cluster/cluster.js';
import {
  slotName,
  type ExecutorAssignment,
  type WorkerAssignment,
} from '../../cluster/stores/topology-record.js';
import type { ProcessUsage, TaskReading, WorkerReading } from '../../cluster/messages/watch.js';
import { statusOf, type TopologyStatus } from '../../cluster/phase.js';
import { nothingIfUnreachable, readRecord, readSubmission, readWorkerBeats } from '../reading.js';

const ANSWER_TIMEOUT_MS = 2000;

export interface WorkerTotals {
  /** `supervisor:slot`. */
  readonly worker: string;
  /** Changes with the process, whose totals start from nothing. */
  readonly token?: string | undefined;
  readonly executors: readonly ExecutorAssignment[];
  readonly answered: boolean;
  readonly usage?: ProcessUsage | undefined;
  readonly tasks: readonly TaskReading[];
}

/** A topology's running totals at one moment. Rates come from two of them. */
export interface Totals {
  readonly name: string;
  readonly status: TopologyStatus;
  readonly at: number;
  readonly components: readonly ComponentSpec[];
  /** The components that are retrying a call. */
  readonly stuck: readonly string[];
  readonly workers: readonly WorkerTotals[];
}

/** Asks each worker. Nothing about metrics travels until somebody does. */
export async function readTotals(cluster: Cluster, name: string): Promise<Totals> {
  const record = await readRecord(cluster, name);
  const [{ graph }, beats, workers] = await Promise.all([
    readSubmission(cluster, record),
    readWorkerBeats(cluster, record),
    Promise.all((record.outcome ? [] : record.workers).map((worker) => readWorker(cluster, worker))),
  ]);
  const stuck = beats.flatMap((beat) => beat?.stuck ?? []).flatMap(({ component }) => component ?? []);
  return {
    name,
    status: statusOf(record),
    at: cluster.clock.now(),
    components: graph.components,
    stuck: [...new Set(stuck)],
    workers,
  };
}

async function readWorker({ actors, addresses }: Cluster, assigned: WorkerAssignment): Promise<WorkerTotals> {
  const { token, executors } = assigned;
  const about = { worker: slotName(assigned), token, executors };
  const tasks: TaskReading[] = [];
  while (token) {
    const request = { type: 'metrics', after: tasks.at(-1)?.task ?? 0 } as const;
    const answer = actors.ask(addresses.watch(token), request, ANSWER_TIMEOUT_MS) as Promise<WorkerReading>;
    const page = await answer.catch(nothingIfUnreachable);
    if (!page) break;
    tasks.push(...page.tasks);
    if (!page.more) return { ...about, answered: true, usage: page.usage, tasks };
  }
  return { ...about, answered: false, tasks };
}
