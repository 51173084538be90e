import type {
  CheckpointReport,
  ComponentMetrics,
  MetricsReport,
  TopologyReport,
} from '../../client/index.js';

const MOMENTS_KEPT = 600;
const CHECKPOINTS_KEPT = 50;

export interface Moment {
  readonly at: number;
  readonly components: readonly ComponentMetrics[];
}

/** What this page has seen of one run since it was opened. Prometheus is for what came before. */
export class History {
  private static readonly runs = new Map<string, History>();
  /** Oldest first. */
  moments: readonly Moment[] = [];
  /** Newest first. */
  checkpoints: readonly CheckpointReport[] = [];

  private constructor(private readonly run: string) {}

  static of({ name, run }: TopologyReport): History {
    if (History.runs.get(name)?.run !== run) History.runs.set(name, new History(run));
    return History.runs.get(name)!;
  }

  note({ checkpoint }: TopologyReport, metrics: MetricsReport | undefined): void {
    if (metrics && metrics.at > (this.moments.at(-1)?.at ?? 0))
      this.moments = [...this.moments, { at: metrics.at, components: metrics.components }].slice(
        -MOMENTS_KEPT,
      );
    if (checkpoint && checkpoint.number !== this.checkpoints[0]?.number)
      this.checkpoints = [checkpoint, ...this.checkpoints].slice(0, CHECKPOINTS_KEPT);
  }
}
