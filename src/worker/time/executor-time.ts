import { reportOf } from '../../cluster/error-report.js';
import type { Cancel } from '../../platform/clock.js';
import type { FeedbackFrame, Watermark, WatermarksFrame } from '../links/frames.js';
import type { Epoch } from '../links/inbox.js';
import type { Links } from '../links/links.js';
import { isBolt, type Component } from '../model/component.js';
import type { WorkerContext } from '../model/context.js';
import type { Layout } from '../model/layout.js';
import { flows, type Order } from '../model/messages.js';
import { mayEmitAtFinish } from './batched-tuples.js';
import { EventClock } from './event-clock.js';
import type { Route } from './routes.js';
import type { Splits } from './splits.js';
import type { TaskTime } from './task-time.js';
import { lessLag, merged, same, UNKNOWN, WatermarkValve } from './watermarks.js';

/** The least time between two rounds of frames. Each link downstream adds a millisecond. */
const LEAST_GAP_MS = 4;
/** While time goes on by the clock, the watermark moves at least this often. */
const IDLE_STEP_MS = 1000;

export interface TimedExecutor {
  readonly id: number;
  readonly component: Component;
  readonly layout: Layout;
  readonly links: Links;
  readonly order: Order;
  schedule(): void;
}

export interface TimedSpout {
  readonly id: number;
  readonly splits: Splits;
  sample(now: number): void;
}

/** One executor's part in event time. It takes watermarks from its spouts or its inputs, and sends them on. */
export class ExecutorTime {
  private readonly valve: WatermarkValve | undefined;
  private readonly eventClock: EventClock | undefined;
  /** The routes that start here or pass through, with the executors that are next on each. */
  private readonly outgoing: { readonly route: Route; readonly peers: readonly number[]; sent: Watermark }[];
  /** Whether some bolt's `finish` may still bring tuples for a timed bolt once the spouts have ended. */
  private readonly awaitsFinish: boolean;
  private readonly gapMs: number;
  private readonly unwatched: Epoch = { unfinished: 0 };
  private quietUntil = -Infinity;
  private alarm: { readonly at: number; readonly cancel: Cancel } | undefined;

  constructor(
    private readonly executor: TimedExecutor,
    routes: readonly Route[],
    private readonly spouts: readonly TimedSpout[],
    private readonly bolts: readonly TaskTime[],
    private readonly context: WorkerContext,
  ) {
    const { component, layout } = executor;
    const incoming = routes.filter(({ bolt, via }) => bolt === component || via.has(component));
    this.valve = incoming.length > 0 ? new WatermarkValve(incoming, component, layout) : undefined;
    if (isBolt(component) && component.built.time)
      this.eventClock = new EventClock(
        incoming,
        bolts[0]!.clock.watermark,
        context.platform.clock.monotonic(),
      );
    for (const bolt of bolts) bolt.attach(this.valve, this.eventClock);
    const reads = ({ inputs }: Component): boolean => inputs.some(({ spec }) => spec.from === component.name);
    this.outgoing = routes
      .filter(({ source, via }) => source === component || via.has(component))
      .map((route) => {
        const peers = [route.bolt, ...route.via]
          .filter(reads)
          .flatMap(({ name }) => layout.executorsOf(name));
        return { route, peers, sent: UNKNOWN };
      });
    this.awaitsFinish = routes.some(({ via }) => [...via].some(mayEmitAtFinish));
    this.gapMs = LEAST_GAP_MS + new Set(this.outgoing.flatMap(({ peers }) => peers)).size;
  }

  get epoch(): Epoch {
    return this.valve?.epoch ?? this.unwatched;
  }

  /** Infinity while it is idle, since time downstream then goes on without it. */
  get sentWatermark(): number {
    return Math.max(...this.outgoing.map(({ sent }) => sent.bound));
  }

  receive(frame: WatermarksFrame | FeedbackFrame, peer: number): void {
    if (frame.kind === 'watermarks') this.valve!.receive(peer, frame);
    else for (const { splits, id } of this.spouts) splits.feedback(frame, id);
    this.executor.schedule();
  }

  /** Call at the end of a turn, once its tuples have been sent. `urgent` has frames sent however soon that is. */
  advance(urgent: boolean): void {
    const { valve, spouts } = this;
    if (!valve && spouts.length === 0) return;
    const now = this.context.platform.clock.monotonic();
    valve?.advance(now);
    if (this.eventClock) this.moveClock(this.eventClock, now);
    if (!urgent && now < this.quietUntil) return this.wakeAt(this.quietUntil, now);
    for (const spout of spouts) {
      spout.sample(now);
      this.wakeAt(spout.splits.dueAt, now);
    }
    const sent = [this.sendWatermarks(), this.sendFeedback()].includes(true);
    if (sent || spouts.length > 0) this.quietUntil = now + this.gapMs;
  }

  close(): void {
    this.alarm?.cancel();
  }

  private moveClock(eventClock: EventClock, now: number): void {
    const { bolts, context } = this;
    const { mode } = this.executor.order;
    // A bolt that has been drained fires no timers, so its watermark must not move either.
    if (!flows(mode) || bolts.some(({ task }) => task.drained)) return;
    // The end of input fires all timers, after the `finish` of the bolts upstream.
    if (this.awaitsFinish && this.valve!.watermarks.every(({ ended }) => ended)) return;
    const before = eventClock.watermark;
    const limit = context.capsTime ? context.platform.clock.now() : Infinity;
    eventClock.advance(this.valve!.watermarks, mode === 'run' ? limit : -Infinity, now);
    const { watermark, idle } = eventClock;
    if (watermark > before) for (const bolt of bolts) bolt.advance();
    const paced = idle && mode === 'run' && watermark > -Infinity;
    if (!paced && !context.idleSteps) return;
    const next = Math.min(...bolts.map((bolt) => bolt.nextTimer() ?? Infinity));
    const stepMs = Math.max(IDLE_STEP_MS, context.idleSteps?.slackMs(this.executor, watermark, next) ?? 0);
    if (paced) this.wakeAt(now + Math.max(this.gapMs, Math.min(stepMs, next - watermark)), now);
  }

  private sendWatermarks(): boolean {
    if (this.outgoing.length === 0) return false;
    const { links } = this.executor;
    const own = this.eventClock && this.ownWatermark(this.eventClock);
    const frames = new Map<number, [number, Watermark][]>();
    this.outgoing.forEach((outgoing, index) => {
      const { route, peers, sent } = outgoing;
      const watermark = own
        ? lessLag(own, route)
        : (this.valve?.watermarks[index] ??
          merged(this.spouts.map(({ splits }) => splits.routes[index]!.watermark)));
      if (same(watermark, sent)) return;
      outgoing.sent = watermark;
      for (const peer of peers) frames.set(peer, [...(frames.get(peer) ?? []), [route.id, watermark]]);
    });
    for (const [peer, watermarks] of frames)
      links.send(links.senderTo(peer), { kind: 'watermarks', watermarks });
    return frames.size > 0;
  }

  /** A timed bolt is a source to those after it. It is idle if its own sources are, and it has nothing left to fire. */
  private ownWatermark({ idle }: EventClock): Watermark {
    const { bolts } = this;
    try {
      const hold = Math.min(...bolts.map((bolt) => bolt.holdTime()));
      const done = idle && bolts.every((bolt) => !bolt.task.busy && bolt.nextTimer() === undefined);
      return {
        bound: done ? Infinity : hold,
        reached: hold,
        idle: done,
        ended: false,
        endedAt: this.valve!.endedAt,
      };
    } catch (error) {
      this.context.fail(reportOf(error, { component: this.executor.component.name, hook: 'holdTime' }));
      return UNKNOWN;
    }
  }

  private sendFeedback(): boolean {
    const { links, layout } = this.executor;
    if (!this.eventClock?.hasFeedback) return false;
    for (const [{ source }, frame] of this.eventClock.takeFeedback())
      for (const peer of layout.executorsOf(source.name)) links.send(links.senderTo(peer), frame);
    return true;
  }

  private wakeAt(at: number, now: number): void {
    if (at === Infinity || (this.alarm && this.alarm.at <= at)) return;
    this.alarm?.cancel();
    const cancel = this.context.platform.clock.after(Math.max(1, Math.ceil(at - now)), () => {
      this.alarm = undefined;
      this.executor.schedule();
    });
    this.alarm = { at, cancel };
  }
}
