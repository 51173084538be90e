import { writeFileSync } from 'node:fs';
import { reportOf, type ErrorReport } from '../../cluster/error-report.js';
import type { Log } from '../../platform/log.js';
import type { Activity } from '../activity.js';

export interface Suspect {
  readonly name: string;
  readonly timeoutMs: number | undefined;
}

/** Tells the supervisor why a worker died, and which component was at work. A dying process can only write a file. */
export class LastWords {
  /** The topology's components, by rank. */
  suspects: readonly Suspect[] = [];
  private exiting = false;

  constructor(
    private readonly file: string,
    private readonly activity: Activity,
  ) {}

  get atWork(): Suspect[] {
    return this.activity.suspects().flatMap((rank) => this.suspects[rank] ?? []);
  }

  write(report: ErrorReport): void {
    const names = this.atWork.map(({ name }) => name);
    const blame =
      names.length > 1
        ? { message: `${report.message}; calls were under way in ${names.join(', ')}` }
        : { component: names[0] };
    writeFileSync(this.file, JSON.stringify({ ...report, ...blame }));
  }

  watchProcess(log: Log): void {
    process.on('uncaughtException', (error) => {
      const report = reportOf(error);
      log.error({ err: error }, 'an uncaught error ends this worker');
      this.write({ ...report, message: `uncaught error: ${report.message}` });
      this.exit(1);
    });
    process.on('exit', (code) => {
      if (this.exiting) return;
      this.write(reportOf(new Error(`process.exit(${code}) was called: throw instead, or end the input`)));
      // To a supervisor, 0 means that the worker's work was over.
      process.exitCode = code || 1;
    });
  }

  exit(code: number): never {
    this.exiting = true;
    process.exit(code);
  }
}
