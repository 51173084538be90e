import type { Store } from '../../state/store.js';

/** Twice as many as a client has under way at once. */
const REMEMBERED = 20_000;

/**
 * The ids of the latest dead letters that one task was given again. They are checkpointed with those letters'
 * effects, so a letter that a crash kept from being removed does not take effect twice.
 */
export class ReplayedLetters {
  constructor(private readonly store: Store) {}

  /** False if it is there already. */
  add(id: string, now: number): boolean {
    const { store } = this;
    if (store.has(id)) return false;
    store.setForGood(id, now);
    if (store.size >= 2 * REMEMBERED) {
      const oldestFirst = ([...store] as [string, number][]).sort((a, b) => a[1] - b[1]);
      for (const [old] of oldestFirst.slice(0, REMEMBERED)) store.deleteForGood(old);
    }
    return true;
  }
}
