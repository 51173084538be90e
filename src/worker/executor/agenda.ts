import type { Cancel, Clock } from '../../platform/clock.js';
import type { BoltHook } from './call.js';

export type PlainHook = Exclude<BoltHook, 'execute' | 'onTimer'>;

/** Which of one task's `tick`, `flush` and `finish` is to be called. */
export class Agenda {
  /** The hook that runs next, alone, ahead of any more tuples. */
  due: PlainHook | undefined;
  /** Set from the start of a wait until its tick has ended or been passed over. */
  private cancelTick: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly tickMs: number | undefined,
    private readonly wantsTicks: () => boolean,
    private readonly wake: () => void,
  ) {}

  /** Returns false, for a caller that cannot go on until the hook has run. */
  ask(hook: 'flush' | 'finish'): false {
    this.due = hook;
    this.wake();
    return false;
  }

  /** The next tick is counted from the end of the last, so slow ones cannot pile up. */
  keepTicking(): void {
    if (this.tickMs === undefined || this.cancelTick || !this.wantsTicks()) return;
    this.cancelTick = this.clock.after(this.tickMs, () => {
      if (this.wantsTicks() && !this.due) this.due = 'tick';
      else this.cancelTick = undefined;
      this.wake();
    });
  }

  ended(hook: BoltHook): void {
    if (this.due === hook) this.due = undefined;
    if (hook === 'tick') this.cancelTick = undefined;
  }

  stop(): void {
    this.cancelTick?.();
  }
}
