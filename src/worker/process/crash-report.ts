import { writeFileSync } from 'node:fs';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { Activity } from '../model/activity.js';
import type { Suspect } from './watchdog.js';

/** Tells the supervisor why a worker died, and which component was at work. A dying process can only write a file. */
export class CrashReport {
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
