import type { ErrorReport } from '../cluster/error-report.js';
import type { Launch } from '../cluster/launch.js';

/** The part of a Launch that the supervisor decides; the host adds the paths. */
export type WorkerOrder = Omit<Launch, 'codeFolder' | 'lastWordsFile' | 'logFile'> & {
  readonly digest: string;
};

export interface WorkerExit {
  /** True for exit code 0; unknown, and so false, for an adopted process. */
  readonly orderly: boolean;
  /** For example "exit code 1" or "SIGKILL". */
  readonly cause: string;
  readonly lastWords?: ErrorReport | undefined;
}

export interface WorkerProcess {
  readonly order: WorkerOrder;
  readonly pid: number;
  /** Never rejects. */
  readonly exited: Promise<WorkerExit>;
  /** Asks it to close its tasks and exit. */
  stop(): void;
  kill(): void;
}

/** What a sweep must spare. It is asked again just before each removal. */
export interface Holdings {
  runsCode(digest: string): boolean;
  /** Whether a worker of the topology runs here, or is about to. */
  runsTopology(name: string): boolean;
  /** Whether the cluster still lists the topology, if only as one that has ended. */
  isListed(name: string): boolean;
}

/** A supervisor's machine: real processes and a disk, or workers inside this process. */
export interface Host {
  readonly name: string;
  /** The supervisor's own. */
  readonly pid: number;
  /** That of the supervisor which ran here last, if it is known to have died. */
  readonly formerPid?: number | undefined;
  /** The memory limit for a worker whose executors need so much. Absent where workers have no process. */
  memoryLimitFor?(neededBytes: number): number;
  hasCode(digest: string): Promise<boolean>;
  /** The bytes have been checked against the digest. */
  installCode(digest: string, bundle: Uint8Array): Promise<void>;
  start(order: WorkerOrder): Promise<WorkerProcess>;
  /** The workers that an earlier supervisor left running here. */
  adopt(): Promise<WorkerProcess[]>;
  /** Clears the disk of code and logs that are no longer wanted. */
  sweep?(holdings: Holdings): Promise<void>;
  /** Lets another supervisor have the host. Workers that are still running go on. */
  close?(): Promise<void>;
}
