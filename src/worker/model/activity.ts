import { MAX_COMPONENTS } from '../../values/limits.js';

const STEPS = 0;
const IN_TURN = 1;
const AWAITED = 2;
const NOBODY = -1;

export interface TaskLabel {
  readonly component: string;
  readonly task: number;
}

/** What the event loop is doing, in memory that another thread can read even when the loop is stuck. */
export class Activity {
  /** Told which task is running, where `console` has been taken over. */
  logContext: { enter(task: TaskLabel): void; leave(): void } | undefined;
  private readonly cells: Int32Array;

  /** Components are known by rank. */
  constructor(readonly memory = new SharedArrayBuffer((AWAITED + MAX_COMPONENTS) * 4)) {
    this.cells = new Int32Array(memory);
  }

  /** Changes whenever the loop gets anywhere. */
  get steps(): number {
    return Atomics.load(this.cells, STEPS);
  }

  step(): void {
    this.cells[STEPS]!++;
  }

  enter(rank: number, task: TaskLabel): void {
    this.cells[IN_TURN] = rank + 1;
    this.logContext?.enter(task);
  }

  leave(): void {
    this.cells[IN_TURN] = NOBODY + 1;
    this.logContext?.leave();
  }

  /** Counts the hooks whose promises are pending. */
  awaited(rank: number, change: 1 | -1): void {
    this.cells[AWAITED + rank]! += change;
  }

  /** The component whose code is running; or, if none is in its turn, those whose hooks may have resumed. */
  suspects(): number[] {
    const inTurn = this.cells[IN_TURN]! - 1;
    if (inTurn !== NOBODY) return [inTurn];
    return [...this.cells.subarray(AWAITED)].flatMap((calls, rank) => (calls > 0 ? [rank] : []));
  }
}
