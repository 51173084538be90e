import { backoff } from '../../actors/backoff.js';
import type { Stamp } from '../../cluster/checkpoint-record.js';
import type { Checkpoints } from '../../cluster/checkpoints.js';
import { reportOf } from '../../cluster/error-report.js';
import { stuckAgain, type Stuck } from '../../cluster/heartbeats.js';
import { sleep } from '../../platform/clock.js';
import { messageOf } from '../../platform/errors.js';
import type { Surroundings } from '../executor/surroundings.js';
import { mergeSaved, newsIn, type BarrierOrder, type Saved } from './messages.js';
import type { Participant, TaskSave } from './participant.js';

/** Stores what one crew's tasks save at each barrier of one generation. */
export class Saver {
  order: BarrierOrder | undefined;
  /** Set once all that the tasks saved for the checkpoint under way is stored. */
  saved: Saved | undefined;
  /** Set while a segment cannot be stored. */
  stuck: [Stuck] | undefined;
  private stored: TaskSave[] = [];
  private closed = false;

  constructor(
    private readonly checkpoints: Checkpoints,
    private readonly tasks: readonly Participant[],
    private readonly surroundings: Surroundings,
  ) {}

  /** The last committed checkpoint, if all that waited for it has been done. */
  get written(): number | undefined {
    return this.tasks.every(({ caughtUp }) => caughtUp) ? this.order?.committed : undefined;
  }

  /** False for an order that is no news. */
  hear(order: BarrierOrder): boolean {
    if (this.order && newsIn(order) <= newsIn(this.order)) return false;
    this.order = order;
    if (this.saved && this.saved.checkpoint <= order.committed) this.saved = undefined;
    for (const task of this.tasks) task.hear(order);
    return true;
  }

  /** Call as the barrier passes these tasks. They go on at once; storing follows. */
  save(tasks: readonly Participant[]): void {
    const { begun, generation } = this.order!;
    const stamp = [begun, generation] as const;
    for (const task of tasks) {
      try {
        void this.store(task.save(stamp), stamp);
      } catch (error) {
        return this.surroundings.fail(reportOf(error, { component: task.component.name }));
      }
    }
  }

  close(): void {
    this.closed = true;
  }

  private async store(save: TaskSave, stamp: Stamp): Promise<void> {
    const { changed } = save;
    for (let failures = 1; changed && !this.closed; failures++) {
      try {
        await this.checkpoints.putSegment(changed.chain, stamp, changed.segment);
        break;
      } catch (error) {
        const message = `a checkpoint cannot be stored yet, so no results are committed: ${messageOf(error)}`;
        const report = { component: changed.chain.component, message };
        this.stuck = [stuckAgain(this.stuck?.[0], report, this.surroundings.platform.clock.now())];
        this.surroundings.report(report);
        await sleep(this.surroundings.platform.clock, backoff(failures, 100, 2000));
      }
    }
    if (this.closed || this.stored.push(save) < this.tasks.length) return;
    this.stuck = undefined;
    const parts = this.stored.splice(0).map((part) => ({
      ...part,
      chains: part.changed && [part.changed.chain],
      bytes: part.changed?.segment.length,
    }));
    this.saved = mergeSaved(stamp[0], parts);
    this.surroundings.progressed();
  }
}
