import { Routine } from '../actors/routine.js';
import type { Cluster } from '../cluster/cluster.js';
import { describeReport, withError, type ErrorReport, type LoggedError } from '../cluster/error-report.js';

const MAX_RUNS_WAITING = 100;
const RETRY_MS = 10_000;

/** Logs errors here, and gets them into their runs' error logs as soon as NATS allows. */
export class ErrorOutbox {
  private readonly waiting = new Map<string, LoggedError[]>();
  private readonly routine: Routine;

  constructor(private readonly cluster: Cluster) {
    this.routine = new Routine(cluster, "publish workers' errors", RETRY_MS, () => this.send());
  }

  report({ topology, run }: { topology: string; run: string }, report: ErrorReport): void {
    this.cluster.log.warn({ topology, worker: report.worker }, describeReport(report));
    this.keep(run, [{ ...report, at: this.cluster.clock.now(), count: 1 }]);
    this.routine.nudge();
  }

  stop(): Promise<void> {
    return this.routine.stop();
  }

  private keep(run: string, errors: readonly LoggedError[]): void {
    this.waiting.set(run, errors.reduce(withError, this.waiting.get(run) ?? []));
    if (this.waiting.size > MAX_RUNS_WAITING) this.waiting.delete(this.waiting.keys().next().value!);
  }

  private async send(): Promise<void> {
    for (const [run, errors] of this.waiting) {
      this.waiting.delete(run);
      try {
        await this.cluster.errors.add(run, errors);
      } catch (error) {
        // To the back of the line, so that one log that cannot be written holds up no other.
        this.keep(run, errors);
        throw error;
      }
    }
  }
}
