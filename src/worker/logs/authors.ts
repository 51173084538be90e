import { AsyncLocalStorage } from 'node:async_hooks';

/** Following a task across its awaits slows every promise, so that stops after this many stints with no line. */
const QUIET_STINTS = 50_000;

export interface Author {
  readonly component: string;
  readonly task: number;
}

/** Knows which task's code is running on this thread, for `console.log`, which is not told. */
export class Authors {
  private readonly resumed = new AsyncLocalStorage<Author | undefined>();
  private running: Author | undefined;
  private stintsLeft = QUIET_STINTS;

  enter(author: Author): void {
    this.running = author;
    if (this.stintsLeft === 0) return;
    if (--this.stintsLeft > 0) this.resumed.enterWith(author);
    else this.resumed.disable();
  }

  leave(): void {
    this.running = undefined;
    if (this.stintsLeft > 0) this.resumed.enterWith(undefined);
  }

  /** Of a line that is being written. */
  current(): Author | undefined {
    if (this.running) return this.running;
    this.stintsLeft = QUIET_STINTS;
    return this.resumed.getStore();
  }
}
