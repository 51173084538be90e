import type { Report } from '../model/messages.js';

/** The latest report from each worker of one generation. */
export class WorkerReports {
  private readonly byToken = new Map<string, Report>();

  constructor(readonly tokens: readonly string[]) {}

  /** Of those who have reported. */
  get latest(): Report[] {
    return [...this.byToken.values()];
  }

  /** False for a stranger's report, or one that has been overtaken. */
  add(report: Report): boolean {
    const { token, sequence } = report;
    if (!this.tokens.includes(token) || sequence <= (this.byToken.get(token)?.sequence ?? 0)) return false;
    this.byToken.set(token, report);
    return true;
  }

  all(holds: (report: Report) => unknown): boolean {
    return this.byToken.size === this.tokens.length && this.latest.every(holds);
  }
}
