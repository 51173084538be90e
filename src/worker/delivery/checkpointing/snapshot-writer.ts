import type { CheckpointId } from '../../../cluster/stores/checkpoint-record.js';
import type { CheckpointContext } from '../../model/context.js';
import { versionOf, type CheckpointOrder, type Progress, type TaskSnapshot } from '../../model/messages.js';
import { DiskFault } from '../../state/log/folder.js';
import type { TaskPort } from '../delivery.js';
import type { PendingCommits } from './pending-commits.js';
import type { SegmentUploads } from './segment-uploads.js';

/** What a task gives to a checkpoint, besides its state. */
export type TaskSave = Pick<TaskSnapshot, 'position' | 'watermark' | 'unwritten'>;

/** A task's part in checkpoints. */
export interface Participant {
  readonly task: TaskPort;
  readonly commits: PendingCommits;
  /** Whether it has done all that waited for the last committed checkpoint. */
  readonly caughtUp: boolean;
  follow(order: CheckpointOrder): void;
  /** Whether nothing is under way that a barrier would cut in two. If something is, it sees to that. */
  readyForBarrier(): boolean;
  /** Puts in its state whatever else the checkpoint must hold. */
  save(stamp: CheckpointId): TaskSave;
  /** False if it has been given this dead letter before. */
  noteReplay(letter: string): boolean;
  /** Its state holds something that cannot be saved. False if a rollback would not find the call that put it there. */
  rollBackToFind?(error: unknown): boolean;
}

/** Stores what one thread's tasks save at each barrier of one generation. */
export class SnapshotWriter {
  readonly participants: Participant[] = [];
  /** One for each executor. */
  readonly uploads: SegmentUploads[] = [];
  order: CheckpointOrder | undefined;
  closed = false;
  private saved: Progress['saved'];
  private stored: TaskSnapshot[][] = [];

  constructor(
    private readonly context: CheckpointContext,
    private readonly fail: (task: number, error: unknown) => void,
  ) {}

  progress(): Pick<Progress, 'checkpointVersion' | 'saved' | 'written'> {
    const { order, saved } = this;
    const written = this.participants.every(({ caughtUp }) => caughtUp) ? order?.committed : undefined;
    return { checkpointVersion: order && versionOf(order), saved, written };
  }

  /** False for an order that is no later than the last. */
  follow(order: CheckpointOrder): boolean {
    if (this.order && versionOf(order) <= versionOf(this.order)) return false;
    this.order = order;
    if (this.saved && this.saved.checkpoint <= order.committed) this.saved = undefined;
    for (const { shard } of this.uploads) shard.commit(order.committed);
    for (const participant of this.participants) participant.follow(order);
    return true;
  }

  /** Call as the barrier passes one executor's tasks. They go on at once; storing follows. */
  save(participants: readonly Participant[], uploads: SegmentUploads): void {
    const { begun, generation } = this.order!;
    const snapshots: TaskSnapshot[] = [];
    let task = participants[0]!.task;
    try {
      for (const participant of participants) {
        task = participant.task;
        const save = participant.save([begun, generation]);
        if (snapshots.length === 0 || Object.values(save).some((part) => part !== undefined))
          snapshots.push({ task: task.id, component: task.component.name, ...save });
      }
      uploads.shard.save();
      if (uploads.shard.stopped) return;
      snapshots[0]!.state = uploads.changeIn(begun);
    } catch (error) {
      return error instanceof DiskFault ? undefined : this.fail(task.id, error);
    }
    void this.store(snapshots, uploads, begun);
  }

  private async store(snapshots: TaskSnapshot[], uploads: SegmentUploads, checkpoint: number): Promise<void> {
    await uploads.whenStored(checkpoint);
    if (this.closed || this.stored.push(snapshots) < this.uploads.length) return;
    this.saved = { checkpoint, tasks: this.stored.flat() };
    this.stored = [];
    this.context.progressed();
  }
}
