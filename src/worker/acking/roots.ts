import { backoff } from '../../actors/backoff.js';
import type { Clock } from '../../platform/clock.js';
import type { Cohort, TaskMeter } from '../metrics/task-meter.js';
import { Queue } from '../queue.js';
import type { Emission } from '../tuples/emission.js';
import type { Tree } from './acker.js';
import type { Stretch } from './positions.js';

/** Credit does the pacing. These only bound the memory that bolts can tie up by holding or failing tuples. */
export const MAX_PENDING_ROOTS = 65_536;
const MAX_PENDING_WEIGHT = 32 * 1024 * 1024;
/** An executor's tasks share those bounds, down to this part each. */
const LEAST_SHARE = 1 / 16;

export interface RootOwner {
  done(root: Root): void;
  failed(root: Root, reason: string, lost: boolean): void;
}

/** The first tuple of a tree, kept so that it can be sent again. */
export class Root implements Tree {
  failures = 0;

  constructor(
    private readonly owner: RootOwner,
    readonly emission: Emission,
    /** The spout's own id for it. */
    readonly id?: unknown,
    readonly stretch?: Stretch,
    readonly cohort?: Cohort,
  ) {}

  done(): void {
    this.owner.done(this);
  }

  failed(reason: string, lost: boolean): void {
    this.owner.failed(this, reason, lost);
  }
}

/** The trees that one task has started and not seen done. They outlast generations, which is how they replay. */
export class Roots {
  count = 0;
  weight = 0;
  /** Those that are due to be sent again. */
  readonly replays = new Queue<Root>();
  private mostCount = MAX_PENDING_ROOTS;
  private mostWeight = MAX_PENDING_WEIGHT;

  constructor(
    private readonly clock: Clock,
    private readonly meter: TaskMeter,
    private readonly wake: () => void,
  ) {}

  get full(): boolean {
    return this.count >= this.mostCount || this.weight >= this.mostWeight;
  }

  shareAmong(tasks: number): void {
    const share = Math.max(LEAST_SHARE, 1 / tasks);
    this.mostCount = Math.ceil(MAX_PENDING_ROOTS * share);
    this.mostWeight = Math.ceil(MAX_PENDING_WEIGHT * share);
  }

  add(root: Root): void {
    this.count++;
    this.weight += root.emission.weight;
  }

  remove(root: Root): void {
    const wasFull = this.full;
    this.count--;
    this.weight -= root.emission.weight;
    if (wasFull) this.wake();
  }

  /** At once if its worker was lost, and with backoff if a bolt failed it. */
  replay(root: Root, lost: boolean): void {
    this.meter.replayed++;
    if (lost) this.meter.failures.lost++;
    const queue = (): void => {
      this.replays.push(root);
      this.wake();
    };
    if (lost) queue();
    else this.clock.after(backoff(++root.failures, 10, 5000), queue);
  }
}
