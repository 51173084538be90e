import type { Cancel, Clock } from '../../platform/clock.js';
import type { Call } from './call.js';
import type { CallsUnderWay } from './calls-under-way.js';
import type { Holdings } from './holdings.js';

/** What timeouts need of their task. */
export interface Timed {
  /** Whether a call awaits `out.ready()`. */
  waitsForRoom(): boolean;
  /** Whether it has nowhere to send, for now. */
  isBlocked(): boolean;
  callTimedOut(call: Call, error: Error): void;
  holdsTimedOut(message: string): void;
}

/** Times one task's calls and holds, less backpressure. It has one coarse timer, and none while there are neither. */
export class Timeouts {
  private cancel: Cancel | undefined;
  private stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly timeoutMs: number,
    private readonly calls: CallsUnderWay,
    private readonly holdings: Holdings,
    private readonly task: Timed,
  ) {}

  /** Call when a call is awaited or a tuple is held. */
  watch(): void {
    if (this.cancel || this.stopped) return;
    const stepMs = Math.min(1000, this.timeoutMs / 4);
    this.cancel = this.clock.after(stepMs, () => {
      this.cancel = undefined;
      if (!this.task.waitsForRoom()) this.age(stepMs);
      if (this.calls.anyRunning || this.holdings.size > 0) this.watch();
    });
  }

  stop(): void {
    this.stopped = true;
    this.cancel?.();
  }

  private age(ms: number): void {
    const { timeoutMs, calls, holdings, task } = this;
    const advice = `for longer than its timeout of ${timeoutMs} ms`;
    calls.age(ms, timeoutMs, (call) =>
      task.callTimedOut(call, new Error(`the call ran ${advice}: heed out.signal, or raise the timeout`)),
    );
    if (task.isBlocked() || holdings.backedUp || calls.stuck().length > 0) return;
    const message = `a tuple was held ${advice}, and is replayed: ack it sooner, or raise the timeout`;
    if (holdings.age(ms, timeoutMs, message) > 0) task.holdsTimedOut(message);
  }
}
