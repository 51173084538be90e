import { BroadcastChannel, getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { pino, type Logger } from 'pino';
import type { Log } from '../../api/log.js';
import type { LogLevel } from '../../cluster/messages/logs.js';
import { LogContext } from './log-context.js';
import { captureConsole } from './console.js';
import { LogFile } from './log-file.js';

const SHARED = 'natstorm log';
const STANDARD_ERROR = 2;

/** What a worker's threads inherit. */
interface Shared {
  readonly path: string;
  readonly bindings: Record<string, unknown>;
  readonly level: string;
  readonly rotating: Int32Array;
}

/** The log of a worker's process, or of one of its threads. It takes `console` over. */
export class WorkerLog {
  readonly log: Log;
  readonly file: LogFile;
  readonly logContext = new LogContext();
  private readonly root: Logger;
  private readonly levels = new BroadcastChannel(SHARED);

  static ofProcess(path: string, bindings: Record<string, unknown>): WorkerLog {
    const rotating = new Int32Array(new SharedArrayBuffer(4));
    const shared = { path, bindings, level: process.env.NATSTORM_LOG ?? 'info', rotating };
    setEnvironmentData(SHARED, shared);
    return new WorkerLog(shared);
  }

  /** Undefined under `run`, where output goes to the terminal as it is. */
  static ofThread(): WorkerLog | undefined {
    const shared = getEnvironmentData(SHARED) as Shared | undefined;
    return shared && new WorkerLog(shared);
  }

  private constructor(private readonly shared: Shared) {
    const { path, bindings, level, rotating } = shared;
    this.file = new LogFile(path, STANDARD_ERROR, rotating);
    this.log = this.root = pino({ level, base: { pid: process.pid, ...bindings } }, this.file);
    // What a program prints is wanted at any level.
    captureConsole(this.root.child({ console: true }, { level: 'debug' }), this.logContext);
    this.levels.onmessage = (message) => (this.root.level = (message as { data: string }).data);
    this.levels.unref();
  }

  /** In every thread, and every logger made from `log`. Without a level, the supervisor's holds. */
  setLevel(wanted: LogLevel | undefined): void {
    const level = wanted ?? this.shared.level;
    if (level === this.root.level) return;
    this.root.level = level;
    setEnvironmentData(SHARED, { ...this.shared, level });
    this.levels.postMessage(level);
  }
}
