import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { errorReportSchema } from '../cluster/error-report.js';
import { LAUNCH_VARIABLE, launchSchema, type Launch } from '../cluster/launch.js';
import { FORMAT, format } from '../cluster/schema.js';
import { every, type Cancel } from '../platform/clock.js';
import type { Platform } from '../platform/platform.js';
import { birthmarkOf, hasErrorCode, signal } from '../platform/processes.js';
import { variablesOf, type NatsTarget } from '../transport/nats/access.js';
import { CodeStore } from './code-store.js';
import { lockFolder, type FolderLock } from './folder-lock.js';
import type { Host, WorkerExit, WorkerOrder, WorkerProcess } from './host.js';

export const WORKER_V8_FLAGS = ['--max-semi-space-size=16'];
/** A log past this size is set aside when its slot next starts a worker. */
const LOG_ROTATION_BYTES = 16 * 1024 * 1024;
const ADOPTED_POLL_MS = 100;

const pidFileSchema = z.object({
  format,
  pid: z.number().int().min(2),
  birthmark: z.string(),
  order: launchSchema.omit({ codeFolder: true, lastWordsFile: true }).extend({ digest: z.string() }),
});
type PidFile = z.infer<typeof pidFileSchema>;

export interface ProcessHostOptions extends NatsTarget {
  /** Holds code, logs and pid files. One supervisor at a time may use it. */
  readonly folder: string;
  readonly workerScript: string;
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
  }

  hasCode(digest: string): Promise<boolean> {
    return this.code.has(digest);
  }

  async installCode(digest: string, bundle: Uint8Array): Promise<void> {
    await this.code.prune(new Set(Array.from(this.watched.keys(), (order) => order.digest)));
    await this.code.install(digest, bundle);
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
        resolve(this.bury(order, code === 0, cause ?? `exit code ${code}`));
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
      else this.bury(found.order, false, 'unwatched');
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
    };
    const log = await this.openLog(order);
    try {
      const child = spawn(process.execPath, [...WORKER_V8_FLAGS, workerScript], {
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

  private async openLog({ topology, slot }: WorkerOrder): Promise<number> {
    const folder = join(this.options.folder, 'logs', topology);
    await mkdir(folder, { recursive: true });
    const file = join(folder, `slot-${slot}.log`);
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    if (size > LOG_ROTATION_BYTES) renameSync(file, `${file}.1`);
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
        resolve(this.bury(order, false, 'cause unknown, as an earlier supervisor started it'));
      });
      this.watched.set(order, cancel);
    });
    return handleOf(order, pid, exited, () => birthmarkOf(pid) === birthmark);
  }

  private bury(order: WorkerOrder, orderly: boolean, cause: string): WorkerExit {
    this.watched.delete(order);
    const lastWords = this.read(this.fileOf(order, 'last-words'), errorReportSchema);
    try {
      for (const kind of ['pid', 'last-words'] as const) rmSync(this.fileOf(order, kind), { force: true });
    } catch (err) {
      this.platform.log.warn({ err }, "could not remove a dead worker's files");
    }
    return { orderly, cause, lastWords };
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
