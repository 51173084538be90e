import { CannotTravel, copyIfPlain, copyOf } from '../../values/snapshot.js';
import { ABSENT, UNUSED, type Entry } from './entry.js';
import { freeze } from './freeze.js';
import { InPlaceUndo } from './undo-in-place.js';

/** A call that changes more than this is undone by a rollback. */
const MAX_UNDO_LENGTH = 3 * 10_000;
export const NO_COPIES = -1;
/** Of the entries that a call has used, it keeps between so many, as their sizes allow. */
const KEPT_BY_CALL = { least: 16, most: 1024 };
/** Touches are counted round, so that V8 keeps the count as a small integer. */
const TOUCH_MASK = 0x3fffffff;

/** What has changed in one task's state: since it was last written, and in the current call. */
export class Journal {
  /** The number of the current call. */
  call = 1;
  /** The entries that may differ from their records, in the order of their first change. */
  dirty: Entry[] = [];
  /** Whether the call can be undone. Not once it has had an object, unless that was copied first. */
  reversible = true;
  /** Called before each change, once a call that timed out may still be running. It throws in that call. */
  fence: (() => void) | undefined;
  /** Objects up to this size are copied before a call gets them. That is slow, so it is off by default. */
  private copyLimit = NO_COPIES;
  private readonly copied = new Set<Entry>();
  /** The entries whose objects `prepare` has had. It may have kept them, so any call may change them. */
  private pinned: Entry[] = [];
  /** Those objects, in case one is deleted and stored again. */
  private prepared: WeakSet<object> | undefined;
  private touches = 0;
  /** Whether the current call has had objects frozen. */
  private hasFrozen = false;
  private called = false;
  /** Three items for each change: the entry, and the value and expiry that it had before. */
  private readonly undos: unknown[] = [];
  private undoLength = 0;

  beginCall(copyLimit = NO_COPIES): void {
    if (this.hasFrozen) this.thaw();
    this.call = (this.call & 0xfffffff) + 1;
    this.copyLimit = copyLimit;
    this.undoLength = 0;
    this.reversible = this.called = true;
    if (this.copied.size > 0) this.copied.clear();
    if (this.pinned.length === 0) return;
    if (copyLimit === NO_COPIES) this.reversible = false;
    else for (const entry of this.pinned) if (entry.value !== ABSENT) this.lending(entry, true);
  }

  async pinning(prepare: () => Promise<void>): Promise<void> {
    this.endCall();
    await prepare();
    const hasObject = ({ value }: Entry): boolean => typeof value === 'object' && value !== null;
    this.pinned = this.dirty.filter((entry) => this.isUsing(entry) && hasObject(entry));
    for (const entry of this.pinned) entry.pinned = true;
    if (this.pinned.length > 0) this.prepared = new WeakSet(this.pinned.map(({ value }) => value as object));
  }

  /** Call before an entry is given an object. */
  storing(entry: Entry, value: object): void {
    // An object that was kept from an earlier call may have been changed already.
    if (value === entry.value) this.exposed(entry);
    if (!this.prepared?.has(value) || entry.pinned) return;
    entry.pinned = true;
    this.pinned.push(entry);
  }

  /** Whether the call may yet change the entry, or be undone. */
  isUsing(entry: Entry): boolean {
    return entry.dirty && entry.usedIn === this.call;
  }

  /** Writes all that has changed. Call only between calls. */
  writeAll(): void {
    this.pinned = this.pinned.filter(({ value }) => value !== ABSENT);
    if (this.called) for (const entry of this.pinned) this.touch(entry);
    this.called = false;
    this.endCall();
    this.undos.length = 0;
    this.writeUnused();
  }

  /** Writes what has changed, but for what the call is using. With `limit`, only so many from the end of `dirty`. */
  writeUnused(limit = Infinity): void {
    const { dirty } = this;
    if (dirty.length === 0) return;
    let from = limit < dirty.length ? dirty.length : 0;
    while (from > 0 && limit > 0) if (!this.isUsing(dirty[--from]!)) limit--;
    for (const entry of dirty.splice(from)) {
      if (this.isUsing(entry)) dirty.push(entry);
      else {
        entry.dirty = false;
        entry.store.write(entry);
      }
    }
  }

  /**
   * For a call that has used more than memory holds: lets go of all but its latest entries. Their objects are frozen,
   * since a change to one would be lost.
   */
  release(keptBytes: number): void {
    const ageOf = ({ touchedAt }: Entry): number => (this.touches - touchedAt) & TOUCH_MASK;
    const used = this.dirty
      .filter((entry) => !entry.pinned && this.isUsing(entry))
      .sort((a, b) => ageOf(a) - ageOf(b));
    const { least, most } = KEPT_BY_CALL;
    const released = used.filter(
      (entry, at) => ((keptBytes -= entry.cost) < 0 || at >= most) && at >= least && freeze(entry.value),
    );
    if (released.length === 0) return;
    this.hasFrozen = true;
    for (const entry of released) entry.usedIn = UNUSED;
    this.reversible = false;
    this.undos.length = this.undoLength = 0;
    this.copyLimit = NO_COPIES;
    this.copied.clear();
    this.writeUnused();
    // Evicted, so that the next `get` decodes a new object that is not frozen.
    for (const entry of released) if (entry.value !== ABSENT) entry.store.evict(entry);
  }

  /** Puts back what the call is known to have changed, which is all of it if it is `reversible`. */
  undoCall(): void {
    const { undos } = this;
    for (let at = this.undoLength - 3; at >= 0; at -= 3) {
      const entry = undos[at] as Entry;
      const former = undos[at + 1];
      const value = former instanceof InPlaceUndo ? former.apply() : former;
      entry.store.assign(entry, value, undos[at + 2] as number | undefined);
    }
    this.undoLength = 0;
  }

  /** The entries that the call has changed, or may have. */
  changedInCall(): Set<Entry> {
    return new Set(Array.from({ length: this.undoLength / 3 }, (_, index) => this.undos[index * 3] as Entry));
  }

  /** Call before changing the entry. */
  changing(entry: Entry, former = entry.value): void {
    this.fence?.();
    this.touch(entry);
    const at = this.undoLength;
    if (at >= MAX_UNDO_LENGTH && this.copyLimit === NO_COPIES) {
      this.reversible = false;
      return;
    }
    this.undos[at] = entry;
    this.undos[at + 1] = former;
    this.undos[at + 2] = entry.expiresAt;
    this.undoLength = at + 3;
  }

  /** Call when users' code is given an entry's object. */
  lending(entry: Entry, pinned = false): void {
    if (entry.length <= this.copyLimit && this.reversible && !this.copied.has(entry)) {
      try {
        // Copying also proves that the value is plain data, which is all that can be undone in place.
        const copy = copyOf(entry.value);
        this.changing(entry, pinned ? new InPlaceUndo(entry.value) : copy);
        this.copied.add(entry);
      } catch (error) {
        if (!(error instanceof CannotTravel)) throw error;
      }
    }
    this.exposed(entry);
  }

  /** Call when users' code has an entry's object, and may have changed it. */
  exposed(entry: Entry): void {
    this.fence?.();
    this.touch(entry);
    if (this.reversible && !this.copied.has(entry)) this.reversible = false;
  }

  /** Has the entry written, but no sooner than the end of the call. */
  touch(entry: Entry): void {
    entry.usedIn = this.call;
    entry.touchedAt = this.touches = (this.touches + 1) & TOUCH_MASK;
    if (entry.dirty) return;
    entry.dirty = true;
    this.dirty.push(entry);
  }

  /** Says that no call is under way. */
  endCall(): void {
    if (this.hasFrozen) this.thaw();
    this.call++;
    this.undoLength = 0;
  }

  /** The call may have stored a frozen object again, or put one inside another. Later calls must be able to change it. */
  private thaw(): void {
    this.hasFrozen = false;
    for (const entry of this.dirty)
      if (this.isUsing(entry) && !entry.pinned && entry.value !== ABSENT)
        entry.value = copyIfPlain(entry.value);
  }
}
