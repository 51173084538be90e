import { isDeepStrictEqual } from 'node:util';
import { backoff } from '../../actors/backoff.js';
import { Routine } from '../../actors/routine.js';
import { sumUnwritten } from '../../cluster/stores/checkpoint-record.js';
import { sweepCheckpoints } from '../../cluster/stores/checkpoints.js';
import type { Cluster } from '../../cluster/cluster.js';
import { reportOf, type ErrorReport } from '../../cluster/error-report.js';
import type { CheckpointProgress } from '../../cluster/messages/worker-requests.js';
import { manifestFor, nextManifest, type Manifest } from '../../cluster/stores/manifest.js';
import {
  keptTaskCounts,
  type StoredPosition,
  type TopologyRecord,
} from '../../cluster/stores/topology-record.js';
import { advanced, checkpointed, type Transition } from '../../cluster/transitions.js';
import { sleep, type Cancel } from '../../platform/clock.js';
import { messageOf } from '../../values/errors.js';
import { hasFault, TransportError } from '../../transport/transport.js';
import { reportRefusal, RestorePoint } from '../delivery/checkpointing/restore-point.js';
import { workerAddress } from '../model/messages.js';
import type { SavedCheckpoint } from './checkpoint-cycle.js';
import { Lifecycle, type LifecycleEffect, type LifecycleEvent } from './lifecycle.js';
import type { TopologyTraits } from './plans.js';

const STORE_POSITIONS_MS = 1000;
const SWEEP_MS = 10_000;

/** What a coordinator needs of the worker that it lives in. */
export interface CoordinatorContext {
  /** Has the event come back to `handle`, through the worker's mailbox. */
  post(event: LifecycleEvent): void;
  fail(error: ErrorReport): void;
  readonly report: (error: ErrorReport) => void;
}

/**
 * Does the I/O for one generation's Lifecycle. It lives in the first worker, and keeps nothing that the next
 * generation needs. It writes to the record only while its generation stands.
 */
export class Coordinator {
  private readonly lifecycle: Lifecycle;
  private readonly from: RestorePoint;
  /** Sweeps old checkpoints or, in a topology that has none, stores positions. */
  private readonly upkeep: Routine;
  /** The last committed checkpoint, with the record as this coordinator's checkpoints have left it. */
  private last: { manifest: Manifest; record: TopologyRecord } | undefined;
  private alarm: { readonly at: number; readonly cancel: Cancel } | undefined;
  private stopped = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly first: TopologyRecord,
    traits: TopologyTraits,
    private readonly context: CoordinatorContext,
  ) {
    this.lifecycle = new Lifecycle(first, traits);
    this.from = new RestorePoint(cluster.checkpoints, first, cluster.clock, context.report);
    this.upkeep =
      traits.checkpointMs && !first.closing
        ? new Routine(cluster, 'sweep old checkpoints', SWEEP_MS, () => this.sweep())
        : new Routine(cluster, 'store positions', STORE_POSITIONS_MS, () => this.storePositions());
    this.upkeep.nudge();
  }

  handle(event: LifecycleEvent): void {
    const { clock } = this.cluster;
    if (this.stopped) return;
    for (const effect of this.lifecycle.handle(event, clock.monotonic())) this.carryOut(effect);
    const at = this.lifecycle.wakeAt;
    if (at === (this.alarm?.at ?? Infinity)) return;
    this.alarm?.cancel();
    const ring = (): void => {
      this.alarm = undefined;
      this.context.post({ type: 'time' });
    };
    this.alarm =
      at === Infinity
        ? undefined
        : { at, cancel: clock.after(Math.max(1, Math.ceil(at - clock.monotonic())), ring) };
  }

  /** For a client that is taking a savepoint. */
  hasten(checkpoint: number | undefined): CheckpointProgress | undefined {
    const progress = this.lifecycle.checkpoints?.hasten(checkpoint);
    this.handle({ type: 'time' });
    return progress;
  }

  stop(): void {
    this.stopped = true;
    this.alarm?.cancel();
    this.from.abandon();
    void this.upkeep.stop();
  }

  private carryOut(effect: LifecycleEffect): void {
    const { actors, addresses } = this.cluster;
    const fail = (report: ErrorReport): unknown => this.stopped || this.context.fail(report);
    if (effect.type === 'send')
      for (const token of effect.tokens) actors.tell(workerAddress(addresses, token), effect.order);
    else if (effect.type === 'commit')
      this.commit(effect.saved).catch((error: unknown) => fail(reportOf(error)));
    else
      this.write(effect.transition).catch((error: unknown) =>
        fail({ message: `could not store progress: ${messageOf(error)}` }),
      );
  }

  private async write(transition: Transition): Promise<void> {
    const record = await this.change((record) => advanced(record, transition, this.positions), false);
    if (record) this.context.post({ type: 'written', record });
  }

  private async commit({ checkpoint, tasks, begunAt }: SavedCheckpoint): Promise<void> {
    const { clock } = this.cluster;
    const last = await this.lastCommitted();
    const kept =
      last.record === this.first ? manifestFor(last.manifest, keptTaskCounts(last.record)) : last.manifest;
    const manifest = nextManifest(kept, tasks);
    const positions = tasks.flatMap(({ position }) => position ?? []);
    const same =
      JSON.stringify(checkpointed(last.record, checkpoint, positions)) === JSON.stringify(last.record);
    // When nothing has changed, the checkpoint before stands for this one.
    if (!same || !last.record.checkpoint || !isDeepStrictEqual(manifest, last.manifest)) {
      const stamp = [checkpoint, this.first.generation] as const;
      await this.from.checkpoints.putManifest(stamp, manifest);
      const pointer = {
        stamp,
        at: clock.now(),
        tookMs: clock.monotonic() - begunAt,
        bytes: tasks.flatMap(({ state }) => state?.added ?? []).reduce((sum, { bytes }) => sum + bytes, 0),
        unwritten: sumUnwritten(
          tasks.map(({ component, unwritten = 0 }) => ({ component, tuples: unwritten })),
        ),
      };
      const record = await this.change(
        (before) => checkpointed(before, checkpoint, positions, pointer),
        true,
      );
      if (!record) return;
      this.last = { manifest, record };
    }
    this.context.post({ type: 'committed' });
  }

  private async lastCommitted(): Promise<NonNullable<Coordinator['last']>> {
    if (this.last) return this.last;
    // The whole manifest, with dropped state: a sweep must keep what the old code needs if the update fails.
    const manifest = await this.from.wholeManifest();
    return (this.last ??= { manifest, record: this.first });
  }

  /** An idle topology is swept too, because a write that timed out may land after the last sweep. */
  private async sweep(): Promise<void> {
    const { manifest, record } = await this.lastCommitted();
    const stamp = record.checkpoint?.stamp;
    if (stamp)
      await sweepCheckpoints(this.cluster.checkpoints, record.run, stamp, manifest, this.first.generation);
  }

  private get positions(): StoredPosition[] {
    return this.lifecycle.reports.latest.flatMap(({ positions }) => positions);
  }

  private async storePositions(): Promise<void> {
    const changed = (record: TopologyRecord): TopologyRecord | undefined => {
      const next = advanced(record, { type: 'positions' }, this.positions);
      return record.started && JSON.stringify(next.positions) !== JSON.stringify(record.positions)
        ? next
        : undefined;
    };
    if (changed(this.lifecycle.record)) await this.change(changed, true);
  }

  /** Rides out outages. Resolves to the record afterwards, unless that is no longer of this generation. */
  private async change(
    change: (record: TopologyRecord) => TopologyRecord | undefined,
    quiet: boolean,
  ): Promise<TopologyRecord | undefined> {
    const { name, run, generation } = this.first;
    const isOurs = (record: TopologyRecord | undefined): record is TopologyRecord =>
      record?.run === run && record.generation === generation && !record.outcome && !this.stopped;
    for (let failures = 1; !this.stopped; failures++) {
      try {
        const after = await this.cluster.topologies.change(
          name,
          (record) => (isOurs(record) ? change(record) : undefined),
          { quiet },
        );
        // A stale read may predate the run. If the record really is gone, the worker finds that too, and stops this.
        if (!after) throw new TransportError('unavailable', `topology "${name}" has no record`);
        return isOurs(after) ? after : undefined;
      } catch (error) {
        if (!hasFault(error, 'unavailable', 'no-responders', 'full')) throw error;
        reportRefusal(error, this.context.report);
        await sleep(this.cluster.clock, backoff(failures, 50, 1000));
      }
    }
    return undefined;
  }
}
