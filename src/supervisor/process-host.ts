import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { GB, showSize } from '../values/size.js';
import { errorReportSchema, type ErrorReport } from '../cluster/error-report.js';
import { LAUNCH_VARIABLE, launchSchema, type Launch } from '../cluster/messages/launch.js';
import { overMemoryLimit } from '../cluster/memory-limit.js';
import { FORMAT, format } from '../cluster/schema.js';
import { every, type Cancel } from '../platform/clock.js';
import type { Platform } from '../platform/platform.js';
import type { SocketLock } from '../platform/socket-lock.js';
import { birthmarkOf, signal } from '../platform/processes.js';
import { hasErrorCode } from '../platform/errors.js';
import { SCAVENGE_ALONE } from '../platform/v8-flags.js';
import { variablesOf, type NatsTarget } from '../transport/nats/access.js';
import { CodeStore } from './code-store.js';
import { lockFolder } from './folder-lock.js';
import {
  stateFolderName,
  type DiskRetention,
  type Host,
  type WorkerExit,
  type WorkerSpec,
  type WorkerProcess,
} from './host.js';
import { LogReader } from './log-reader.js';
import { SweptFolders } from './swept-folders.js';
import { heapLimitFlag, ranOutOfHeap, WORKER_OVERHEAD_BYTES } from './worker-memory.js';

export const WORKER_V8_FLAGS = [
  '--max-semi-space-size=16',
  SCAVENGE_ALONE,
  // A tuple's way is a long chain of small methods, which V8's usual budget leaves as calls.
  '--max-inlined-bytecode-size-cumulative=3000',
];
const ADOPTED_POLL_MS = 100;
const DEFAULT_DISK_BYTES = 2 * GB;
const DEFAULT_LOGS_KEPT_MS = 10 * 60_000;

const pidFileSchema = z.object({
  format,
  pid: z.number().int().min(2),
  birthmark: z.string(),
  /** The worker's spec. */
  order: launchSchema
    .omit({ codeFolder: true, crashReportFile: true, memoryNoteFile: true, stateFolder: true, logFile: true })
    .extend({ digest: z.string() }),
});
type PidFile = z.infer<typeof pidFileSchema>;

export interface ProcessHostOptions extends NatsTarget {
  /** Holds code, logs, state and pid files. One supervisor at a time may use it. */
  readonly folder: string;
  readonly workerScript: string;
  /** A worker's memory limit, unless its executors need more. */
  readonly workerMemoryBytes: number;
  /** For code, logs and the state of workers that have gone. */
  readonly diskBytes?: number | undefined;
  /** How long a topology's logs outlast it. */
  readonly logsKeptMs?: number | undefined;
  /** Whether workers die with this process, in place of waiting to be adopted. */
  readonly tied?: boolean | undefined;
}

export async function openProcessHost(options: ProcessHostOptions, platform: Platform): Promise<Host> {
  const folder = resolve(options.folder);
  const lock = await lockFolder(folder);
  await mkdir(join(folder, 'workers'), { recursive: true });
  return new ProcessHost({ ...options, folder }, lock, platform);
}

/** Runs workers as processes that outlive their supervisor. */
class ProcessHost implements Host {
  readonly name = hostname();
  readonly pid = process.pid;
  readonly formerPid: number | undefined;
  readonly logs: LogReader;
  private readonly code: CodeStore;
  private readonly logFolders: SweptFolders;
  private readonly stateFolders: SweptFolders;
  private overfull = false;
  /** The workers that are running, each with the way to stop watching it. */
  private readonly watched = new Map<WorkerSpec, Cancel>();
  private closed: Promise<void> | undefined;

  constructor(
    private readonly options: ProcessHostOptions,
    private readonly lock: SocketLock,
    private readonly platform: Platform,
  ) {
    this.formerPid = lock.formerPid;
    this.code = new CodeStore(join(options.folder, 'code'), platform);
    this.logs = new LogReader(join(options.folder, 'logs'), platform.clock);
    this.stateFolders = new SweptFolders(join(options.folder, 'state'), 0);
    this.logFolders = new SweptFolders(
      join(options.folder, 'logs'),
      options.logsKeptMs ?? DEFAULT_LOGS_KEPT_MS,
    );
  }

  memoryLimitFor(neededBytes: number): number {
    const { workerMemoryBytes } = this.options;
    return neededBytes > 0
      ? Math.max(workerMemoryBytes, neededBytes + WORKER_OVERHEAD_BYTES)
      : workerMemoryBytes;
  }

  hasCode(digest: string): Promise<boolean> {
    return this.code.has(digest);
  }

  installCode(digest: string, bundle: Uint8Array): Promise<void> {
    return this.code.install(digest, bundle);
  }

  async sweep(retention: DiskRetention): Promise<void> {
    const { clock, log } = this.platform;
    const { diskBytes = DEFAULT_DISK_BYTES } = this.options;
    const codeBytes = await this.code.sweep((digest) => retention.runsCode(digest));
    const bytes =
      codeBytes + (await this.logFolders.sweep(retention.logs, diskBytes - codeBytes, clock.monotonic()));
    // The state of running workers is kept however large it is.
    await this.stateFolders.sweep(retention.state, diskBytes - bytes, clock.monotonic());
    if (bytes > diskBytes && !this.overfull)
      log.warn(
        `the code and logs of running workers take ${showSize(bytes)}, over the cap of ${showSize(diskBytes)}: raise --disk`,
      );
    this.overfull = bytes > diskBytes;
  }

  async start(spec: WorkerSpec): Promise<WorkerProcess> {
    const child = await this.spawn(spec);
    const pid = child.pid!;
    let running = true;
    const exited = new Promise<WorkerExit>((resolve) => {
      child.once('exit', (code, cause) => {
        running = false;
        // Whatever the worker started goes with it.
        signal(-pid, 'SIGKILL');
        resolve(this.reap(spec, pid, code === 0, cause ?? `exit code ${code}`));
      });
    });
    this.watched.set(spec, () => child.unref());
    try {
      const birthmark = birthmarkOf(pid);
      if (birthmark) {
        const pidFile: PidFile = { format: FORMAT, pid, birthmark, order: spec };
        writeFileSync(this.fileOf(spec, 'pid'), JSON.stringify(pidFile));
      }
    } catch (error) {
      // No later supervisor could find it.
      signal(-pid, 'SIGKILL');
      throw error;
    }
    return handleOf(spec, pid, exited, () => running);
  }

  async adopt(): Promise<WorkerProcess[]> {
    const folder = join(this.options.folder, 'workers');
    const survivors: WorkerProcess[] = [];
    for (const file of (await readdir(folder)).filter((file) => file.endsWith('.pid'))) {
      const found = this.read(join(folder, file), pidFileSchema);
      if (!found) rmSync(join(folder, file), { force: true });
      else if (birthmarkOf(found.pid) === found.birthmark) survivors.push(this.pollAdopted(found));
      else this.reap(found.order, found.pid, false, 'unwatched');
    }
    return survivors;
  }

  close(): Promise<void> {
    for (const stopWatching of this.watched.values()) stopWatching();
    return (this.closed ??= this.lock.release());
  }

  private async spawn(spec: WorkerSpec): Promise<ChildProcess> {
    const { workerScript } = this.options;
    const { digest, ...identity } = spec;
    const launch: Launch = {
      ...identity,
      codeFolder: this.code.folderOf(digest),
      crashReportFile: this.fileOf(spec, 'last-words'),
      memoryNoteFile: this.fileOf(spec, 'memory'),
      stateFolder: join(this.options.folder, 'state', stateFolderName(spec)),
      logFile: this.logOf(spec),
    };
    const heapFlag = heapLimitFlag(spec.memoryLimitBytes ?? this.options.workerMemoryBytes);
    const log = await this.openLog(spec);
    try {
      const child = spawn(process.execPath, [...WORKER_V8_FLAGS, heapFlag, workerScript], {
        detached: true,
        // A tied worker watches its end of the channel, which closes when this process dies.
        stdio: ['ignore', log, log, ...(this.options.tied ? (['ipc'] as const) : [])],
        env: { ...process.env, [LAUNCH_VARIABLE]: JSON.stringify(launch), ...variablesOf(this.options) },
      });
      await once(child, 'spawn');
      return child;
    } finally {
      closeSync(log);
    }
  }

  private async openLog(spec: WorkerSpec): Promise<number> {
    const file = this.logOf(spec);
    await mkdir(dirname(file), { recursive: true });
    return openSync(file, 'a', 0o600);
  }

  /** An adopted worker is not this process's child and sends no exit event, so it is polled. */
  private pollAdopted({ order: spec, pid, birthmark }: PidFile): WorkerProcess {
    const exited = new Promise<WorkerExit>((resolve) => {
      const cancel = every(this.platform.clock, ADOPTED_POLL_MS, () => {
        const found = birthmarkOf(pid);
        if (found === birthmark) return;
        cancel();
        if (found === undefined) signal(-pid, 'SIGKILL');
        resolve(this.reap(spec, pid, false, 'cause unknown, as an earlier supervisor started it'));
      });
      this.watched.set(spec, cancel);
    });
    return handleOf(spec, pid, exited, () => birthmarkOf(pid) === birthmark);
  }

  /** Works out why a worker exited, and removes its pid file and crash report. */
  private reap(spec: WorkerSpec, pid: number, orderly: boolean, cause: string): WorkerExit {
    this.watched.delete(spec);
    const crashReport =
      this.read(this.fileOf(spec, 'last-words'), errorReportSchema) ??
      (orderly ? undefined : this.heapExhaustion(spec, pid));
    try {
      for (const kind of ['pid', 'last-words', 'memory'] as const)
        rmSync(this.fileOf(spec, kind), { force: true });
    } catch (err) {
      this.platform.log.warn({ err }, "could not remove a dead worker's files");
    }
    return { orderly, cause, crashReport };
  }

  private heapExhaustion(spec: WorkerSpec, pid: number): ErrorReport | undefined {
    const { memoryLimitBytes: limit } = spec;
    try {
      if (limit && ranOutOfHeap(this.logOf(spec), pid))
        return {
          message: overMemoryLimit(limit, 'its JavaScript heap was full', this.fileOf(spec, 'memory')),
        };
    } catch (err) {
      this.platform.log.warn({ err }, "could not read a dead worker's log");
    }
    return undefined;
  }

  /** Undefined if the file is missing, or was cut short by its writer's death. */
  private read<T>(file: string, schema: z.ZodType<T>): T | undefined {
    try {
      return schema.parse(JSON.parse(readFileSync(file, 'utf8')));
    } catch (err) {
      if (!hasErrorCode(err, 'ENOENT'))
        this.platform.log.warn({ err, file }, 'ignored a file that cannot be read');
      return undefined;
    }
  }

  private logOf({ topology, slot }: WorkerSpec): string {
    return join(this.options.folder, 'logs', topology, `slot-${slot}.log`);
  }

  private fileOf({ token }: WorkerSpec, kind: 'pid' | 'last-words' | 'memory'): string {
    return join(this.options.folder, 'workers', `${token}.${kind}`);
  }
}

/** Signals only while the pid is still the worker's. */
function handleOf(
  spec: WorkerSpec,
  pid: number,
  exited: Promise<WorkerExit>,
  isRunning: () => boolean,
): WorkerProcess {
  return {
    spec,
    pid,
    exited,
    stop() {
      if (isRunning()) signal(pid, 'SIGTERM');
    },
    kill() {
      if (isRunning()) signal(-pid, 'SIGKILL');
    },
  };
}
