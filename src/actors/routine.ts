import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../platform/errors.js';
import type { Platform } from '../platform/platform.js';
import { TransportError } from '../transport/transport.js';
import { backoff } from './backoff.js';

/** An actor's recurring work. Passes never overlap, and one that fails is restarted with backoff. */
export class Routine {
  private cancelTimer: Cancel = () => {};
  private running: Promise<void> | undefined;
  private nudged = false;
  private stopped = false;
  private failures = 0;

  /** `what` completes "could not …" in the log. Nothing runs before the first `nudge`. */
  constructor(
    private readonly platform: Platform,
    private readonly what: string,
    public intervalMs: number,
    private readonly pass: () => Promise<void>,
  ) {}

  /** Runs a pass now, or straight after the one under way. */
  nudge(): void {
    if (this.stopped) return;
    if (this.running) {
      this.nudged = true;
      return;
    }
    this.cancelTimer();
    this.running = Promise.resolve().then(() => this.run());
  }

  /** Resolves once the pass under way has ended. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.cancelTimer();
    await this.running;
  }

  private async run(): Promise<void> {
    const { clock, log } = this.platform;
    this.nudged = false;
    try {
      if (!this.stopped) await this.pass();
      this.failures = 0;
    } catch (error) {
      if (++this.failures === 1 && !this.stopped) {
        const message = `could not ${this.what}, and will keep trying: ${messageOf(error)}`;
        if (error instanceof TransportError) log.warn(message);
        else log.error({ err: error }, message);
      }
    }
    this.running = undefined;
    if (this.stopped) return;
    const waitMs = this.failures > 0 ? backoff(this.failures, 100, this.intervalMs) : this.intervalMs;
    this.cancelTimer = clock.after(this.nudged && this.failures === 0 ? 0 : waitMs, () => this.nudge());
  }
}
