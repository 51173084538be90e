import type { StateKey } from '../../api/state.js';
import type { StateCache } from './cache.js';
import { ABSENT, Entry, UNUSED, type EntryOwner } from './entry.js';
import { heapSize } from './heap-size.js';
import type { Journal } from './journal.js';
import type { Found, LogReader } from './log/log-reader.js';
import type { SegmentLog } from './log/segment-log.js';
import type { CachedTable, Table } from './log/segment.js';
import { TimeQueue, type TimedEntries } from './time-queue.js';

/** The heap that an Entry takes with its slot in a Map, and what it adds in a TimeQueue. */
const ENTRY_BYTES = 184;
const QUEUED_BYTES = 96;
/** An object may grow in place, so it is measured again at one read in this many. */
const MEASURE_MASK = 255;

/** Where a task's stores keep their entries. */
export interface Backing {
  readonly log: SegmentLog;
  readonly reader: LogReader;
  readonly cache: StateCache;
}

/** The entries of one store: in memory while they are in use, and otherwise in the log. */
export class CachedEntries implements EntryOwner, CachedTable, TimedEntries {
  readonly name: string;
  /** The entries that are not deleted, whether or not they have expired. */
  live: number;
  memoryBytes = 0;
  reads = 0;
  /** The reads that had to go to the log. */
  misses = 0;
  /** The entry that takes the most memory, of those that have been measured lately. */
  largest: Entry | undefined = undefined;
  protected readonly queue: TimeQueue;
  private byKey = new Map<StateKey, Entry>();
  /** How many keys are only in the log. */
  private uncached: number;
  /** The entry last found, and the key last missed. A `set` nearly always follows a `get` of the same key. */
  private last: Entry | undefined = undefined;
  private missing: StateKey | undefined = undefined;
  /** Whether an iterator may be going through `byKey`. */
  private iterated = false;
  /** How many entries the clock's hand has yet to look at. */
  private sweepDebt = 0;

  constructor(
    readonly table: Table,
    protected readonly journal: Journal,
    private readonly backing: Backing,
    /** Whether its values are times, in place of having an expiry. */
    readonly holdsTimes: boolean,
  ) {
    this.name = table.store;
    this.live = this.uncached = table.keys;
    this.queue = new TimeQueue(this, table.earliest);
    table.cached = this;
  }

  get isComplete(): boolean {
    return this.uncached === 0;
  }

  get maxQueued(): number {
    return 2 * this.byKey.size + Math.ceil(this.backing.cache.batch / 8);
  }

  /** No entry has an earlier time. */
  protected get earliestTime(): number {
    return this.queue.floor;
  }

  find(key: StateKey): Entry | undefined {
    const { last } = this;
    return last !== undefined && last.key === key ? last : this.lookUp(key);
  }

  lookUp(key: StateKey): Entry | undefined {
    if ((++this.reads & MEASURE_MASK) === 0) this.measureAgain(key);
    const entry = this.byKey.get(key);
    if (entry === undefined) return this.load(key);
    entry.usedIn = this.journal.call;
    return (this.last = entry);
  }

  /** Like `find`, for upkeep: it does not count as a use by the current call. */
  inspect(key: StateKey): Entry | undefined {
    return this.byKey.get(key) ?? this.lookUp(key);
  }

  /** Finds the key's entry, or creates one. `value` is only measured: the caller assigns it. */
  entryFor(key: StateKey, value: unknown): Entry {
    return this.find(key) ?? this.create(this.storable(key), value);
  }

  /** Takes a key's latest record into memory. */
  admit(key: StateKey, found: Found): Entry {
    // Making room writes only entries that are in memory, so this one stays where it was found.
    const entry = this.create(key, found.value, found.length);
    entry.value = found.value;
    entry.expiresAt = this.holdsTimes ? undefined : found.time;
    entry.segment = found.segment;
    entry.offset = found.offset;
    entry.checksum = found.checksum;
    this.uncached--;
    return entry;
  }

  /** Changes an entry, and does not tell the journal. */
  assign(entry: Entry, value: unknown, expiresAt: number | undefined): void {
    if (entry.value === ABSENT) this.live++;
    if (value === ABSENT) this.live--;
    entry.value = value;
    entry.expiresAt = expiresAt;
    if (expiresAt !== undefined) this.queue.add(entry, expiresAt);
    else if (this.holdsTimes && value !== ABSENT) this.queue.add(entry, value as number);
  }

  /** Changes an entry apart from any call, so that it may be written and evicted at once. */
  replace(entry: Entry, value: unknown, expiresAt: number | undefined): void {
    const inUse = this.journal.isUsing(entry);
    this.journal.touch(entry);
    if (!inUse) entry.usedIn = UNUSED;
    this.assign(entry, value, expiresAt);
  }

  /** Gives each key's entry once, with deleted and expired ones among them. Pass each through `current`. */
  protected allEntries(): Iterable<Entry> {
    if (!this.isComplete) return this.loadEach();
    this.iterated = true;
    return this.byKey.values();
  }

  /** The entry that stands for this one, which may have been evicted since an iteration began. */
  protected current(entry: Entry): Entry | undefined {
    return entry.cost > 0 ? entry : this.lookUp(entry.key);
  }

  cachedEntries(changedOnly: boolean): Iterable<Entry> {
    return changedOnly ? this.journal.dirty.filter(({ store }) => store === this) : this.byKey.values();
  }

  timeOf({ value, expiresAt }: Entry): number | undefined {
    return this.holdsTimes && value !== ABSENT ? (value as number) : expiresAt;
  }

  pagesByTime(earliest: number): ReturnType<LogReader['pagesByTime']> {
    return this.backing.reader.pagesByTime(this.table, earliest);
  }

  placeOf(key: StateKey): Entry | undefined {
    return this.byKey.get(key);
  }

  write(entry: Entry): void {
    const { log } = this.backing;
    const { length } = entry;
    if (entry.value === ABSENT) {
      if (entry.segment) log.delete(this.table, entry, this.earliestTime);
      return this.forget(entry);
    }
    log.put(this.table, entry, this.timeOf(entry), this.earliestTime);
    if (entry.length !== length && typeof entry.value !== 'number') this.measure(entry, entry.value);
  }

  /** A Map keeps its order, so its start is where the clock's hand stands. */
  sweep(part: number): void {
    if ((this.sweepDebt += part * this.byKey.size) < 1) return;
    const byKey = this.ownMap();
    for (const entry of byKey.values()) {
      if (this.sweepDebt < 1) return;
      this.sweepDebt--;
      if (entry.usedIn === UNUSED && !entry.dirty && !entry.pinned) this.evict(entry);
      else {
        if (!entry.dirty) entry.usedIn = UNUSED;
        byKey.delete(entry.key);
        byKey.set(entry.key, entry);
      }
    }
  }

  evict(entry: Entry): void {
    this.ownMap();
    this.forget(entry);
    this.uncached++;
    entry.value = ABSENT;
  }

  /** Leaves the old Map to any iterators, which must see each key once however the entries come and go. */
  private ownMap(): Map<StateKey, Entry> {
    if (this.iterated) this.byKey = new Map(this.byKey);
    this.iterated = false;
    return this.byKey;
  }

  private *loadEach(): Iterable<Entry> {
    const unwritten = new Map<StateKey, Entry>();
    for (const entry of this.cachedEntries(true)) if (!entry.segment) unwritten.set(entry.key, entry);
    yield* unwritten.values();
    for (const key of this.backing.reader.keysOf(this.table)) {
      const entry = unwritten.has(key) ? undefined : this.lookUp(key);
      if (entry) yield entry;
    }
  }

  private load(key: StateKey): Entry | undefined {
    const storable = this.storable(key);
    if (typeof key === 'string' && storable !== key) return this.lookUp(storable);
    if (this.uncached === 0 || key === this.missing) return undefined;
    this.misses++;
    const found = this.backing.reader.find(this.table, key);
    if (found) return this.admit(key, found);
    this.missing = key;
    return undefined;
  }

  private create(key: StateKey, value: unknown, length = 0): Entry {
    this.backing.cache.makeRoom();
    const entry = (this.last = new Entry(this, key));
    entry.length = length;
    this.missing = undefined;
    this.byKey.set(key, entry);
    this.measure(entry, value);
    return entry;
  }

  private forget(entry: Entry): void {
    this.byKey.delete(entry.key);
    this.last = undefined;
    if (this.largest === entry) this.largest = undefined;
    this.memoryBytes -= entry.cost;
    this.backing.cache.used -= entry.cost;
    entry.cost = 0;
  }

  private measureAgain(key: StateKey): void {
    const entry = this.byKey.get(key);
    if (entry) this.measure(entry, entry.value);
    this.backing.cache.makeRoom();
  }

  private measure(entry: Entry, value: unknown): void {
    const own = ENTRY_BYTES + (this.queue.floor < Infinity ? QUEUED_BYTES : 0);
    // An estimate misses what lies deep in a value, but its record has it all.
    const size = Math.max(entry.length, heapSize(entry.key) + heapSize(value));
    const growth = Math.ceil(own + size) - entry.cost;
    entry.cost += growth;
    this.memoryBytes += growth;
    this.backing.cache.used += growth;
    if (entry.cost > (this.largest?.cost ?? 0)) this.largest = entry;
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
}
