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

  /** Of those who have reported. */
  each<T>(pick: (report: Report) => T): T[] {
    return [...this.reports.values()].flatMap((report) => (report ? [pick(report)] : []));
  }
}
