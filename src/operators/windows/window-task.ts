import {
  fatal,
  stuckOn,
  type EventTime,
  type Output,
  type StateKey,
  type StateOptions,
  type Task,
  type Timer,
  type Timers,
} from '../../api/index.js';
import {
  isFatal,
  isPromise,
  MAX_WINDOW_MS,
  messageOf,
  parseDurationOrZero,
  waitAskedBy,
  type OperatorState,
} from '../../toolkit.js';
import { RunningValues, TupleLists, type Aggregate, type Contents } from './contents.js';
import { CountWindows } from './count-windows.js';
import { migrate } from './migration.js';
import { rejectWindow } from './reject-window.js';
import { SessionWindows } from './session-windows.js';
import { gridOf, type WindowShape } from './shape.js';
import { TimeWindows } from './time-windows.js';
import type { KeyCodec } from './window-key.js';
import { WindowState } from './window-state.js';
import { KEYS_AT_ONCE, type Closed, type Closing, type Windows } from './windows.js';

/** The end of input fires timers only up to the latest one. This is later than any, so those set meanwhile fire too. */
const LAST_TIMER: Timer = { key: true, at: Number.MAX_SAFE_INTEGER };
/** The key of a second timer for an end. It resumes the closing if the runtime gives up on the first after timeouts. */
const BACKSTOP = false;
/** Stored with the settings. natstorm 0.1.0 had no number, and refuses settings that have one. */
const FORMAT = 2;

export type AnyOutput = Output<unknown, Record<string, unknown>>;

/** What `execute` is given: with `value` if there is an aggregate, and otherwise with `tuples`. */
export interface FiredWindow {
  readonly start: number;
  readonly end: number;
  readonly key: unknown;
  readonly tuples?: unknown;
  readonly value?: unknown;
}

/** What a windowed bolt or join does. */
export interface WindowPlan {
  readonly shape: WindowShape;
  /** The `key` setting, as it is stored with the windows. */
  readonly key: unknown;
  readonly keys: Pick<KeyCodec, 'encode' | 'decode'>;
  /** How many windows one call may close. More than 1 is for a `fire` that neither throws nor awaits. */
  readonly perCall?: number;
  readonly aggregate?: (Aggregate<unknown, unknown> & Pick<StateOptions, 'layout'>) | undefined;
  readonly user: {
    readonly time?: EventTime | undefined;
    prepare?(task: Task): unknown;
    finish?(out: AnyOutput, self: unknown): unknown;
    cleanup?(self: unknown): unknown;
  };
  fire(window: FiredWindow, out: AnyOutput, self: unknown): unknown;
  /** How a dead letter holds a window's tuples, if not as `{ tuples }`. */
  recordOf?(tuples: unknown[]): Record<string, unknown>;
}

/**
 * One task of a windowed bolt or join. An end's timer sets itself again for each key, so that each window has a call
 * to itself: a retry, a timeout or a dead letter then concerns that window alone.
 */
export class WindowTask {
  /** What the user's `prepare` returned. */
  self: unknown;
  private readonly state: WindowState;
  private readonly timers: Timers;
  private readonly contents: Contents;
  private readonly windows: Windows;
  /** The keys that are being given, and a stack of those that come after them. */
  private readonly closing: OperatorState<'now' | number, Closing>;
  /** How many of the closing keys have been given. It is apart from them, so that a checkpoint writes those once. */
  private readonly given: OperatorState<'keys', number>;
  private readonly holdMs: number | undefined;
  /** A clock that is set back must not reopen a window. */
  private firedUpTo: number;
  /** Set when the window that keeps throwing is given up on. Its next try makes a dead letter with this reason. */
  private givenUp: string | undefined;

  constructor(
    task: Task,
    private readonly plan: WindowPlan,
  ) {
    const { shape, aggregate, user } = plan;
    const { version, migrate: migrateValue, layout } = aggregate ?? {};
    const state = (this.state = new WindowState(task, user.time !== undefined, {
      version,
      migrate: migrateValue,
      layout,
    }));
    const isOld = this.checkUnchanged(task.component);
    // Windows of every shape open this one, so that a dry run sees the aggregate's version.
    state.parts();
    const contents = (this.contents = aggregate ? new RunningValues(aggregate) : new TupleLists(state));
    if (shape.kind === 'time') this.windows = new TimeWindows(state, gridOf(shape), contents);
    else if (shape.kind === 'session') this.windows = new SessionWindows(state, shape.gap, contents);
    else this.windows = new CountWindows(state, shape, contents);
    if (isOld) migrate(state, this.windows, contents, plan.keys);

    this.timers = task.timers;
    this.timers.set(LAST_TIMER.key, LAST_TIMER.at);
    this.closing = state.store('closing');
    this.given = state.store('given');
    this.firedUpTo = this.closing.peek('now')?.end ?? -Infinity;
    const hold = user.time?.hold;
    this.holdMs = hold === undefined ? undefined : parseDurationOrZero(hold, 'time.hold', MAX_WINDOW_MS);
  }

  /** `from` is for a tuple that stands for several of one session: the earliest of their times. */
  add(key: StateKey, tuple: unknown, out: AnyOutput, from?: number): unknown {
    const { timers, windows } = this;
    const outcome = this.state.eventTime
      ? windows.add(key, timers.now(), tuple, timers.watermark(), from)
      : windows.add(key, Math.max(timers.now(), this.firedUpTo), tuple, -Infinity);
    if (outcome === undefined) return undefined;
    return outcome === 'late' ? out.late() : this.fire(key, outcome, out);
  }

  onTimer({ key: timerKey, at }: Timer, out: AnyOutput): unknown {
    const { timers } = this;
    const closing = this.closing.peek('now');
    if (!closing) return typeof timerKey === 'number' ? this.beginClosing(at, out) : undefined;

    const { end, keys } = closing;
    const given = this.given.peek('keys') ?? 0;
    if (timerKey !== end) {
      // The end's own timer would have come first, so it has been given up on.
      timers.set(timerKey, at);
      if (given < keys.length) this.givenUp = 'its execute was given up on before it had returned';
    }
    if (given === keys.length) return this.closing.size > 1 ? this.takeMoreKeys(end) : this.endClosing(end);
    const last = Math.min(keys.length, given + (this.plan.perCall ?? 1)) - 1;
    this.given.set('keys', last + 1);
    timers.set(end, end);
    for (let index = given; index < last; index++)
      this.fire(keys[index]!, this.windows.close(closing, index), out);
    return this.fire(keys[last]!, this.windows.close(closing, last), out);
  }

  /** The key's open windows that hold this time, as they are now. With an aggregate, and in event time. */
  holding(key: StateKey, time: number): FiredWindow[] {
    return this.windows.holding!(key, time, this.timers.watermark()).map(({ start, end, parts }) => ({
      start,
      end,
      key: this.plan.keys.decode(key),
      value: this.contents.read(parts),
    }));
  }

  holdTime(watermark: number): number {
    const { windows, holdMs } = this;
    const fired = Math.min(watermark, (this.closing.peek('now')?.end ?? Infinity) - 1);
    if (!Number.isFinite(fired)) return fired;
    return holdMs === undefined ? windows.earliestStart!(fired) : windows.earliestEnd!(fired) - holdMs;
  }

  private beginClosing(end: number, out: AnyOutput): void {
    this.firedUpTo = end;
    const keys = this.windows.keysEndingAt(end);
    if (keys.length === 0) return this.state.removeEnd(end);
    if (keys.length < (this.plan.perCall ?? 1)) {
      keys.forEach((key, index) => this.fire(key, this.windows.close({ end, keys }, index), out));
      this.windows.ended?.(end);
      return this.state.removeEnd(end);
    }
    const stacked = Math.ceil(keys.length / KEYS_AT_ONCE) - 1;
    for (let part = 1; part <= stacked; part++)
      this.closing.set(stacked - part, {
        end,
        keys: keys.slice(part * KEYS_AT_ONCE, (part + 1) * KEYS_AT_ONCE),
      });
    this.closing.set('now', { end, keys: stacked > 0 ? keys.slice(0, KEYS_AT_ONCE) : keys });
    this.timers.set(end, end);
    this.timers.set(BACKSTOP, end + 1);
  }

  private takeMoreKeys(end: number): void {
    const { closing } = this;
    const top = closing.size - 2;
    closing.set('now', closing.peek(top)!);
    closing.delete(top);
    this.given.delete('keys');
    this.timers.set(end, end);
  }

  private endClosing(end: number): void {
    this.windows.ended?.(end);
    this.state.removeEnd(end);
    this.closing.delete('now');
    this.given.delete('keys');
    this.timers.delete(BACKSTOP);
  }

  private fire(stateKey: StateKey, closed: Closed, out: AnyOutput): unknown {
    const { plan, contents } = this;
    const { start, end, parts } = closed;
    const key = plan.keys.decode(stateKey);
    if (this.givenUp !== undefined) return this.reject(this.givenUp, key, closed, out);
    try {
      const read = contents.read(parts);
      this.dropSpent(closed);
      const window = plan.aggregate ? { start, end, key, value: read } : { start, end, key, tuples: read };
      const result = plan.fire(window, out, this.self);
      return isPromise(result) ? this.awaitFired(result, key, closed) : undefined;
    } catch (error) {
      throw this.blame(key, closed, error);
    }
  }

  private async awaitFired(result: unknown, key: unknown, closed: Closed): Promise<void> {
    try {
      await result;
    } catch (error) {
      throw this.blame(key, closed, error);
    }
    // The operator may have skipped the window during this try, which has now succeeded.
    this.givenUp = undefined;
  }

  /** Names the window in an error, so that it can be shown and given up on. */
  private blame(key: unknown, { start, end }: Closed, error: unknown): Error {
    if (isFatal(error) || waitAskedBy(error) !== undefined) return error as Error;
    // A count window's bounds are readings of the clock, and so differ from one try to the next.
    const shown = this.plan.shape.kind === 'count' ? { key } : { key, start, end };
    return stuckOn(shown, error, () => (this.givenUp = messageOf(error)));
  }

  private reject(reason: string, key: unknown, closed: Closed, out: AnyOutput): void {
    const { start, end, parts } = closed;
    this.givenUp = undefined;
    rejectWindow(out, reason, { key, start, end }, this.recordOf(parts));
    this.dropSpent(closed);
  }

  private recordOf(parts: readonly unknown[]): Record<string, unknown> {
    const { plan, contents } = this;
    if (!plan.aggregate) {
      const tuples = contents.read(parts) as unknown[];
      return plan.recordOf?.(tuples) ?? { tuples };
    }
    try {
      return { value: contents.read(parts) };
    } catch {
      // It is the aggregate's `merge` that throws.
      return { values: parts };
    }
  }

  private dropSpent({ parts, spent }: Closed): void {
    for (let index = 0; index < spent; index++) this.contents.drop(parts[index]);
  }

  /** Stored panes mean nothing to windows that are cut another way. True if natstorm 0.1.0 stored them. */
  private checkUnchanged(component: string): boolean {
    const { shape, key, aggregate, user } = this.plan;
    const settings = { ...shape, key, aggregate: !!aggregate, eventTime: !!user.time };
    const now = JSON.stringify({ ...settings, format: FORMAT });
    const store = this.state.store<string, string>('settings', { layout: `the windows ${now}` });
    const before = store.get('windows');
    if (before === now) return false;
    if (before !== undefined && before !== JSON.stringify(settings)) {
      throw fatal(
        `the stored windows are ${before}, and cannot become ${now}: change them back, or let go of them with --drop-state ${component}`,
      );
    }
    store.set('windows', now);
    return before !== undefined;
  }
}
