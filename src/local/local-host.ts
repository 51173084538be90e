import { join } from 'node:path';
import type { Cluster } from '../cluster/cluster.js';
import { FORMAT } from '../cluster/schema.js';
import { PROTOCOL } from '../cluster/stores/heartbeats.js';
import { SystemDisk, type Disk } from '../platform/disk.js';
import { MemoryDisk } from '../platform/memory-disk.js';
import {
  stateFolderName,
  type Host,
  type WorkerExit,
  type WorkerSpec,
  type WorkerProcess,
} from '../supervisor/host.js';
import { Worker, type WorkerOptions } from '../worker/worker.js';

/** Where a local worker's code comes from. */
export interface CodeSource {
  has(digest: string): boolean;
  install(digest: string, bundle: Uint8Array): Promise<void>;
  folderOf(digest: string): string;
  load(digest: string): Promise<unknown>;
}

/** One worker's own connection, as a process would have. */
export interface Connection {
  readonly cluster: Cluster;
  close(): Promise<void>;
}

export type LocalWorkerOptions = Pick<
  WorkerOptions,
  | 'patienceMs'
  | 'resources'
  | 'startThread'
  | 'onBuilt'
  | 'onDeadLetter'
  | 'onSend'
  | 'onStep'
  | 'taskClock'
  | 'idleSteps'
  | 'capsTime'
  | 'stateCacheBytes'
> & {
  /** For state. Without it, files are kept in memory. */
  readonly folder?: string | undefined;
  /** The memory of this process. Tests leave it out, since it is slow to read for each simulated second. */
  readonly rssBytes?: () => number;
};

/** Runs a supervisor's workers inside this process. */
export class LocalHost implements Host {
  readonly name = 'local';
  readonly pid = process.pid;
  readonly workers = new Set<Worker>();
  private readonly disk: Disk;

  constructor(
    private readonly connect: () => Promise<Connection>,
    private readonly code: CodeSource,
    private readonly options: LocalWorkerOptions,
  ) {
    this.disk = options.folder ? new SystemDisk() : new MemoryDisk();
  }

  async hasCode(digest: string): Promise<boolean> {
    return this.code.has(digest);
  }

  installCode(digest: string, bundle: Uint8Array): Promise<void> {
    return this.code.install(digest, bundle);
  }

  async start(spec: WorkerSpec): Promise<WorkerProcess> {
    const connection = await this.connect();
    const { workerBeats } = connection.cluster;
    const { rssBytes = () => 0 } = this.options;
    const worker = new Worker(connection.cluster, {
      ...this.options,
      launch: {
        ...spec,
        codeFolder: this.code.folderOf(spec.digest),
        stateFolder: join(this.options.folder ?? '', 'state', stateFolderName(spec)),
        crashReportFile: '',
        memoryNoteFile: '',
      },
      disk: this.disk,
      pid: this.pid,
      loadTopology: () => this.code.load(spec.digest),
      heartbeat(stats) {
        // The next beat makes up for one that fails.
        workerBeats
          .put(spec.token, { format: FORMAT, protocol: PROTOCOL, rssBytes: rssBytes(), ...stats })
          .catch(() => {});
      },
    });
    this.workers.add(worker);
    const exited = worker.exited.then(async (): Promise<WorkerExit> => {
      this.workers.delete(worker);
      await connection.close();
      return { orderly: true, cause: 'its work was over' };
    });
    return { spec, pid: this.pid, exited, stop: () => worker.stop(), kill: () => worker.abort() };
  }

  crashWorkers(): void {
    for (const worker of this.workers) worker.abort();
  }

  async adopt(): Promise<WorkerProcess[]> {
    return [];
  }
}
