import { TASK_BITS, type FeedbackFrame, type Watermark } from '../links/frames.js';
import { isSpout } from '../model/component.js';
import type { Route } from './routes.js';

/** Event time at one executor of a timed bolt: its watermark, and what it has to tell its spouts. */
export class EventClock {
  /** Whether all its sources are idle or have ended. */
  idle = false;
  /** The source that is furthest behind. */
  waitsFor: string | undefined;
  movedAt: number;
  /** While all is idle: how far the watermark has gone on from where the data left it. */
  private lead = { from: NaN, ms: 0, at: 0 };
  /** By task id, whether a spout task needs feedback. */
  private readonly listens: boolean[] = [];
  private readonly seen = new Map<number, { task: number; split: number; highest: number }>();
  private last = { task: 0, split: 0, highest: -Infinity };
  /** By task id: the split that a spout task's latest tuple was from, and the highest time in a row from that split. */
  private readonly latest: { split: number; highest: number }[] = [];
  private slowest = -Infinity;
  private toldSlowest = -Infinity;
  private readonly spoutTasks: number;

  constructor(
    private readonly routes: readonly Route[],
    public watermark: number,
    now: number,
  ) {
    this.movedAt = now;
    for (const { source } of routes.filter(({ needsFeedback }) => needsFeedback))
      for (const id of source.taskIds) this.listens[id] = true;
    this.spoutTasks = routes.reduce(
      (sum, { source }) => sum + (isSpout(source) ? source.taskIds.length : 0),
      0,
    );
  }

  /** `limit` is the latest that idle time may take it to; -Infinity stops that. */
  advance(sources: readonly Watermark[], limit: number, now: number): void {
    let least = Infinity;
    let reached = -Infinity;
    this.slowest = Infinity;
    this.waitsFor = undefined;
    sources.forEach((source, index) => {
      const from = this.routes[index]!.source;
      // Splits that follow stand where the furthest of them stands.
      const bound = source.bound < Infinity || source.idle ? source.bound : source.reached;
      if (bound < least) [least, this.waitsFor] = [bound, from.name];
      if (isSpout(from)) this.slowest = Math.min(this.slowest, bound);
      reached = Math.max(reached, source.reached);
    });
    const wasIdle = this.idle;
    this.idle = least === Infinity;
    let next = this.idle ? reached : least;
    // A timed bolt upstream goes on by the clock itself, and may yet emit times that are just past its watermark.
    if (this.idle && this.spoutTasks > 0)
      next = Math.max(next, Math.min(limit, this.paced(reached, wasIdle && limit > -Infinity, now)));
    if (next > this.watermark) [this.watermark, this.movedAt] = [next, now];
  }

  /** Whether the tuples of this source move time by way of this bolt. */
  timestamps(source: number): boolean {
    return this.listens[source] === true;
  }

  /** How far a time is behind those that have just come from its split. In a backlog, the watermark trails them. */
  disorderOf(task: number, split: number, time: number): number {
    const latest = this.latest[task];
    return latest?.split === split ? latest.highest - time : 0;
  }

  saw(task: number, split: number, time: number): void {
    const latest = (this.latest[task] ??= { split, highest: time });
    if (latest.split !== split || time > latest.highest) latest.highest = time;
    latest.split = split;
    if (!this.timestamps(task)) return;
    let { last } = this;
    if (last.task !== task || last.split !== split) {
      const key = split * (1 << TASK_BITS) + task;
      if (!this.seen.has(key)) this.seen.set(key, { task, split, highest: time });
      last = this.last = this.seen.get(key)!;
    }
    if (time > last.highest) last.highest = time;
  }

  get hasFeedback(): boolean {
    return this.seen.size > 0 || this.slowestIsNews;
  }

  /** For each of its spouts that has something to be told. */
  takeFeedback(): [Route, FeedbackFrame][] {
    const { slowest, slowestIsNews } = this;
    const frames = this.routes.flatMap((route): [Route, FeedbackFrame][] => {
      const { taskIds } = route.source;
      const times = [...this.seen.values()].filter(
        ({ task }) => task >= taskIds[0]! && task <= taskIds.at(-1)!,
      );
      if (!isSpout(route.source) || (times.length === 0 && !slowestIsNews)) return [];
      return [
        [
          route,
          { kind: 'feedback', route: route.id, times, slowest: this.spoutTasks > 1 ? slowest : -Infinity },
        ],
      ];
    });
    this.seen.clear();
    this.last = { task: 0, split: 0, highest: -Infinity };
    this.toldSlowest = slowest;
    return frames;
  }

  private get slowestIsNews(): boolean {
    return this.spoutTasks > 1 && this.slowest > this.toldSlowest && this.slowest < Infinity;
  }

  /** With every source idle, event time goes on at the clock's pace, so that the last window still fires. */
  private paced(reached: number, running: boolean, now: number): number {
    const { lead } = this;
    const from = reached > -Infinity ? reached : this.watermark;
    // After a restore, the watermark's own lead says how long the sources have been idle.
    if (lead.at === 0) lead.ms = Math.max(0, this.watermark - from) || 0;
    // Only a later time starts the count again. A straggler does not.
    else if (!Object.is(lead.from, reached)) lead.ms = 0;
    else lead.ms = (reached > -Infinity ? lead.ms : 0) + (running ? now - lead.at : 0);
    lead.from = reached;
    lead.at = now || Number.MIN_VALUE;
    return from + lead.ms;
  }
}
