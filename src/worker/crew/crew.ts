import type { Answer } from '../../actors/actor-system.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { WorkerBeat } from '../../cluster/heartbeats.js';
import type { ExecutorAssignment, TopologyRecord } from '../../cluster/topology-record.js';
import type { TappedTuple, TapRequest, TaskReading } from '../../cluster/watch-messages.js';
import type { BarrierOrder } from '../checkpoints/messages.js';
import type { Order, Progress } from '../coordination/messages.js';

export type Vitals = Pick<WorkerBeat, 'counts' | 'stuck'>;

/** Progress without the positions, which cost more to work out. */
export type Standing = Omit<Progress, 'positions'>;

export const NOT_RUNNING: Answer = {
  ok: false,
  error: 'its task is not running here: try again once the topology is active',
};

/** Some of a worker's tasks, and the executors that run them in the current generation. */
export interface Crew {
  /** Ends the last generation, so that its trees replay, and opens the tasks that are new here. */
  adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void;
  /** For `release`, `staying` is what the planned move leaves with this crew. */
  follow(order: Order, staying: readonly ExecutorAssignment[]): void;
  hearBarriers(order: BarrierOrder): void;
  standing(): Standing;
  positions(): Progress['positions'];
  vitals(): Vitals;
  /** Of its open tasks with ids above `after`: at least the first `limit`. */
  readings(after: number, limit: number): Promise<TaskReading[]>;
  tap(request: TapRequest): Promise<TappedTuple[]>;
  /** Resolves to the ids of those that were still stuck. */
  skip(ids: readonly string[]): Promise<string[]>;
  /** Undefined if the task is not running here. */
  replay(task: number, input: number, tuple: unknown): Promise<Answer> | undefined;
  /** Stops the executors. Their trees replay if there is another generation. */
  halt(): void;
  /** Closes every task, then the resources. Resolves to the first error in that. */
  close(): Promise<ErrorReport | undefined>;
  /** Stops at once, running no hooks. */
  abort(): void;
}
