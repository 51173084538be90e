import { writeFileSync } from 'node:fs';
import { reportOf, type ErrorReport } from '../../cluster/error-report.js';
import type { Activity } from '../activity.js';
import type { Suspect } from './watchdog.js';

/** Tells the supervisor why a worker died, and which component was at work. A dying process can only write a file. */
export class LastWords {
  /** The topology's components, by rank. */
  suspects: readonly Suspect[] = [];

  constructor(
    private readonly file: string,
    private readonly activity: Activity,
  ) {}

  get atWork(): Suspect[] {
    return this.activity.suspects().flatMap((rank) => this.suspects[rank] ?? []);
  }

  write(report: ErrorReport): void {
    const names = report.component ? [report.component] : this.atWork.map(({ name }) => name);
    const blame =
      names.length > 1
        ? { message: `${report.message}; calls were under way in ${names.join(', ')}` }
        : { component: names[0] };
    writeFileSync(this.file, JSON.stringify({ ...report, ...blame }));
  }
}

/** Hears of it when users' code ends this process or thread. Returns the way to exit on purpose. */
export function onDeath(listener: (report: ErrorReport) => void): (code: number) => never {
  let expected = false;
  const exit = (code: number): never => {
    expected = true;
    process.exit(code);
  };
  process.on('uncaughtException', (error) => {
    const report = reportOf(error);
    listener({ ...report, message: `uncaught error: ${report.message}` });
    exit(1);
  });
  process.on('exit', (code) => {
    if (expected) return;
    listener(reportOf(new Error(`process.exit(${code}) was called: throw instead, or end the input`)));
    // To a supervisor, 0 means that the worker's work was over.
    process.exitCode = code || 1;
  });
  return exit;
}
