import type { Timer, Timers } from '../../api/state.js';
import type { PaneUse } from './contents.js';
import type { WindowKey } from './window-key.js';

/** A window that is complete. Its panes must be read before anything else is done. */
export interface Closed {
  readonly start: number;
  readonly end: number;
  readonly key: unknown;
  readonly panes: readonly PaneUse[];
}

/** What a task's timers offer to windows, and not to users. */
export interface WindowTimers extends Timers {
  /** Says that what a timer emits may have a time this much before the timer's own. */
  reachBack(ms: number): void;
  /** Set by windows of one length: how far apart they end. */
  slideMs: number | undefined;
}

/** One task's open windows, of one shape. */
export interface Windows {
  /** Returns the window that this tuple completes, if any. */
  add(key: WindowKey, time: number, tuple: unknown): Closed | undefined;
  onTimer?(timer: Timer): Closed | undefined;
  /** At the end of input: those that no timer has closed. */
  rest?(): Iterable<Closed>;
}
