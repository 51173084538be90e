import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import type { Platform } from '../platform/platform.js';
import { TransportError } from '../transport/transport.js';
import { backoff } from './backoff.js';

/**
 * Says when the next pass of some recurring work is due: an interval after the last one, or with backoff if
 * that failed. An actor posts itself a message from `onDue`, and calls `run` when it receives that message.
 */
export class PassTimer {
  private cancelTimer: Cancel = () => {};
  private stopped = false;
  private failures = 0;

  /** `what` completes "could not …" in the log. Nothing is due before the first `run`. */
  constructor(
    private readonly platform: Platform,
    private readonly what: string,
    public intervalMs: number,
    private readonly onDue: () => void,
  ) {}

  /** Runs one pass, and resolves to whether it succeeded. Only the first failure in a row is logged. */
  async run(pass: () => Promise<void>): Promise<boolean> {
    this.cancelTimer();
    try {
      if (!this.stopped) await pass();
      this.failures = 0;
    } catch (error) {
      if (++this.failures === 1 && !this.stopped) {
        const message = `could not ${this.what}, and will keep trying: ${messageOf(error)}`;
        if (error instanceof TransportError) this.platform.log.warn(message);
        else this.platform.log.error({ err: error }, message);
      }
    }
    this.dueIn(this.failures > 0 ? backoff(this.failures, 100, this.intervalMs) : this.intervalMs);
    return this.failures === 0;
  }

  dueIn(ms: number): void {
    this.cancelTimer();
    if (!this.stopped) this.cancelTimer = this.platform.clock.after(ms, this.onDue);
  }

  stop(): void {
    this.stopped = true;
    this.cancelTimer();
  }
}
