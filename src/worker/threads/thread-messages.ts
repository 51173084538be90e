import type { Answer } from '../../actors/actor-system.js';
import type { Graph } from '../../api/graph.js';
import type { Args } from '../../api/topology.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { ExecutorAssignment, TopologyRecord } from '../../cluster/topology-record.js';
import type { TapRequest, TaskReading } from '../../cluster/watch-messages.js';
import type { Entry } from '../../transport/transport.js';
import type { BarrierOrder } from '../checkpoints/messages.js';
import type { Mishap } from '../checkpoints/setbacks.js';
import type { Order, Progress } from '../coordination/messages.js';
import type { Standing, Vitals } from '../crew/crew.js';
import type { Folders } from '../crew/task-maker.js';

/** All that a thread needs to build the topology for itself. */
export interface ThreadSetup {
  readonly cluster: string;
  readonly run: string;
  readonly args: Args;
  readonly graph: Graph;
  readonly folders: Folders;
  readonly patienceMs: number;
  readonly notesFolder: string | undefined;
  readonly activity: SharedArrayBuffer;
  readonly logBindings: Record<string, unknown>;
}

export interface ThreadState {
  readonly generation: number;
  readonly standing: Standing;
  readonly positions: Progress['positions'];
  readonly vitals: Vitals;
}

/** What a worker does for its threads. Tuples cross as bytes, since a structured clone would change their types. */
export interface WorkerServices {
  publish(subject: string, data: Uint8Array): void;
  subscribe(subject: string): void;
  unsubscribe(subject: string): void;
  flush(): Promise<void>;
  report(error: ErrorReport): void;
  fail(error: ErrorReport): void;
  rollBack(mishap: Mishap): void;
  getBlob(key: string): Promise<Entry | undefined>;
  putBlob(key: string, value: Uint8Array): Promise<number>;
  crash(error: ErrorReport): void;
  bury(letter: Uint8Array): Promise<void>;
  update(state: ThreadState): void;
}

/** What a worker asks of one of its threads: a Crew's part, and its side of the bus. */
export interface ThreadServices {
  adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void;
  follow(order: Order, staying: readonly ExecutorAssignment[]): void;
  hearBarriers(order: BarrierOrder): void;
  readings(after: number, limit: number): Promise<TaskReading[]>;
  tap(request: TapRequest): Promise<Uint8Array>;
  skip(ids: readonly string[]): Promise<string[]>;
  replay(task: number, input: number, tuple: Uint8Array): Promise<Answer> | undefined;
  halt(): void;
  close(): Promise<ErrorReport | undefined>;
  deliver(subject: string, data: Uint8Array): void;
  setConnected(connected: boolean): void;
}
