import type { StateKey, Timer } from '../../api/state.js';
import { Heap } from '../../values/heap.js';
import type { Store } from './store.js';

interface Queued extends Timer {
  readonly order: number;
}

/** A time for each key. The store is the truth; the heap only finds the earliest, and may hold ones that are gone. */
export class TimerStore {
  private readonly queue = new Heap<Queued>((a, b) => a.at < b.at || (a.at === b.at && a.order < b.order));
  private queued = 0;

  constructor(readonly store: Store) {
    this.rebuild();
  }

  set(key: StateKey, at: number): void {
    this.store.set(key, at);
    const { first } = this.queue;
    // A timer that sets itself again as it fires is still in the queue.
    if (first?.at === at && first.key === key) return;
    this.queue.push({ key, at, order: this.queued++ });
  }

  get(key: StateKey): number | undefined {
    return this.store.peek(key) as number | undefined;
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
