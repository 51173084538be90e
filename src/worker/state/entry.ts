import type { StateKey } from '../../api/state.js';
import { fatal } from '../../values/errors.js';
import { MAX_STATE_DEPTH } from '../../values/limits.js';
import { quote } from '../../values/names.js';
import { CannotTravel, Snapshot } from '../../values/snapshot.js';
import type { Change } from './log/segment-log.js';
import type { Segment } from './log/segment.js';

/** The value of an entry that has been deleted. The entry stays until its deletion is in the log. */
export const ABSENT = Symbol('absent');
/** The `usedIn` of an entry that may be evicted. No call has this number. */
export const UNUSED = 0;

const snapshot = new Snapshot(MAX_STATE_DEPTH);

/** What an entry needs of the store that it is in. */
export interface EntryOwner {
  readonly name: string;
  assign(entry: Entry, value: unknown, expiresAt: number | undefined): void;
  /** Writes the entry to the log. */
  write(entry: Entry): void;
  /** Takes an entry out of memory. It must have been written. */
  evict(entry: Entry): void;
}

/** A key's state, while that is in memory. */
export class Entry implements Change {
  value: unknown = ABSENT;
  expiresAt: number | undefined = undefined;
  /** Whether it may differ from its record. */
  dirty = false;
  /** Whether `prepare` has had its object, and so it must stay in memory. */
  pinned = false;
  /** The number of the last call that used it. */
  usedIn = UNUSED;
  /** Orders the entries that one call has changed, or may have, by their last such use. */
  touchedAt = 0;
  /** The time under which it is in its store's queue. */
  queuedAt: number | undefined = undefined;
  /** About how much of the heap it takes. It is 0 once the entry has left its store. */
  cost = 0;
  segment: Segment | undefined = undefined;
  offset = 0;
  length = 0;
  checksum = 0;

  constructor(
    readonly store: EntryOwner,
    readonly key: StateKey,
  ) {}

  /** Its value, to be encoded at once. Throws if that is not plain data: fatally, unless input may be the cause. */
  savable(): unknown {
    try {
      snapshot.weight = 0;
      return snapshot.view(this.value);
    } catch (error) {
      if (!(error instanceof CannotTravel)) throw error;
      const message = `the state "${this.store.name}" cannot be saved, as ${quote(this.key)} holds ${error.message}: store plain data`;
      throw error.inData ? new Error(message) : fatal(message);
    }
  }
}
