import { isDeepStrictEqual } from 'node:util';
import { Routine } from '../../actors/routine.js';
import type { Chain, Manifest, Stamp } from '../../cluster/checkpoint-record.js';
import { sweepCheckpoints } from '../../cluster/checkpoints.js';
import type { Cluster } from '../../cluster/cluster.js';
import { taskTest, withPositions, type TopologyRecord } from '../../cluster/topology-record.js';
import type { Cancel } from '../../platform/clock.js';
import type { Report } from '../coordination/messages.js';
import type { Roll } from '../coordination/roll.js';
import { barriersAddress, mergeSaved, newsIn, type BarrierOrder, type Saved } from './messages.js';
import { taskName } from './origins.js';
import { RestorePoint } from './restore-point.js';
import { markOf, stillAhead } from './setbacks.js';
import { Watermarks, type TimedBolt } from './watermarks.js';

const SWEEP_MS = 10_000;

export interface CheckpointPlan {
  readonly intervalMs: number;
  readonly timedBolts: readonly TimedBolt[];
}

/** What the checkpointer needs of its coordinator. */
export interface Chair {
  readonly roll: Roll;
  /** Writes to the record if its generation still stands, and resolves to whether it did. */
  commit(change: (record: TopologyRecord) => TopologyRecord): Promise<boolean>;
}

/** Takes one generation's checkpoints, one at a time. One counts from the compare-and-set that points the record at it. */
export class Checkpointer {
  private readonly from: RestorePoint;
  private readonly sweeping: Routine;
  private order: BarrierOrder | undefined;
  private last: { manifest: Manifest; stamp: Stamp | undefined } | undefined;
  private swept: Stamp | undefined;
  private requested = 0;
  /** Set while the topology runs: then checkpoints come by themselves, and move the watermarks. */
  private running: { lastBegunAt: number | undefined } | undefined;
  private cancelTimer: Cancel | undefined;
  private onNews: (() => void) | undefined;
  private stopped = false;

  constructor(
    private readonly cluster: Cluster,
    private record: TopologyRecord,
    private readonly plan: CheckpointPlan,
    private readonly chair: Chair,
  ) {
    this.from = new RestorePoint(cluster.checkpoints, record, cluster.clock);
    this.sweeping = new Routine(cluster, 'sweep old checkpoints', SWEEP_MS, () => this.sweep());
  }

  /** Resolves when it is stopped or deposed. */
  async run(): Promise<void> {
    const { clock } = this.cluster;
    this.last = { manifest: await this.from.manifest(), stamp: this.record.checkpoint?.stamp };
    const watermarks = new Watermarks(this.plan.timedBolts, this.last.manifest.clocks);
    this.sweeping.nudge();
    for (let committed = this.from.checkpoint; ; committed++) {
      const begun = committed + 1;
      this.announce(committed, committed, watermarks);
      if (!(await this.until(() => this.requested >= begun))) return;

      const { running } = this;
      const begunAt = clock.monotonic();
      this.announce(begun, committed, watermarks);
      if (!(await this.until(() => this.chair.roll.all(({ saved }) => saved?.checkpoint === begun)))) return;

      const saved = mergeSaved(
        begun,
        this.chair.roll.each(({ saved }) => saved!),
      );
      // A bolt that is being drained fires no timers, so its watermark must not move meanwhile.
      const ranThroughout = running !== undefined && running === this.running;
      const elapsedMs = ranThroughout ? begunAt - (running.lastBegunAt ?? begunAt) : undefined;
      const { sightings, reaches } = saved;
      watermarks.observe({
        sightings,
        reaches,
        idle: new Set(saved.idle),
        emitted: new Set(saved.emitted),
        elapsedMs,
      });
      if (!(await this.store(saved, watermarks, begunAt))) return;
      if (running) running.lastBegunAt = begunAt;
      this.schedule(Math.max(this.plan.intervalMs / 10, begunAt + this.plan.intervalMs - clock.monotonic()));
    }
  }

  /** Asks for a checkpoint that begins after now, and returns its number. */
  request(): number {
    this.requested = (this.order?.begun ?? this.from.checkpoint) + 1;
    this.onNews?.();
    return this.requested;
  }

  /** Whether it is committed, and the sinks have written all that waited for it. */
  isWritten(checkpoint: number): boolean {
    return this.chair.roll.all(({ written = 0 }) => written >= checkpoint);
  }

  resume(): void {
    if (this.running) return;
    this.running = { lastBegunAt: undefined };
    // The more tuples have thrown, the sooner it checkpoints, so that it gets past them a few at a time.
    this.schedule(this.plan.intervalMs / (1 + this.record.setbacks.length) ** 2);
  }

  /** Checkpoints stop coming by themselves. */
  pause(): void {
    this.running = undefined;
    this.cancelTimer?.();
  }

  hear(report: Report): void {
    const { order } = this;
    if (order && order.written < order.committed && this.isWritten(order.committed))
      this.broadcast({ ...order, written: order.committed });
    else if (this.order && report.ready && (report.barriers ?? -1) < newsIn(this.order))
      this.send(report.token);
    this.onNews?.();
  }

  stop(): void {
    this.stopped = true;
    this.pause();
    this.from.abandon();
    void this.sweeping.stop();
    this.onNews?.();
  }

  private schedule(ms: number): void {
    this.cancelTimer?.();
    if (this.running) this.cancelTimer = this.cluster.clock.after(ms, () => this.request());
  }

  private async store(saved: Saved, { clocks }: Watermarks, begunAt: number): Promise<boolean> {
    const { record, last, from } = this;
    const byTask = (chain: Chain): [string, Chain] => [taskName(chain.component, chain.index), chain];
    const chains = [...new Map([...last!.manifest.chains, ...saved.chains].map(byTask)).values()];
    const manifest = { chains: chains.filter(taskTest(record)), clocks: [...clocks] };
    const stamp = [saved.checkpoint, record.generation] as const;
    const advanced = (before: TopologyRecord): TopologyRecord => ({
      ...withPositions(before, saved.positions),
      setbacks: stillAhead(before.setbacks, saved.checkpoint, saved.overcome),
    });
    // When nothing has changed, the checkpoint before stands for this one.
    const unchanged =
      isDeepStrictEqual(manifest, last!.manifest) &&
      JSON.stringify(advanced(record)) === JSON.stringify(record);
    if (unchanged && last!.stamp) return true;

    await from.checkpoints.putManifest(stamp, manifest);
    const { clock } = this.cluster;
    const { bytes, unwritten } = saved;
    const checkpoint = { stamp, at: clock.now(), tookMs: clock.monotonic() - begunAt, bytes, unwritten };
    if (!(await this.chair.commit((before) => ({ ...advanced(before), checkpoint })))) return false;
    this.record = advanced(record);
    this.last = { manifest, stamp };
    return true;
  }

  private async sweep(): Promise<void> {
    const { manifest, stamp } = this.last!;
    if (!stamp || stamp === this.swept) return;
    await sweepCheckpoints(this.cluster.checkpoints, this.record.run, stamp, manifest);
    this.swept = stamp;
  }

  private announce(begun: number, committed: number, { clocks }: Watermarks): void {
    const watermarks = clocks.map(({ component, watermark }) => ({ component, watermark }));
    const { generation, setbacks } = this.record;
    const written = this.order?.written ?? 0;
    this.broadcast({ generation, begun, committed, written, watermarks, ahead: setbacks.map(markOf) });
  }

  private broadcast(order: BarrierOrder): void {
    this.order = order;
    for (const token of this.chair.roll.tokens) this.send(token);
  }

  private send(token: string): void {
    const { actors, addresses } = this.cluster;
    if (!this.stopped) actors.tell(barriersAddress(addresses, this.record.run, token), this.order!);
  }

  /** False once stopped. */
  private async until(holds: () => boolean): Promise<boolean> {
    while (!this.stopped && !holds()) await new Promise<void>((resolve) => (this.onNews = resolve));
    return !this.stopped;
  }
}
