import type { ErrorReport } from '../cluster/error-report.js';
import { describeReport } from '../values/report-line.js';
import { maskReport } from './masking.js';

/** A command that could not be carried out. Its message is complete: it needs no stack. */
export class CommandError extends Error {
  override readonly name: string = 'CommandError';
}

export class NoSuchTopology extends CommandError {
  override readonly name = 'NoSuchTopology';
}

/** The topology's own code failed, or its workers cannot start. */
export class TopologyFailure extends CommandError {
  override readonly name = 'TopologyFailure';
  readonly report: ErrorReport;

  constructor(headline: string, report: ErrorReport) {
    const masked = maskReport(report);
    super(`${headline}: ${describeReport(masked)}`);
    this.report = masked;
  }
}

export function failed(name: string, report: ErrorReport): TopologyFailure {
  return new TopologyFailure(`topology "${name}" failed`, report);
}

export function killed(name: string): CommandError {
  return new NoSuchTopology(`topology "${name}" was killed`);
}
