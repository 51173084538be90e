import type { Graph } from '../../../api/graph.js';
import type { Args } from '../../../api/topology.js';
import type { RollbackCause } from '../../../cluster/stores/checkpoint-record.js';
import type { ErrorReport } from '../../../cluster/error-report.js';
import type { HeartbeatStats } from '../../../cluster/stores/heartbeats.js';
import type { StoredPosition } from '../../../cluster/stores/topology-record.js';
import type { Entry } from '../../../transport/transport.js';
import type { WorkerSettings } from '../../model/context.js';
import type { Progress } from '../../model/messages.js';
import type { HostCommand } from '../executor-host.js';

/** All that a thread needs to build the topology for itself. */
export interface ThreadSetup {
  readonly cluster: string;
  readonly args: Args;
  readonly graph: Graph;
  readonly settings: WorkerSettings;
  readonly activity: SharedArrayBuffer;
  readonly logBindings: Record<string, unknown>;
}

export interface ThreadState {
  readonly generation: number;
  readonly progress: Progress;
  readonly positions: StoredPosition[];
  readonly stats: HeartbeatStats;
}

/** What a worker does for its threads. Tuples cross as bytes, since a structured clone would change their types. */
export interface WorkerServices {
  publish(subject: string, data: Uint8Array): void;
  subscribe(subject: string): void;
  unsubscribe(subject: string): void;
  flush(): Promise<void>;
  report(error: ErrorReport): void;
  fail(error: ErrorReport): void;
  rollBack(cause: RollbackCause): void;
  getBlob(key: string): Promise<Entry | undefined>;
  putBlob(key: string, value: Uint8Array): Promise<number>;
  crash(error: ErrorReport): void;
  writeDeadLetter(letter: Uint8Array): Promise<void>;
  update(state: ThreadState): void;
}

/** What a worker asks of one of its threads: an ExecutorHost's part, and its side of the bus. */
export interface ThreadServices {
  handle(command: HostCommand): void;
  ask(query: Uint8Array): Promise<Uint8Array>;
  close(): Promise<ErrorReport | undefined>;
  deliver(subject: string, data: Uint8Array): void;
  setConnected(connected: boolean): void;
}
