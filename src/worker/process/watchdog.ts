import type { Suspect } from './last-words.js';

const DEFAULT_LIMIT_MS = 60_000;
/** A bolt's timeout may be far shorter than a long garbage collection. */
const LEAST_LIMIT_MS = 5000;

/** Decides when a worker's event loop has been stuck for too long. */
export class Watchdog {
  private steps = 0;
  private stuckMs = 0;

  /**
   * Call it every `intervalMs`. It counts calls and not time, so a process that was frozen is not blamed.
   * Returns the limit that has been passed, if one has.
   */
  check(steps: number, intervalMs: number, atWork: readonly Suspect[]): number | undefined {
    this.stuckMs = steps === this.steps ? this.stuckMs + intervalMs : 0;
    this.steps = steps;
    const timeouts = atWork.map(({ timeoutMs }) => timeoutMs ?? DEFAULT_LIMIT_MS);
    const limitMs = timeouts.length > 0 ? Math.max(LEAST_LIMIT_MS, ...timeouts) : DEFAULT_LIMIT_MS;
    return this.stuckMs > limitMs ? limitMs : undefined;
  }
}
