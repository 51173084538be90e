import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_MS = 25;
const LONGEST_MS = 5000;
/** A child that lived this long was not part of a run of crashes. */
const STEADY_MS = 10_000;

/** Spaces out the starts of a child that keeps dying. */
export class Restarts {
  private delayMs = 0;
  private startedAt = -Infinity;

  async pause(signal: AbortSignal): Promise<void> {
    const steady = performance.now() - this.startedAt > STEADY_MS;
    this.delayMs = steady ? 0 : Math.min(LONGEST_MS, Math.max(FIRST_MS, this.delayMs * 2));
    await sleep(this.delayMs, undefined, { signal });
    this.startedAt = performance.now();
  }
}
