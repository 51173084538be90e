import type { Watermark, WatermarksFrame } from '../links/frames.js';
import type { Epoch } from '../links/inbox.js';
import type { Component } from '../model/component.js';
import type { Layout } from '../model/layout.js';
import { Queue } from '../model/queue.js';
import type { Route } from './routes.js';

/** Of a source that has not been heard from. */
export const UNKNOWN: Watermark = {
  bound: -Infinity,
  reached: -Infinity,
  idle: false,
  ended: false,
  endedAt: -Infinity,
};
/** Past this many, watermarks that wait are merged into the next. */
const MAX_EPOCHS = 1024;

export function same(a: Watermark, b: Watermark): boolean {
  return (
    a.bound === b.bound &&
    a.reached === b.reached &&
    a.idle === b.idle &&
    a.ended === b.ended &&
    a.endedAt === b.endedAt
  );
}

export function lessLag(watermark: Watermark, { lagMs = 0 }: Route): Watermark {
  return { ...watermark, bound: watermark.bound - lagMs, reached: watermark.reached - lagMs };
}

/** The watermark of all these parts of one source together. */
export function merged(parts: Iterable<Watermark>): Watermark {
  const all = { bound: Infinity, reached: -Infinity, idle: true, ended: true, endedAt: -Infinity };
  for (const { bound, reached, idle, ended, endedAt } of parts) {
    all.bound = Math.min(all.bound, bound);
    all.reached = Math.max(all.reached, reached);
    all.idle &&= idle;
    all.ended &&= ended;
    all.endedAt = Math.max(all.endedAt, endedAt);
  }
  return all;
}

/** Gives a bolt's executor the minimum over its inputs, once it is done with the tuples that came before that. */
export class WatermarkValve {
  /** Counts the tuples that arrive now. */
  epoch: Epoch = { unfinished: 0 };
  /** What has passed the valve, for each of `routes`. */
  watermarks: readonly Watermark[];
  /** For each of `routes`, the latest from each executor upstream. */
  private readonly inputs: readonly Map<number, Watermark>[];
  private readonly waiting = new Queue<{ epoch: Epoch; watermarks: Watermark[]; since: number }>();
  private received = false;

  constructor(
    readonly routes: readonly Route[],
    component: Component,
    layout: Layout,
  ) {
    this.watermarks = routes.map(() => UNKNOWN);
    this.inputs = routes.map(({ source, via }) => {
      const senders = [source, ...via].filter(({ name }) =>
        component.inputs.some(({ spec }) => spec.from === name),
      );
      return new Map(senders.flatMap(({ name }) => layout.executorsOf(name)).map((peer) => [peer, UNKNOWN]));
    });
  }

  get endedAt(): number {
    return Math.max(...this.watermarks.map(({ endedAt }) => endedAt));
  }

  /** When the oldest watermark that waits for tuples came. */
  get waitingSince(): number | undefined {
    return this.waiting.at(0)?.since;
  }

  receive(peer: number, frame: WatermarksFrame): void {
    for (const [id, watermark] of frame.watermarks)
      this.inputs[this.routes.findIndex((route) => route.id === id)]?.set(peer, watermark);
    this.received = true;
  }

  /** Call at the end of each turn. */
  advance(now: number): void {
    const { waiting, epoch } = this;
    if (this.received && waiting.size < MAX_EPOCHS) {
      const watermarks = this.inputs.map((input) => merged(input.values()));
      if (epoch.unfinished === 0 && waiting.size > 0) waiting.at(waiting.size - 1)!.watermarks = watermarks;
      else waiting.push({ epoch, watermarks, since: now });
      this.epoch = { unfinished: 0 };
      this.received = false;
    }
    while (waiting.at(0)?.epoch.unfinished === 0) this.watermarks = waiting.shift()!.watermarks;
  }
}
