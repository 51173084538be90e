import { Routine } from '../actors/routine.js';
import type { Cluster } from '../cluster/cluster.js';
import { describeReport, withError, type ErrorReport, type LoggedError } from '../cluster/error-report.js';

const WRITE_EVERY_MS = 1000;

/** Logs a worker's errors and adds them to the run's error log, once a second however many there are. */
export class ErrorOutbox {
  private unwritten: LoggedError[] = [];
  private unlogged: LoggedError[] = [];
  private readonly routine: Routine;

  constructor(
    private readonly cluster: Cluster,
    private readonly run: string,
  ) {
    this.routine = new Routine(cluster, 'store errors', WRITE_EVERY_MS, () => this.write());
    this.routine.nudge();
  }

  add(report: ErrorReport): void {
    const error = { ...report, at: this.cluster.clock.now(), count: 1 };
    this.unwritten = withError(this.unwritten, error);
    this.unlogged = withError(this.unlogged, error);
  }

  /** Makes a last attempt to write. */
  async close(): Promise<void> {
    await this.routine.stop();
    await this.write().catch(() => this.cluster.log.warn('could not store the last errors'));
  }

  private async write(): Promise<void> {
    for (const error of this.unlogged.splice(0)) {
      const { component, task, tuple, count, stack } = error;
      this.cluster.log.warn(
        { component, task, tuple, count, stack },
        describeReport(error) + (tuple ? WAYS_OUT : ''),
      );
    }
    const errors = this.unwritten.splice(0);
    if (errors.length === 0) return;
    try {
      await this.cluster.errors.add(this.run, errors);
    } catch (error) {
      this.unwritten = this.unwritten.reduce(withError, errors);
      throw error;
    }
  }
}

const WAYS_OUT =
  '; the tuple is retried until it passes, runs out of retry.attempts, or "natstorm skip" sets it aside';
