import type { StateKey } from '../../api/state.js';
import { Heap } from '../../values/heap.js';
import type { Entry } from './entry.js';
import type { TimedKey } from './log/log-reader.js';

interface Queued extends TimedKey {
  readonly order: number;
}

/** What a queue needs of its store. */
export interface TimedEntries {
  /** Whether every entry is in memory. */
  readonly isComplete: boolean;
  /** How many keys the queue may hold. */
  readonly maxQueued: number;
  /** Those in memory or, with `changedOnly`, those of them that the log may not have. */
  cachedEntries(changedOnly: boolean): Iterable<Entry>;
  inspect(key: StateKey): Entry | undefined;
  timeOf(entry: Entry): number | undefined;
  pagesByTime(earliest: number): () => { readonly keys: readonly TimedKey[]; readonly more: boolean };
}

/**
 * Finds the entry of a store that has the earliest time. The store is the truth: the heap may hold keys that have gone
 * or have a later time by now. It has all keys up to a horizon, and reads the later ones from the log as it gets there.
 */
export class TimeQueue {
  private readonly heap = new Heap<Queued>((a, b) => a.at < b.at || (a.at === b.at && a.order < b.order));
  private horizon = -Infinity;
  private nextPage: ReturnType<TimedEntries['pagesByTime']> | undefined;
  private queued = 0;

  constructor(
    private readonly store: TimedEntries,
    /** No entry has an earlier time, but for those that have been taken. */
    public floor: number,
  ) {}

  /** Call whenever an entry gets a time. */
  add(entry: Entry, at: number): void {
    if (at < this.floor) this.floor = at;
    if (at > this.horizon || entry.queuedAt! <= at) return;
    if (this.heap.size > this.store.maxQueued) return this.reset();
    entry.queuedAt = at;
    this.heap.push({ key: entry.key, at, order: this.queued++ });
  }

  /** The earliest, if that is no later than `upTo`. */
  first(upTo = Infinity): TimedKey | undefined {
    const { heap, store } = this;
    while (this.floor <= upTo && this.floor < Infinity) {
      const { first } = heap;
      if (!first) {
        if (this.horizon === Infinity) this.floor = Infinity;
        else this.fill();
        continue;
      }
      this.floor = first.at;
      if (first.at > upTo) break;
      const entry = store.inspect(first.key);
      const at = entry && store.timeOf(entry);
      if (at === first.at) return first;
      this.removeFirst(entry);
      if (at !== undefined) this.add(entry!, at);
    }
    return undefined;
  }

  /** Removes the key that `first` returned. `entry` is that key's, if it still has one. */
  removeFirst(entry: Entry | undefined): void {
    if (entry?.queuedAt === this.heap.first!.at) entry.queuedAt = undefined;
    this.heap.removeFirst();
  }

  private reset(): void {
    this.heap.clear();
    this.horizon = -Infinity;
    this.nextPage = undefined;
    for (const entry of this.store.cachedEntries(false)) entry.queuedAt = undefined;
  }

  private fill(): void {
    const { store } = this;
    const { isComplete } = store;
    const page = isComplete ? undefined : (this.nextPage ??= store.pagesByTime(this.floor))();
    this.horizon = page?.more ? page.keys.at(-1)!.at : Infinity;
    for (const { key, at } of page?.keys ?? []) this.heap.push({ key, at, order: this.queued++ });
    for (const entry of store.cachedEntries(!isComplete)) {
      const at = store.timeOf(entry);
      if (at !== undefined) this.add(entry, at);
    }
  }
}
