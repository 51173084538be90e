import { MAX_TIME } from '../../api/event-time.js';
import { quote } from '../../values/names.js';
import type { StateKey, Timers } from '../../api/state.js';
import type { Clock } from '../../platform/clock.js';
import type { StateTime, Store } from '../state/store.js';
import type { TaskState } from '../state/task-state.js';

const REACH = 'reach';

/** What time it is for one task of a bolt: in event time if the bolt has `time`, and otherwise by the clock. */
export class TaskClock implements StateTime {
  watermark = -Infinity;
  /** Set at the end of input, when all timers are due. */
  ended = false;
  /** From then on, in event time: the highest time of the input. */
  endedAt: number | undefined;
  /** NaN for none. A field that is always a number is changed in place, where any other would allocate for each tuple. */
  private currentTime = NaN;

  constructor(
    private readonly clock: Clock,
    readonly eventTime: boolean,
  ) {}

  /** The time of the timer being handled or, in event time, of the tuple. */
  get current(): number | undefined {
    return Number.isNaN(this.currentTime) ? undefined : this.currentTime;
  }

  set current(time: number | undefined) {
    this.currentTime = time ?? NaN;
  }

  now(): number {
    if (!this.eventTime) return this.clock.now();
    return Number.isNaN(this.currentTime) ? this.watermark : this.currentTime;
  }

  /** A timer reads state as of its own time, however overdue it is. */
  asOf(): number {
    return Math.min(this.now(), this.current ?? Infinity);
  }

  passed(): number {
    return this.eventTime ? this.watermark : this.clock.now();
  }
}

/** Behind `task.timers`. In event time it also knows how far the timers hold time back for the bolts downstream. */
export class TaskTimers implements Timers {
  /** Set by the windows in bundles of 0.1.0, with `reachBack`: how far apart they end. */
  slideMs: number | undefined;
  /** The time of each key's timer. */
  readonly pending: Store;
  /** For each timer, the time of the tuple or timer that set it. */
  private readonly holds: Store | undefined;
  private readonly own: Store;
  private reachMs: number | undefined;

  constructor(
    state: TaskState,
    private readonly clock: TaskClock,
    /** Whether a bolt downstream depends on when each timer was set. */
    keepsHolds: boolean,
    private readonly storedReachMs: number,
    /** `at` is Infinity for a timer that is deleted. */
    private readonly onChange: (key: StateKey, at: number) => void,
  ) {
    this.pending = state.system('__timers');
    this.own = state.system('__task');
    const holds = state.system('__holds');
    if (!keepsHolds) {
      holds.clear();
      return;
    }
    this.holds = holds;
    if (holds.size > 0) return;
    // Nothing is known of a timer from before holds were kept, so time stays where it is until that has fired.
    for (const [key, at] of this.pending) if ((at as number) <= MAX_TIME) holds.setForGood(key, -Infinity);
  }

  /** Whether they belong to the windows of 0.1.0, which cannot do without any of them. */
  get areWindows(): boolean {
    return this.reachMs !== undefined;
  }

  set(key: StateKey, when: number | Date): void {
    const at = when instanceof Date ? when.getTime() : when;
    if (!Number.isFinite(at))
      throw new TypeError(`a timer was set for ${quote(when)}: give epoch milliseconds or a Date`);
    if (this.get(key) === at) {
      if (this.holds && this.now() < ((this.holds.peek(key) as number | undefined) ?? -Infinity))
        this.holds.set(key, this.now());
      return;
    }
    this.pending.set(key, at);
    if (at <= MAX_TIME && !this.areWindows) this.holds?.set(key, Math.min(at, this.clock.current ?? at));
    this.onChange(key, at);
  }

  get(key: StateKey): number | undefined {
    return this.pending.peek(key) as number | undefined;
  }

  delete(key: StateKey): boolean {
    this.holds?.delete(key);
    this.onChange(key, Infinity);
    return this.pending.delete(key);
  }

  latest(): number {
    let latest = -Infinity;
    for (const at of this.pending.values()) latest = Math.max(latest, at as number);
    return latest;
  }

  now(): number {
    return this.clock.now();
  }

  watermark(): number {
    return this.clock.ended && this.clock.eventTime ? Infinity : this.clock.passed();
  }

  endOfInput(): number | undefined {
    return this.clock.endedAt;
  }

  /** The windows in bundles of 0.1.0 call this, to say how far they hold event time back. */
  reachBack(ms: number): void {
    if (ms <= (this.reachMs ?? -1)) return;
    this.reachMs = Math.max(ms, this.storedReachMs, (this.own.get(REACH) as number | undefined) ?? 0);
    this.own.setForGood(REACH, this.reachMs);
  }

  /** The latest time up to which all timers have fired. Call only between calls. */
  firedThrough(): number {
    const at = this.pending.earliest()?.at ?? Infinity;
    return at > this.clock.watermark ? this.clock.watermark : at - 1;
  }

  /** The earliest time that a bolt with no `holdTime` may yet emit. Call only between calls. */
  holdTime(declaredMs: number | undefined): number {
    const { reachMs, slideMs } = this;
    const fired = this.firedThrough();
    const nextEnd = slideMs === undefined ? fired : (Math.floor(fired / slideMs) + 1) * slideMs;
    if (reachMs !== undefined) return nextEnd - (declaredMs ?? reachMs);
    return declaredMs === undefined
      ? Math.min(fired, this.holds?.earliest()?.at ?? Infinity)
      : fired - declaredMs;
  }
}
