import { rehash } from '../../api/key-hash.js';
import { keyOf } from '../tuples/key-of.js';
import type { Subscription } from '../tuples/out-stream.js';

/** Returned by `pick` for the groupings that may choose several tasks. */
export const SEVERAL = -1;

/** Deals one executor's tuples among the tasks of one bolt that reads them. */
export class Route {
  /** The task indexes that a shuffle goes round. */
  private readonly round: readonly number[];
  private next: number;
  /** How many tuples `partialKey` has given each task. */
  private readonly used: Float64Array;
  readonly everyTask: readonly number[];

  /** `start` staggers the senders, so that they do not all begin with the same task. */
  constructor(
    private readonly subscription: Subscription,
    isLocal: (task: number) => boolean,
    start: number,
  ) {
    const { taskIds, grouping } = subscription;
    this.everyTask = taskIds.map((_, index) => index);
    const local =
      grouping === 'localOrShuffle' ? this.everyTask.filter((index) => isLocal(taskIds[index]!)) : [];
    this.round = local.length > 0 ? local : this.everyTask;
    this.next = start % this.round.length;
    this.used = new Float64Array(grouping === 'partialKey' ? taskIds.length : 0);
  }

  /** The index of the receiving task, or SEVERAL. */
  pick(values: readonly unknown[]): number {
    const { grouping, keyIndexes, taskIds } = this.subscription;
    switch (grouping) {
      case 'byFields':
        return taskIds.length === 1 ? 0 : keyOf(values, 0, keyIndexes) % taskIds.length;
      case 'shuffle':
      case 'localOrShuffle': {
        const index = this.round[this.next]!;
        if (++this.next === this.round.length) this.next = 0;
        return index;
      }
      case 'global':
        return 0;
      case 'partialKey':
        return this.lessUsed(keyOf(values, 0, keyIndexes), taskIds.length);
      case 'all':
      case 'direct':
      case 'custom':
        return SEVERAL;
    }
  }

  private lessUsed(hash: number, tasks: number): number {
    const first = hash % tasks;
    const second = (first + 1 + (rehash(hash) % Math.max(1, tasks - 1))) % tasks;
    const index = this.used[second]! < this.used[first]! ? second : first;
    this.used[index]!++;
    return index;
  }
}
