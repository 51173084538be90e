import type { ErrorReport } from '../cluster/error-report.js';
import type { Launch } from '../cluster/launch.js';

/** The part of a Launch that the supervisor decides; the host adds the paths. */
export type WorkerOrder = Omit<Launch, 'codeFolder' | 'lastWordsFile'> & { readonly digest: string };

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

/** A supervisor's machine: real processes and a disk, or workers inside this process. */
export interface Host {
  readonly name: string;
  /** The supervisor's own. */
  readonly pid: number;
  /** That of the supervisor which ran here last, if it is known to have died. */
  readonly formerPid?: number | undefined;
  hasCode(digest: string): Promise<boolean>;
  /** The bytes have been checked against the digest. */
  installCode(digest: string, bundle: Uint8Array): Promise<void>;
  start(order: WorkerOrder): Promise<WorkerProcess>;
  /** The workers that an earlier supervisor left running here. */
  adopt(): Promise<WorkerProcess[]>;
  /** Lets another supervisor have the host. Workers that are still running go on. */
  close?(): Promise<void>;
}
