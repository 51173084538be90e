import { crc32 } from 'node:zlib';
import { backoff } from '../../../actors/backoff.js';
import type { Checkpoints } from '../../../cluster/stores/checkpoints.js';
import { stuckAgain, type Stuck } from '../../../cluster/stores/heartbeats.js';
import { taskSetOf, type StateChange, type StoredSegment } from '../../../cluster/stores/manifest.js';
import { sleep } from '../../../platform/clock.js';
import { messageOf } from '../../../values/errors.js';
import type { WorkerContext } from '../../model/context.js';
import type { Segment } from '../../state/log/segment.js';
import type { Shard } from '../../state/shard.js';

/** With this many full segments waiting, the executor takes no more input. */
const MAX_WAITING = 8;

/** Stores one shard's segments in JetStream as they are sealed, so that little is left to do at a barrier. */
export class SegmentUploads {
  /** Set while a segment cannot be stored. */
  stuck: Stuck | undefined;
  private readonly stored = new WeakSet<Segment>();
  private readonly tasks: string;
  private uploading = false;
  private awaited: { readonly checkpoint: number; readonly done: () => void } | undefined;

  constructor(
    readonly shard: Shard,
    private readonly component: string,
    private readonly generation: number,
    private readonly checkpoints: Checkpoints,
    private readonly context: WorkerContext,
    /** Called when the shard is no longer backed up. */
    private readonly onRoom: () => void,
  ) {
    this.tasks = taskSetOf(shard.tasks);
    shard.log.onSealed = () => void this.uploadAll();
    void this.uploadAll();
  }

  /** Call once the shard has been saved. */
  changeIn(checkpoint: number): StateChange {
    const { segments } = this.shard.log;
    const added = segments.filter((one) => one.checkpoint === checkpoint && one.droppedIn > checkpoint);
    const dropped = segments.filter((one) => one.checkpoint < checkpoint && one.droppedIn === checkpoint);
    return {
      tasks: this.tasks,
      added: added.map((segment) => this.describe(segment)),
      dropped: dropped.map(({ name }) => name),
      stores: this.shard.stores(),
    };
  }

  async whenStored(checkpoint: number): Promise<void> {
    if (this.waiting()[0]?.checkpoint === checkpoint)
      await new Promise<void>((done) => (this.awaited = { checkpoint, done }));
  }

  private waiting(): Segment[] {
    return this.shard.log.segments.filter(
      (one) => one.checkpoint > 0 && one.bytes > 0 && isNeeded(one) && !this.stored.has(one),
    );
  }

  private async uploadAll(): Promise<void> {
    const { shard, context, component } = this;
    if (this.uploading) return void this.look();
    this.uploading = true;
    // Waits out this turn, in which a barrier may yet drop the segment.
    await Promise.resolve();
    for (let failures = 0, segment; !shard.stopped && (segment = this.look());) {
      try {
        await this.upload(segment);
        this.stuck = undefined;
        failures = 0;
      } catch (error) {
        if (shard.stopped || !isNeeded(segment)) continue;
        const message = `a checkpoint cannot be stored yet, so no results are committed: ${messageOf(error)}`;
        this.stuck = stuckAgain(this.stuck, { component, message }, context.platform.clock.now());
        context.report({ component, message });
        await sleep(context.platform.clock, backoff(++failures, 100, 2000));
      }
    }
    this.uploading = false;
  }

  /** Updates `backedUp`, answers `whenStored` if that is due, and returns the next segment to store. */
  private look(): Segment | undefined {
    const { shard, awaited } = this;
    const waiting = this.waiting();
    const wasBackedUp = shard.backedUp;
    shard.backedUp =
      waiting.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_WAITING * shard.log.segmentBytes;
    if (wasBackedUp && !shard.backedUp) this.onRoom();
    if (awaited && waiting[0]?.checkpoint !== awaited.checkpoint) {
      this.awaited = undefined;
      awaited.done();
    }
    return waiting[0];
  }

  private async upload(segment: Segment): Promise<void> {
    const { folder } = this.shard.log.context;
    let crc = 0;
    await this.checkpoints.putSegment(this.describe(segment), (offset, length) => {
      if (!isNeeded(segment)) throw new Error('its file may be gone');
      const part = folder.read(segment.name, offset, Buffer.allocUnsafe(length));
      crc = crc32(part, crc);
      return part;
    });
    if (crc !== segment.crc) throw folder.damaged(segment.name);
    this.stored.add(segment);
  }

  private describe({ name, checkpoint, bytes, crc }: Segment): StoredSegment {
    return {
      name,
      component: this.component,
      stamp: [checkpoint, this.generation],
      bytes,
      crc,
      tasks: this.tasks,
    };
  }
}

/** A segment that is dropped in the checkpoint that made it need not be stored. */
function isNeeded({ checkpoint, droppedIn }: Segment): boolean {
  return droppedIn > checkpoint;
}
