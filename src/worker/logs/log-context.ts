import { AsyncLocalStorage } from 'node:async_hooks';
import type { TaskLabel } from '../model/activity.js';

/** Following a task across its awaits slows every promise, so that stops after this many time slices with no line. */
const QUIET_SLICES = 50_000;

/** Knows which task's code is running on this thread, for `console.log`, which is not told. */
export class LogContext {
  private readonly resumed = new AsyncLocalStorage<TaskLabel | undefined>();
  private running: TaskLabel | undefined;
  private slicesLeft = QUIET_SLICES;

  enter(task: TaskLabel): void {
    this.running = task;
    if (this.slicesLeft === 0) return;
    if (--this.slicesLeft > 0) this.resumed.enterWith(task);
    else this.resumed.disable();
  }

  leave(): void {
    this.running = undefined;
    if (this.slicesLeft > 0) this.resumed.enterWith(undefined);
  }

  /** Of a line that is being written. */
  current(): TaskLabel | undefined {
    if (this.running) return this.running;
    this.slicesLeft = QUIET_SLICES;
    return this.resumed.getStore();
  }
}
