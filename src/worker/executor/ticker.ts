import type { Cancel, Clock } from '../../platform/clock.js';

/** Times one task's ticks. The next is counted from the end of the last, so slow ones cannot pile up. */
export class Ticker {
  /** Set from the start of a wait until its tick has ended or been passed over. */
  private cancel: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly everyMs: number,
    private readonly wanted: () => boolean,
    /** False if the task has no place for a tick now. */
    private readonly offer: () => boolean,
    private readonly wake: () => void,
  ) {}

  keepGoing(): void {
    if (this.cancel || !this.wanted()) return;
    this.cancel = this.clock.after(this.everyMs, () => {
      if (!this.wanted() || !this.offer()) this.tickEnded();
      this.wake();
    });
  }

  tickEnded(): void {
    this.cancel = undefined;
  }

  stop(): void {
    this.cancel?.();
  }
}
