import type { Platform } from '../platform/platform.js';
import { PassTimer } from './pass-timer.js';

/** Recurring I/O that must not wait in a mailbox, or hold one up, such as a heartbeat. Passes never overlap. */
export class Routine {
  private readonly timer: PassTimer;
  private running: Promise<void> | undefined;
  private nudged = false;

  /** `what` completes "could not …" in the log. Nothing runs before the first `nudge`. */
  constructor(
    platform: Platform,
    what: string,
    intervalMs: number,
    private readonly pass: () => Promise<void>,
  ) {
    this.timer = new PassTimer(platform, what, intervalMs, () => this.nudge());
  }

  set intervalMs(ms: number) {
    this.timer.intervalMs = ms;
  }

  /** Runs a pass now, or straight after the one under way. */
  nudge(): void {
    if (this.running) this.nudged = true;
    else this.running = Promise.resolve().then(() => this.run());
  }

  /** Resolves once the pass under way has ended. */
  async stop(): Promise<void> {
    this.timer.stop();
    await this.running;
  }

  private async run(): Promise<void> {
    this.nudged = false;
    const succeeded = await this.timer.run(this.pass);
    this.running = undefined;
    if (succeeded && this.nudged) this.timer.dueIn(0);
  }
}
