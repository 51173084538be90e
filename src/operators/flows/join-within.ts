import type { StateKey, Task, Timers } from '../../api/index.js';
import { MAX_WINDOW_MS } from '../../toolkit.js';
import type { Side } from '../windows/sides.js';
import { decodeKey, partOf } from './keys.js';
import { Lists } from './lists.js';
import { Matcher, type JoinSettings } from './matcher.js';
import { logic, TIME, type Logic, type OperatorOutput, type Sent, type Stage } from './plan.js';
import { checkUnchanged } from './stored-settings.js';

/** A value is kept for this many spans, which leaves a span to spare for those that are behind the watermark. */
const SPANS_KEPT = 4;
export const MAX_INTERVAL_MS = Math.floor(MAX_WINDOW_MS / SPANS_KEPT / 2) - 1;

export interface Interval extends JoinSettings {
  readonly beforeMs: number;
  readonly afterMs: number;
}

type Timed = readonly [time: number, value: unknown];

export function joinWithin(interval: Interval): Logic {
  return logic({
    stateful: true,
    holdMs: 1,
    prepare: (task, stage) => new IntervalJoin(task, stage, interval),
    execute: {
      left: (tuple, out, join) => join.add('left', tuple, out),
      right: (tuple, out, join) => join.add('right', tuple, out),
    },
    onTimer: ({ at }, out, join) => join.settleUnmatched(at, out),
  });
}

/**
 * Each value is paired at once with those of the other side that have come already. They are kept in lists by key
 * and span of time. A span is as long as the interval, so a value's partners are in two lists at most.
 */
class IntervalJoin {
  private readonly spanMs: number;
  private readonly sides: Record<Side, Lists<Timed>>;
  /** The values that had no match when they came, and whose lack of one would matter, by the time at which none can come. */
  private readonly unmatched: Lists<readonly [side: Side, key: StateKey, ...Timed]>;
  private readonly matcher: Matcher;
  private readonly timers: Timers;

  constructor(
    task: Task,
    private readonly stage: Stage,
    private readonly interval: Interval,
  ) {
    checkUnchanged(task, `joinWithin ${interval.beforeMs} ms before and ${interval.afterMs} ms after`);
    this.spanMs = interval.beforeMs + interval.afterMs + 1;
    const ttl = SPANS_KEPT * this.spanMs;
    this.sides = { left: new Lists(task, 'left', { ttl }), right: new Lists(task, 'right', { ttl }) };
    this.unmatched = new Lists(task, 'unmatched');
    this.matcher = new Matcher(task, stage, interval);
    this.timers = task.timers;
  }

  add(side: Side, tuple: Sent, out: OperatorOutput): void {
    const { interval, timers } = this;
    const { value } = tuple;
    const time = tuple[TIME]!;
    const key = this.matcher.keyOf(side, tuple);
    if (key === undefined) {
      this.matcher.unmatched(side, decodeKey(tuple.key), value, time + interval.afterMs, out);
      return;
    }
    const watermark = timers.watermark();
    // This value's partners may have expired, so it is late.
    if (time < watermark - this.spanMs) return out.late();

    const partners = this.partnersOf(side, tuple.key, time);
    for (const [at, other] of partners) {
      const pair = side === 'left' ? { key, left: value, right: other } : { key, left: other, right: value };
      this.stage.give(pair, Math.max(time, at));
    }
    this.sides[side].append(partOf(tuple.key, Math.floor(time / this.spanMs)), [time, value]);
    const isKept = side === 'left' && interval.keepsUnmatched;
    if (partners.length === 0 && (isKept || this.matcher.mismatchOf(side, key))) {
      const due = this.dueOf(side, time);
      this.unmatched.append(due, [side, tuple.key, time, value]);
      timers.set(due, due);
    }
    if (!interval.keepsUnmatched) return;
    // A left partner may already have been emitted as unmatched, which makes this value late.
    if (side === 'right' && partners.some(([at]) => this.dueOf('left', at) <= watermark)) out.late();
  }

  settleUnmatched(due: number, out: OperatorOutput): void {
    for (const [side, key, time, value] of this.unmatched.take(due))
      if (this.partnersOf(side, key, time).length === 0)
        this.matcher.unmatched(side, decodeKey(key), value, time + this.interval.afterMs, out);
  }

  private dueOf(side: Side, time: number): number {
    return Math.floor(time + (side === 'left' ? this.interval.afterMs : this.interval.beforeMs)) + 1;
  }

  private partnersOf(side: Side, key: StateKey, time: number): Timed[] {
    const { beforeMs, afterMs } = this.interval;
    const [from, to] =
      side === 'left' ? [time - beforeMs, time + afterMs] : [time - afterMs, time + beforeMs];
    const others = this.sides[side === 'left' ? 'right' : 'left'];
    const partners: Timed[] = [];
    for (let span = Math.floor(from / this.spanMs); span * this.spanMs <= to; span++)
      for (const other of others.items(partOf(key, span)))
        if (other[0] >= from && other[0] <= to) partners.push(other);
    return partners;
  }
}
