import type { StateKey, Timer, Timers } from '../../api/state.js';
import { quote } from '../../api/names.js';
import { Heap } from '../../platform/heap.js';
import type { StateTime, Store } from './store.js';

interface Queued extends Timer {
  readonly order: number;
}

/** A task's timers. The store is the truth; the heap only finds the earliest, and may hold ones that are gone. */
export class TimerStore implements Timers {
  /** How long before its own time a timer's output may be. */
  reachMs = 0;
  slideMs: number | undefined;
  private readonly queue = new Heap<Queued>((a, b) => a.at < b.at || (a.at === b.at && a.order < b.order));
  private queued = 0;

  constructor(
    private readonly store: Store,
    private readonly time: StateTime,
    private readonly changed: (at: number) => void,
  ) {
    this.rebuild();
  }

  set(key: StateKey, when: number | Date): void {
    const at = when instanceof Date ? when.getTime() : when;
    if (!Number.isFinite(at))
      throw new TypeError(`a timer was set for ${quote(when)}: give epoch milliseconds or a Date`);
    if (this.get(key) === at) return;
    this.store.set(key, at);
    this.queue.push({ key, at, order: this.queued++ });
    this.changed(at);
  }

  get(key: StateKey): number | undefined {
    return this.store.get(key) as number | undefined;
  }

  delete(key: StateKey): boolean {
    return this.store.delete(key);
  }

  now(): number {
    return this.time.now();
  }

  reachBack(ms: number): void {
    if (ms > this.reachMs) this.reachMs = ms;
  }

  /** Call only between calls: one that is undone brings back the timers it replaced. */
  earliest(): Timer | undefined {
    const { queue } = this;
    if (queue.size > 2 * this.store.live + 1024) this.rebuild();
    while (queue.first && this.get(queue.first.key) !== queue.first.at) queue.removeFirst();
    return queue.first;
  }

  latest(): number {
    let latest = -Infinity;
    for (const at of this.store.values()) latest = Math.max(latest, at as number);
    return latest;
  }

  private rebuild(): void {
    this.queue.clear();
    for (const [key, at] of this.store) this.queue.push({ key, at: at as number, order: this.queued++ });
  }
}
