import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { GB, showSize } from '../api/size.js';
import { errorReportSchema, type ErrorReport } from '../cluster/error-report.js';
import { LAUNCH_VARIABLE, launchSchema, type Launch } from '../cluster/launch.js';
import { overMemoryLimit } from '../cluster/memory-limit.js';
import { FORMAT, format } from '../cluster/schema.js';
import { every, type Cancel } from '../platform/clock.js';
import type { Platform } from '../platform/platform.js';
import { birthmarkOf, hasErrorCode, signal } from '../platform/processes.js';
import { variablesOf, type NatsTarget } from '../transport/nats/access.js';
import { CodeStore } from './code-store.js';
import { lockFolder, type FolderLock } from './folder-lock.js';
import type { Holdings, Host, WorkerExit, WorkerOrder, WorkerProcess } from './host.js';
import { LogFolders } from './log-folders.js';
import { heapLimitFlag, ranOutOfHeap, WORKER_OVERHEAD_BYTES } from './worker-memory.js';

export const WORKER_V8_FLAGS = [
  '--max-semi-space-size=16',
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
  order: launchSchema
    .omit({ codeFolder: true, lastWordsFile: true, logFile: true })
    .extend({ digest: z.string() }),
});
type PidFile = z.infer<typeof pidFileSchema>;

export interface ProcessHostOptions extends NatsTarget {
  /** Holds code, logs and pid files. One supervisor at a time may use it. */
  readonly folder: string;
  readonly workerScript: string;
  /** A worker's memory limit, unless its executors need more. */
  readonly workerMemoryBytes: number;
  /** For code and logs together. */
  readonly diskBytes?: number | undefined;
  /** How long a topology's logs outlast it. */
  readonly logsKeptMs?: number | undefined;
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
  private readonly code: CodeStore;
  private readonly logs: LogFolders;
  private overfull = false;
  /** The workers that are running, each with the way to stop watching it. */
  private readonly watched = new Map<WorkerOrder, Cancel>();
  private closed: Promise<void> | undefined;

  constructor(
    private readonly options: ProcessHostOptions,
    private readonly lock: FolderLock,
    private readonly platform: Platform,
  ) {
    this.formerPid = lock.formerPid;
    this.code = new CodeStore(join(options.folder, 'code'), platform);
    this.logs = new LogFolders(join(options.folder, 'logs'), options.logsKeptMs ?? DEFAULT_LOGS_KEPT_MS);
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

  async sweep(holdings: Holdings): Promise<void> {
    const { clock, log } = this.platform;
    const { diskBytes = DEFAULT_DISK_BYTES } = this.options;
    const codeBytes = await this.code.sweep((digest) => holdings.runsCode(digest));
    const bytes = codeBytes + (await this.logs.sweep(holdings, diskBytes - codeBytes, clock.monotonic()));
    if (bytes > diskBytes && !this.overfull)
      log.warn(
        `the code and logs of running workers take ${showSize(bytes)}, over the cap of ${showSize(diskBytes)}: raise --disk`,
      );
    this.overfull = bytes > diskBytes;
  }

  async start(order: WorkerOrder): Promise<WorkerProcess> {
    const child = await this.spawn(order);
    const pid = child.pid!;
    let running = true;
    const exited = new Promise<WorkerExit>((resolve) => {
      child.once('exit', (code, cause) => {
        running = false;
        // Whatever the worker started goes with it.
        signal(-pid, 'SIGKILL');
        resolve(this.bury(order, pid, code === 0, cause ?? `exit code ${code}`));
      });
    });
    this.watched.set(order, () => child.unref());
    try {
      const birthmark = birthmarkOf(pid);
      if (birthmark) {
        const pidFile: PidFile = { format: FORMAT, pid, birthmark, order };
        writeFileSync(this.fileOf(order, 'pid'), JSON.stringify(pidFile));
      }
    } catch (error) {
      // No later supervisor could find it.
      signal(-pid, 'SIGKILL');
      throw error;
    }
    return handleOf(order, pid, exited, () => running);
  }

  async adopt(): Promise<WorkerProcess[]> {
    const folder = join(this.options.folder, 'workers');
    const survivors: WorkerProcess[] = [];
    for (const file of (await readdir(folder)).filter((file) => file.endsWith('.pid'))) {
      const found = this.read(join(folder, file), pidFileSchema);
      if (!found) rmSync(join(folder, file), { force: true });
      else if (birthmarkOf(found.pid) === found.birthmark) survivors.push(this.follow(found));
      else this.bury(found.order, found.pid, false, 'unwatched');
    }
    return survivors;
  }

  close(): Promise<void> {
    for (const stopWatching of this.watched.values()) stopWatching();
    return (this.closed ??= this.lock.release());
  }

  private async spawn(order: WorkerOrder): Promise<ChildProcess> {
    const { workerScript } = this.options;
    const { digest, ...identity } = order;
    const launch: Launch = {
      ...identity,
      codeFolder: this.code.folderOf(digest),
      lastWordsFile: this.fileOf(order, 'last-words'),
      logFile: this.logOf(order),
    };
    const heapFlag = heapLimitFlag(order.memoryLimitBytes ?? this.options.workerMemoryBytes);
    const log = await this.openLog(order);
    try {
      const child = spawn(process.execPath, [...WORKER_V8_FLAGS, heapFlag, workerScript], {
        detached: true,
        stdio: ['ignore', log, log],
        env: { ...process.env, [LAUNCH_VARIABLE]: JSON.stringify(launch), ...variablesOf(this.options) },
      });
      await once(child, 'spawn');
      return child;
    } finally {
      closeSync(log);
    }
  }

  private async openLog(order: WorkerOrder): Promise<number> {
    const file = this.logOf(order);
    await mkdir(dirname(file), { recursive: true });
    return openSync(file, 'a', 0o600);
  }

  /** Another's child gives no sign when it exits, so it is polled. */
  private follow({ order, pid, birthmark }: PidFile): WorkerProcess {
    const exited = new Promise<WorkerExit>((resolve) => {
      const cancel = every(this.platform.clock, ADOPTED_POLL_MS, () => {
        const found = birthmarkOf(pid);
        if (found === birthmark) return;
        cancel();
        if (found === undefined) signal(-pid, 'SIGKILL');
        resolve(this.bury(order, pid, false, 'cause unknown, as an earlier supervisor started it'));
      });
      this.watched.set(order, cancel);
    });
    return handleOf(order, pid, exited, () => birthmarkOf(pid) === birthmark);
  }

  private bury(order: WorkerOrder, pid: number, orderly: boolean, cause: string): WorkerExit {
    this.watched.delete(order);
    const lastWords =
      this.read(this.fileOf(order, 'last-words'), errorReportSchema) ??
      (orderly ? undefined : this.autopsy(order, pid));
    try {
      for (const kind of ['pid', 'last-words'] as const) rmSync(this.fileOf(order, kind), { force: true });
    } catch (err) {
      this.platform.log.warn({ err }, "could not remove a dead worker's files");
    }
    return { orderly, cause, lastWords };
  }

  private autopsy(order: WorkerOrder, pid: number): ErrorReport | undefined {
    const { memoryLimitBytes: limit } = order;
    try {
      if (limit && ranOutOfHeap(this.logOf(order), pid))
        return { message: overMemoryLimit(limit, 'its JavaScript heap was full') };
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

  private logOf({ topology, slot }: WorkerOrder): string {
    return join(this.options.folder, 'logs', topology, `slot-${slot}.log`);
  }

  private fileOf({ token }: WorkerOrder, kind: 'pid' | 'last-words'): string {
    return join(this.options.folder, 'workers', `${token}.${kind}`);
  }
}

/** Signals only while the pid is still the worker's. */
function handleOf(
  order: WorkerOrder,
  pid: number,
  exited: Promise<WorkerExit>,
  isRunning: () => boolean,
): WorkerProcess {
  return {
    order,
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
