import type { State, StateKey } from '../../api/state.js';
import { Heap } from '../../values/heap.js';
import { ABSENT, Entry, type Journal } from './journal.js';

/** The time that expiry goes by. */
export interface StateTime {
  /** What a ttl is counted from. */
  now(): number;
  /** What a read goes by, if that can be earlier than `now`. */
  asOf?(): number;
  /** What has certainly passed, so that expired entries can go. In event time this is the watermark, which trails `now`. */
  passed(): number;
}

/** One named Map of a task. */
export class Store implements State<StateKey, unknown> {
  ttlMs: number | undefined;
  /** The entries that are not deleted, whether or not they have expired. */
  live = 0;
  private readonly byKey = new Map<StateKey, Entry>();
  private readonly expiries = new Heap<{ at: number; entry: Entry }>((a, b) => a.at < b.at);
  /** Entries that had expired by `lapsedBy`. They stay until a checkpoint, since a timer that is due may read them. */
  private readonly lapsed = new Set<Entry>();
  private lapsedBy = -Infinity;
  /** A `set` nearly always follows a `get` of the same key. */
  private last: Entry | undefined;

  constructor(
    readonly name: string,
    private readonly journal: Journal,
    private readonly time: StateTime,
  ) {}

  get size(): number {
    this.lapse(Math.min(this.readTime, this.time.passed()));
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
    const entry = this.entryFor(key);
    // An object that was kept from an earlier call may have been changed already.
    if (typeof value === 'object' && value !== null && value === entry.value) this.journal.exposed(entry);
    this.journal.changing(entry);
    this.assign(entry, value, this.ttlMs === undefined ? undefined : this.time.now() + this.ttlMs);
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
    for (const entry of this.byKey.values()) if (this.holds(entry)) yield entry.key;
  }

  *values(): IterableIterator<unknown> {
    for (const [, value] of this.entries()) yield value;
  }

  *entries(): IterableIterator<[StateKey, unknown]> {
    for (const entry of this.byKey.values()) if (this.holds(entry)) yield [entry.key, this.lend(entry)];
  }

  [Symbol.iterator](): IterableIterator<[StateKey, unknown]> {
    return this.entries();
  }

  forEach(visit: (value: unknown, key: StateKey) => void): void {
    for (const [key, value] of this.entries()) visit(value, key);
  }

  // The rest is for the runtime.

  entryFor(key: StateKey): Entry {
    let entry = this.find(key);
    if (!entry) {
      entry = this.last = new Entry(this, this.storable(key));
      this.byKey.set(entry.key, entry);
    }
    return entry;
  }

  /** Like `get`, for a reader that will not change the value. */
  peek(key: StateKey): unknown {
    const entry = this.find(key);
    return entry && this.holds(entry) ? entry.value : undefined;
  }

  /** Like `set`, but no part of the current call, and so not undone with it. */
  setForGood(key: StateKey, value: unknown): void {
    const entry = this.entryFor(key);
    this.journal.touch(entry);
    this.assign(entry, value, undefined);
  }

  deleteForGood(key: StateKey): void {
    this.setForGood(key, ABSENT);
  }

  /** Changes an entry without a word to the journal. */
  assign(entry: Entry, value: unknown, expiresAt: number | undefined): void {
    if (entry.value === ABSENT) this.live++;
    if (value === ABSENT) this.live--;
    if (this.lapsed.size > 0) this.lapsed.delete(entry);
    entry.value = value;
    entry.expiresAt = expiresAt;
    if (expiresAt === undefined || entry.expiring) return;
    entry.expiring = true;
    this.expiries.push({ at: expiresAt, entry });
  }

  /** Lets go of a deleted entry. */
  forget(entry: Entry): void {
    this.byKey.delete(entry.key);
    this.last = undefined;
  }

  /** Deletes what has expired, apart from what a timer that has yet to fire may read. */
  expire(earliestTimer: number): void {
    this.lapse(Math.min(this.time.passed(), earliestTimer));
    for (const entry of this.lapsed) {
      this.journal.touch(entry);
      this.assign(entry, ABSENT, undefined);
    }
  }

  /** Makes `lapsed` the entries that have expired by this time. */
  private lapse(time: number): void {
    if (time < this.lapsedBy) for (const entry of this.lapsed) this.requeue(entry);
    this.lapsedBy = time;
    for (let next; (next = this.expiries.first) && next.at <= time;) {
      const { entry } = next;
      this.expiries.removeFirst();
      entry.expiring = false;
      if (entry.value === ABSENT) continue;
      // One that has been set since goes back into the queue.
      if ((entry.expiresAt ?? Infinity) > time) this.requeue(entry);
      else this.lapsed.add(entry);
    }
  }

  private requeue(entry: Entry): void {
    this.assign(entry, entry.value, entry.expiresAt);
  }

  private find(key: StateKey): Entry | undefined {
    const { last } = this;
    return last !== undefined && last.key === key ? last : this.lookUp(key);
  }

  private lookUp(key: StateKey): Entry | undefined {
    const entry = this.byKey.get(key);
    if (entry) return (this.last = entry);
    const storable = this.storable(key);
    return storable === key ? undefined : this.byKey.get(storable);
  }

  /** The key as it would come back from a checkpoint. */
  private storable(key: unknown): StateKey {
    if (typeof key === 'string') return key.toWellFormed();
    if (typeof key === 'number' || typeof key === 'bigint' || typeof key === 'boolean') return key;
    const given = key === null || key === undefined ? String(key) : `of type ${typeof key}`;
    throw new TypeError(
      `a key of the state "${this.name}" is ${given}: use a string, number, bigint or boolean`,
    );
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
