import type { OperatorState, StateKey, Timer } from '../../api/state.js';
import { CachedEntries, type Backing } from './cached-entries.js';
import { ABSENT, type Entry } from './entry.js';
import type { Journal } from './journal.js';
import type { Table } from './log/segment.js';

/** The time that expiry goes by. */
export interface StateTime {
  readonly eventTime?: boolean;
  /** The last that the task has had, even if it now goes by the clock. */
  readonly watermark?: number;
  /** What a ttl is counted from. */
  now(): number;
  /** What a read goes by, if that can be earlier than `now`. */
  asOf?(): number;
  /** What has certainly passed, so that expired entries can go. In event time this is the watermark, which trails `now`. */
  passed(): number;
}

/** One named Map of a task. */
export class Store extends CachedEntries implements OperatorState<StateKey, unknown> {
  ttlMs: number | undefined = undefined;
  /** The keys that `size` has found expired, with their expiries. They stay for now, since a timer that is due may read them. */
  private readonly lapsed = new Map<StateKey, number>();
  /** Every key in `lapsed` expired between these two times. */
  private lapsedFrom = Infinity;
  private lapsedBy = -Infinity;

  constructor(
    table: Table,
    journal: Journal,
    backing: Backing,
    holdsTimes: boolean,
    private readonly time: StateTime,
    private readonly earliestTimer: () => number,
  ) {
    super(table, journal, backing, holdsTimes);
  }

  get size(): number {
    if (!this.holdsTimes) this.lapse(Math.min(this.readTime, this.time.passed()));
    return this.live - this.lapsed.size;
  }

  get(key: StateKey): unknown {
    const entry = this.lookUp(key);
    return entry && this.holds(entry) ? this.lend(entry) : undefined;
  }

  has(key: StateKey): boolean {
    const entry = this.find(key);
    return entry !== undefined && this.holds(entry);
  }

  set(key: StateKey, value: unknown): this {
    const entry = this.entryFor(key, value);
    if (typeof value === 'object' && value !== null) this.journal.storing(entry, value);
    this.journal.changing(entry);
    this.assign(entry, value, this.ttlMs === undefined ? undefined : this.expiryOf(entry, this.ttlMs));
    return this;
  }

  delete(key: StateKey): boolean {
    const entry = this.find(key);
    if (!entry || !this.holds(entry)) return false;
    this.journal.changing(entry);
    this.assign(entry, ABSENT, undefined);
    return true;
  }

  clear(): void {
    for (const key of this.keys()) this.delete(key);
  }

  *keys(): IterableIterator<StateKey> {
    for (const entry of this.liveEntries()) if (this.holds(entry)) yield entry.key;
  }

  *values(): IterableIterator<unknown> {
    for (const [, value] of this.entries()) yield value;
  }

  *entries(): IterableIterator<[StateKey, unknown]> {
    for (const entry of this.liveEntries()) if (this.holds(entry)) yield [entry.key, this.lend(entry)];
  }

  [Symbol.iterator](): IterableIterator<[StateKey, unknown]> {
    return this.entries();
  }

  forEach(visit: (value: unknown, key: StateKey) => void): void {
    for (const [key, value] of this.entries()) visit(value, key);
  }

  peek(key: StateKey): unknown {
    const entry = this.find(key);
    return entry && this.holds(entry) ? entry.value : undefined;
  }

  // The rest is for the runtime.

  /** Like `set`, but no part of the current call, and so not undone with it. */
  setForGood(key: StateKey, value: unknown, expiresAt?: number): void {
    this.replace(this.entryFor(key, value), value, expiresAt);
  }

  deleteForGood(key: StateKey): void {
    this.setForGood(key, ABSENT);
  }

  /** The entries that are not deleted. Each is valid only until the store is next used. */
  *liveEntries(): Iterable<Entry> {
    for (const listed of this.allEntries()) {
      const entry = this.current(listed);
      if (entry && entry.value !== ABSENT) yield entry;
    }
  }

  /** For a store that holds times: the key with the earliest. */
  earliest(): Timer | undefined {
    return this.queue.first();
  }

  override assign(entry: Entry, value: unknown, expiresAt: number | undefined): void {
    if (this.lapsed.size > 0) this.lapsed.delete(entry.key);
    super.assign(entry, value, expiresAt);
  }

  /** Deletes up to `limit` of the entries that had expired by this time. Returns how many. */
  expire(time: number, limit: number): number {
    if (this.holdsTimes || this.earliestTime > time) return 0;
    let deleted = 0;
    const remove = (key: StateKey): boolean => {
      const entry = this.inspect(key)!;
      if (deleted === limit || this.journal.isUsing(entry)) return false;
      this.replace(entry, ABSENT, undefined);
      return ++deleted > 0;
    };
    for (const [key, at] of this.lapsed) if (at <= time && !remove(key)) return deleted;
    this.lapsedFrom = Math.max(this.lapsedFrom, time);
    for (let next; (next = this.queue.first(time)) && remove(next.key););
    return deleted;
  }

  protected override get earliestTime(): number {
    return this.lapsed.size > 0 ? Math.min(this.lapsedFrom, this.queue.floor) : this.queue.floor;
  }

  /** Makes `lapsed` the keys that have expired by this time. */
  private lapse(time: number): void {
    const { lapsed, queue } = this;
    for (const [key, at] of time < this.lapsedBy ? lapsed : []) {
      const entry = this.inspect(key)!;
      this.assign(entry, entry.value, at);
    }
    this.lapsedBy = time;
    for (let next; (next = queue.first(time));) {
      // After a long stop there may be more than memory holds, so those that no timer can read go at once.
      const canGo = lapsed.size > this.maxQueued && next.at <= this.earliestTimer();
      const entry = this.inspect(next.key)!;
      queue.removeFirst(entry);
      if (canGo && !this.journal.isUsing(entry)) {
        this.replace(entry, ABSENT, undefined);
        continue;
      }
      this.lapsedFrom = Math.min(lapsed.size > 0 ? this.lapsedFrom : Infinity, next.at);
      lapsed.set(next.key, next.at);
    }
  }

  /** In event time a tuple may be older than the one that last set the entry, and must not cut its life short. */
  private expiryOf({ expiresAt = -Infinity }: Entry, ttlMs: number): number {
    const at = this.time.now() + ttlMs;
    return this.time.eventTime && expiresAt > at ? expiresAt : at;
  }

  private holds({ value, expiresAt }: Entry): boolean {
    return value !== ABSENT && (expiresAt === undefined || expiresAt > this.readTime);
  }

  private get readTime(): number {
    return this.time.asOf?.() ?? this.time.now();
  }

  private lend(entry: Entry): unknown {
    if (typeof entry.value === 'object' && entry.value !== null) this.journal.lending(entry);
    return entry.value;
  }
}
