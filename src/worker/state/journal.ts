import type { StateKey } from '../../api/state.js';
import { CannotTravel, copyOf } from '../tuples/snapshot.js';
import type { Stored } from './segments.js';
import type { Store } from './store.js';

/** The value of an entry that has been deleted. The entry stays until no stored segment has an older value. */
export const ABSENT = Symbol('absent');
/** A call that changes more than this is undone by a rollback. */
const MAX_UNDO_LENGTH = 3 * 10_000;

export class Entry {
  value: unknown = ABSENT;
  expiresAt: number | undefined = undefined;
  /** Whether it is in its store's queue of expiries. */
  expiring = false;
  /** Whether it has to go into the next segment. */
  dirty = false;
  /** The segment that holds its last stored value. */
  stored: Stored | undefined = undefined;
  storedWeight = 0;

  constructor(
    readonly store: Store,
    readonly key: StateKey,
  ) {}
}

/** What has changed in one task's state: since the last checkpoint, and in the current call. */
export class Journal {
  /** Whether objects are copied before a call gets them. That is slow, but lets the call be undone in place. */
  careful = false;
  private readonly copied = new Set<Entry>();
  private dirty: Entry[] = [];
  /** The entries whose objects `prepare` has had. It may have kept them, so any call may change them. */
  private pinned: Entry[] = [];
  private called = false;
  /** False once the call has had an object, which it may have changed in ways that nobody saw. */
  private reversible = true;
  /** Threes: an entry, and the value and expiry that it had. */
  private readonly undos: unknown[] = [];
  private undoLength = 0;

  beginCall(): void {
    this.undoLength = 0;
    this.reversible = this.pinned.length === 0;
    this.called = true;
    if (this.copied.size > 0) this.copied.clear();
  }

  async pinning(prepare: () => Promise<void>): Promise<void> {
    await prepare();
    this.pinned = this.dirty.filter(({ value }) => typeof value === 'object' && value !== null);
  }

  takeDirty(): Entry[] {
    this.pinned = this.pinned.filter(({ value }) => value !== ABSENT);
    if (this.called) for (const entry of this.pinned) this.touch(entry);
    const { dirty } = this;
    for (const entry of dirty) entry.dirty = false;
    this.dirty = [];
    this.called = false;
    return dirty;
  }

  /** Puts back what the call changed. False if that cannot be done. */
  undoCall(): boolean {
    if (!this.reversible) return false;
    const { undos } = this;
    for (let at = this.undoLength - 3; at >= 0; at -= 3) {
      const entry = undos[at] as Entry;
      entry.store.assign(entry, undos[at + 1], undos[at + 2] as number | undefined);
    }
    this.undoLength = 0;
    return true;
  }

  /** Call before changing the entry. */
  changing(entry: Entry, former = entry.value): void {
    this.touch(entry);
    const at = this.undoLength;
    if (at === MAX_UNDO_LENGTH) {
      this.reversible = false;
      return;
    }
    this.undos[at] = entry;
    this.undos[at + 1] = former;
    this.undos[at + 2] = entry.expiresAt;
    this.undoLength = at + 3;
  }

  /** Call when users' code is given an entry's object. */
  lending(entry: Entry): void {
    if (this.careful && this.reversible && !this.copied.has(entry)) {
      try {
        this.changing(entry, copyOf(entry.value));
        this.copied.add(entry);
      } catch (error) {
        if (!(error instanceof CannotTravel)) throw error;
      }
    }
    this.exposed(entry);
  }

  /** Call when users' code has an entry's object, and may have changed it. */
  exposed(entry: Entry): void {
    this.touch(entry);
    if (this.reversible && !this.copied.has(entry)) this.reversible = false;
  }

  touch(entry: Entry): void {
    if (entry.dirty) return;
    entry.dirty = true;
    this.dirty.push(entry);
  }
}
