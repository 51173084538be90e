import { Routine } from '../actors/routine.js';
import type { Cluster } from './cluster.js';
import { withError, type ErrorReport, type LoggedError } from './error-report.js';
import { describeReport } from '../values/report-line.js';

const MAX_RUNS_WAITING = 100;
const WRITE_EVERY_MS = 1000;
const WAYS_OUT =
  '; the tuple is retried until it passes, runs out of retry.attempts, or "natstorm skip" sets it aside';

/** Logs errors and adds them to their runs' error logs, once a second however many there are. */
export class ErrorOutbox {
  private readonly unwritten = new Map<string, LoggedError[]>();
  private unlogged: LoggedError[] = [];
  private readonly routine: Routine;

  constructor(private readonly cluster: Cluster) {
    this.routine = new Routine(cluster, 'store errors', WRITE_EVERY_MS, () => this.write());
    this.routine.nudge();
  }

  add(run: string, report: ErrorReport): void {
    const error = this.stamped(report);
    this.keep(run, [error]);
    this.unlogged = withError(this.unlogged, error);
  }

  /** For a rare error, from a process that serves many topologies. */
  addAtOnce({ topology, run }: { topology: string; run: string }, report: ErrorReport): void {
    this.cluster.log.warn({ topology, worker: report.worker }, describeReport(report));
    this.keep(run, [this.stamped(report)]);
    this.routine.nudge();
  }

  /** Makes a last attempt to write. */
  async close(): Promise<void> {
    await this.routine.stop();
    await this.write().catch(() => this.cluster.log.warn('could not store the last errors'));
  }

  private stamped(report: ErrorReport): LoggedError {
    return { ...report, at: this.cluster.clock.now(), count: 1 };
  }

  private keep(run: string, errors: readonly LoggedError[]): void {
    this.unwritten.set(run, errors.reduce(withError, this.unwritten.get(run) ?? []));
    if (this.unwritten.size > MAX_RUNS_WAITING) this.unwritten.delete(this.unwritten.keys().next().value!);
  }

  private async write(): Promise<void> {
    for (const error of this.unlogged.splice(0)) {
      const { component, task, tuple, count, stack, reported } = error;
      this.cluster.log.warn(
        { component, task, tuple, count, stack, reported },
        describeReport(error) + (tuple ? WAYS_OUT : ''),
      );
    }
    for (const run of [...this.unwritten.keys()]) {
      const errors = this.take(run);
      try {
        await this.cluster.errors.add(run, errors);
      } catch (error) {
        // To the back of the line, so that one log that cannot be written holds up no other.
        this.keep(run, [...errors, ...this.take(run)]);
        throw error;
      }
    }
  }

  private take(run: string): LoggedError[] {
    const errors = this.unwritten.get(run) ?? [];
    this.unwritten.delete(run);
    return errors;
  }
}
