import type { Clock } from '../../platform/clock.js';

/** Timers fire late; this much credit may build up, so that the rate is still reached. */
const BURST_MS = 20;

/** A token bucket. */
export class RateLimit {
  private tokens = 1;
  private filledAt: number;
  private waiting = false;
  private readonly perMs: number;

  constructor(
    perSecond: number,
    private readonly clock: Clock,
    private readonly wake: () => void,
  ) {
    this.perMs = perSecond / 1000;
    this.filledAt = clock.monotonic();
  }

  spend(): void {
    if (this.tokens < 2) this.fill();
    this.tokens--;
  }

  /** If not, `wake` is called when it would. */
  allows(): boolean {
    if (this.tokens < 1) this.fill();
    if (this.tokens >= 1) return true;
    if (!this.waiting) {
      this.waiting = true;
      this.clock.after(Math.ceil((1 - this.tokens) / this.perMs), () => {
        this.waiting = false;
        this.wake();
      });
    }
    return false;
  }

  private fill(): void {
    const now = this.clock.monotonic();
    this.tokens = Math.min(1 + this.perMs * BURST_MS, this.tokens + (now - this.filledAt) * this.perMs);
    this.filledAt = now;
  }
}
