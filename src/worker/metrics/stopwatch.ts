/** Adds up time at a pace that changes: 0 stops it, and 1 counts all of it. */
export class Stopwatch {
  /** When the pace was last set. */
  since = 0;
  private pace = 0;
  private total = 0;

  set(now: number, pace: number): void {
    this.total = this.read(now);
    this.since = now;
    this.pace = pace;
  }

  read(now: number): number {
    return this.total + (now - this.since) * this.pace;
  }
}
