import { fatal } from '../../api/errors.js';
import { MAX_STATE_DEPTH } from '../../api/limits.js';
import { quote } from '../../api/names.js';
import type { StateKey } from '../../api/state.js';
import type { Segment, Stamp, StoreChanges } from '../../cluster/checkpoint-record.js';
import { CannotTravel, Snapshot } from '../tuples/snapshot.js';
import { ABSENT, type Entry, type Journal } from './journal.js';
import type { Store } from './store.js';

/** Past this many, the smallest are merged. */
const MAX_SEGMENTS = 128;
/** Compaction may copy as much in one checkpoint as has changed in it, or else this weight. */
const LEAST_BUDGET = 32 * 1024;
const DELETION_WEIGHT = 16;

/** A stored segment, as its task remembers it. */
export class Stored {
  /** Those whose last word is here, and some that have moved on. */
  readonly entries: Entry[] = [];
  /** How many of them have no newer record in a later segment. */
  current = 0;
  weight = 0;
  /** The part of its weight that is current values. */
  liveWeight = 0;
  /** Only while it is being made. */
  changes: Map<Store, StoreChanges> | undefined;

  constructor(readonly stamp: Stamp) {}

  /** A deletion has no weight of its own. */
  add(entry: Entry, weight: number): void {
    entry.stored?.remove(entry);
    entry.stored = this;
    entry.storedWeight = weight;
    this.entries.push(entry);
    this.current++;
    this.weight += weight || DELETION_WEIGHT;
    this.liveWeight += weight;
  }

  remove(entry: Entry): void {
    entry.stored = undefined;
    this.current--;
    this.liveWeight -= entry.storedWeight;
  }
}

/**
 * A task's state as a log. Each checkpoint appends a segment with what has changed. Compaction copies a few
 * unchanged entries into it as well, until an old segment holds nothing current, so no checkpoint writes it all.
 */
export class Segments {
  private chain: Stored[] = [];
  private readonly snapshot = new Snapshot(MAX_STATE_DEPTH);

  constructor(private readonly journal: Journal) {}

  get stamps(): Stamp[] {
    return this.chain.map(({ stamp }) => stamp);
  }

  get liveWeight(): number {
    return this.chain.reduce((sum, { liveWeight }) => sum + liveWeight, 0);
  }

  /** Call for each segment, oldest first. */
  restore(stamp: Stamp, segment: Segment, storeNamed: (name: string) => Store): void {
    const stored = new Stored(stamp);
    for (const { store: name, keys, values, weights, expiries, deleted } of segment) {
      const store = storeNamed(name);
      const put = (key: unknown, value: unknown, weight: number, expiresAt?: number): void => {
        const entry = store.entryFor(key as StateKey);
        store.assign(entry, value, expiresAt);
        stored.add(entry, weight);
      };
      keys.forEach((key, index) => put(key, values[index], weights[index]!, expiries[index]));
      for (const key of deleted) put(key, ABSENT, 0);
    }
    this.chain.push(stored);
  }

  /** The next segment, or undefined if nothing has changed. */
  append(stamp: Stamp): Segment | undefined {
    const next = new Stored(stamp);
    const changes = (next.changes = new Map<Store, StoreChanges>());
    for (const entry of this.journal.takeDirty()) {
      // A deletion needs recording only while an older segment may hold a value.
      if (entry.value === ABSENT && !entry.stored) entry.store.forget(entry);
      else this.record(entry, next);
    }
    if (next.current === 0) return undefined;
    this.compact(next);
    next.changes = undefined;
    this.chain = [...this.chain.filter(({ current }) => current > 0), next];
    return [...changes.values()];
  }

  private compact(next: Stored): void {
    const chain = this.chain.filter(({ current }) => current > 0);
    const excess = Math.max(0, chain.length - MAX_SEGMENTS);
    const limit = next.weight + Math.max(LEAST_BUDGET, next.weight) + excess * LEAST_BUDGET;
    const empty = (segment: Stored, oldest: boolean): boolean => {
      for (let entry; next.weight < limit && (entry = segment.entries.pop());) {
        if (entry.stored !== segment) continue;
        if (oldest && entry.value === ABSENT) {
          segment.remove(entry);
          entry.store.forget(entry);
        } else this.record(entry, next);
      }
      return segment.current === 0;
    };

    // Oldest first while over half is garbage, since only the oldest segment's deletions can be dropped.
    const live = chain.reduce((sum, { liveWeight }) => sum + liveWeight, next.liveWeight);
    let garbage = chain.reduce((sum, { weight, liveWeight }) => sum + weight - liveWeight, 0);
    for (const segment of chain) {
      const freed = segment.weight - segment.liveWeight;
      if (garbage <= live || !empty(segment, true)) break;
      garbage -= freed;
    }
    if (excess > 0)
      chain.sort((a, b) => a.liveWeight - b.liveWeight).every((segment) => empty(segment, false));
  }

  private record(entry: Entry, next: Stored): void {
    const { store, key, value, expiresAt } = entry;
    const { snapshot } = this;
    let changes = next.changes!.get(store);
    if (!changes) {
      changes = { store: store.name, keys: [], values: [], weights: [], expiries: [], deleted: [] };
      next.changes!.set(store, changes);
    }
    snapshot.weight = 0;
    if (value === ABSENT) changes.deleted.push(key);
    else {
      if (expiresAt !== undefined) changes.expiries[changes.keys.length] = expiresAt;
      changes.keys.push(snapshot.take(key));
      changes.values.push(this.copy(entry));
      changes.weights.push(snapshot.weight);
    }
    next.add(entry, snapshot.weight);
  }

  private copy({ store, key, value }: Entry): unknown {
    try {
      return this.snapshot.take(value);
    } catch (error) {
      if (!(error instanceof CannotTravel)) throw error;
      throw fatal(
        `the state "${store.name}" cannot be saved, as ${quote(key)} holds ${error.message}: store plain data`,
      );
    }
  }
}
