import type { StoredPosition } from '../../cluster/topology-record.js';
import type { Report } from './messages.js';

/** The latest report from each worker of one generation. */
export class Roll {
  private readonly reports = new Map<string, Report | undefined>();

  constructor(tokens: readonly string[]) {
    for (const token of tokens) this.reports.set(token, undefined);
  }

  get tokens(): string[] {
    return [...this.reports.keys()];
  }

  /** False for a stranger's report, or one that has been overtaken. */
  enter(report: Report): boolean {
    if (!this.reports.has(report.token)) return false;
    if (report.sequence <= (this.reports.get(report.token)?.sequence ?? 0)) return false;
    this.reports.set(report.token, report);
    return true;
  }

  all(holds: (report: Report) => unknown): boolean {
    for (const report of this.reports.values()) if (!report || !holds(report)) return false;
    return true;
  }

  find<T>(pick: (report: Report) => T | undefined): T | undefined {
    return [...this.reports.values()]
      .map((report) => report && pick(report))
      .find((found) => found !== undefined);
  }

  /** The stored positions, brought up to date with the reported ones. */
  positions(stored: readonly StoredPosition[]): StoredPosition[] {
    const reported = [...this.reports.values()].flatMap((report) => report?.positions ?? []);
    const byTask = new Map([...stored, ...reported].map((position) => [position.task, position]));
    return [...byTask.values()].sort((a, b) => a.task - b.task);
  }
}
