import type { Watermark } from '../links/frames.js';
import { Queue } from '../model/queue.js';
import type { Route } from './routes.js';
import { lessLag, same, UNKNOWN } from './watermarks.js';

/** On endless input with no lag stated, firing waits this long for stragglers. */
export const STRAGGLERS_MS = 1000;
/** A task is held back once it has sent this many tuples that are ahead of the slowest source. */
const MAX_TUPLES_AHEAD = 250_000;
/** A source that has stood still for this long may be quiet for good, so nothing is held back for it. */
const MOVING_MS = 2000;
const TUPLES_PER_SAMPLE = 1000;

/** The start of a route, in one spout task. It applies the lag, and finds out if the task has run far ahead. */
export class SourceRoute {
  watermark = UNKNOWN;
  movedAt = 0;
  heldBack = false;
  /** When `update` may give something else for the same times. */
  dueAt = Infinity;
  private readonly waiting = new Queue<{ readonly until: number; readonly watermark: Watermark }>();
  private latest = UNKNOWN;
  private waited = UNKNOWN;
  /** Bounds that are ahead of the slowest source's, each with the number of tuples that had been sent by then. */
  private readonly ahead = new Queue<{ readonly bound: number; readonly sent: number }>();
  private slowest = { bound: -Infinity, movedAt: -Infinity };

  constructor(
    readonly route: Route,
    private readonly finite: boolean,
  ) {}

  slowestIs(bound: number, now: number): void {
    if (bound > this.slowest.bound) this.slowest = { bound, movedAt: now };
  }

  /** `times` are the splits' own, with no lag taken off. */
  update(times: Watermark, sent: number, now: number): void {
    let watermark = lessLag(times, this.route);
    this.dueAt = Infinity;
    if (this.route.lagMs === undefined && !times.ended)
      watermark = this.finite ? UNKNOWN : this.delayed(watermark, now);
    if (watermark.bound !== this.watermark.bound || this.movedAt === 0) this.movedAt = now;
    this.watermark = watermark;
    this.holdBack(sent, now);
  }

  private delayed(watermark: Watermark, now: number): Watermark {
    const { waiting } = this;
    if (!same(watermark, this.latest)) waiting.push({ until: now + STRAGGLERS_MS, watermark });
    this.latest = watermark;
    while ((waiting.at(0)?.until ?? Infinity) <= now) this.waited = waiting.shift()!.watermark;
    this.dueAt = waiting.at(0)?.until ?? Infinity;
    const { bound, reached } = this.waited;
    // A split that has woken is waited for at once.
    if (bound === Infinity && watermark.bound !== Infinity)
      return { ...this.waited, bound: Math.min(reached, watermark.bound), idle: false };
    return { ...this.waited, bound: Math.min(bound, watermark.bound) };
  }

  private holdBack(sent: number, now: number): void {
    const { ahead, slowest, watermark } = this;
    const moving = now < slowest.movedAt + MOVING_MS;
    if (!moving || watermark.bound === Infinity) ahead.clear();
    else if (sent - (ahead.at(ahead.size - 1)?.sent ?? -Infinity) >= TUPLES_PER_SAMPLE)
      ahead.push({ bound: watermark.bound, sent });
    while ((ahead.at(0)?.bound ?? Infinity) <= slowest.bound && ahead.size > 0) ahead.shift();
    this.heldBack = sent - (ahead.at(0)?.sent ?? sent) > MAX_TUPLES_AHEAD;
    if (this.heldBack) this.dueAt = Math.min(this.dueAt, slowest.movedAt + MOVING_MS);
  }
}
