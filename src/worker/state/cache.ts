import { heapGauge, heapRoom, type HeapGauge } from './heap-gauge.js';

const MAX_BATCH = 4096;
const BYTES_PER_BATCHED = 8192;
/** Making room frees this part of the budget, and each move of the clock's hand looks at as much of each store. */
const SLICE = 1 / 256;
/** The cache shrinks while the heap is fuller than the first, and grows back while it is emptier than the second. */
const [TOO_FULL, ROOMY] = [0.85, 0.6];
const LEAST_SHARE = 1 / 64;

/** The collector needs room to work, and one call may hold up to twice the budget. */
export function defaultCacheBytes(): number {
  return heapRoom() / 3;
}

/** A shard, as the cache sees it. */
export interface CacheUser {
  readonly dirtyEntries: number;
  /** What its index keeps in memory. */
  readonly indexBytes: number;
  /** Writes the changed entries that no call is using. With `keptBytes`, calls let go of all but their latest. */
  writeBack(keptBytes?: number): void;
  /** Looks at this part of its entries, and evicts those that were not used since it last did. */
  sweep(part: number): void;
}

/** One thread's budget for state in memory. It evicts by the clock algorithm, which approximates least recent use. */
export class StateCache {
  used = 0;
  budget = 0;
  /** How many records make a step of work. */
  batch = 0;
  readonly users = new Set<CacheUser>();
  private limit = 0;
  /** How much of the budget it may use. */
  private share = 1;
  private collections = 0;

  constructor(
    budget: number,
    private readonly heap: HeapGauge = heapGauge(),
  ) {
    this.resize(budget);
  }

  get isFilling(): boolean {
    return this.used > this.limit / 2;
  }

  resize(budget: number): void {
    this.budget = budget;
    this.limit = budget * this.share;
    this.batch = Math.max(2, Math.min(MAX_BATCH, Math.floor(budget / BYTES_PER_BATCHED)));
  }

  /** Call before taking hold of an entry, since this may evict any that the call has not changed. */
  makeRoom(): void {
    if (this.collections !== this.heap.collections) this.followHeap();
    if (this.used > this.limit) this.evict();
  }

  /** Sizes are estimates, and can be far too low: a string that was cut from a long line keeps all of that alive. */
  private followHeap(): void {
    const { collections, fullness } = this.heap;
    const { budget, share } = this;
    this.collections = collections;
    if (fullness > TOO_FULL) this.share = Math.max(LEAST_SHARE, Math.min(share, this.used / budget) / 2);
    else if (fullness < ROOMY) this.share = Math.min(1, share * 1.2);
    if (this.share !== share) this.limit = budget * this.share;
  }

  private evict(): void {
    const { users } = this;
    const budget = this.budget * this.share;
    let room = budget;
    for (const user of users) room -= user.indexBytes;
    room = Math.max(room, budget / 4);
    // Changed entries are written early, so that a barrier has little left to write.
    for (const user of users) if (user.dirtyEntries > this.batch / 4) user.writeBack();
    if (!this.sweepDownTo(room)) {
      for (const user of users) user.writeBack(this.used > 2 * this.budget ? this.budget / 2 : undefined);
      this.sweepDownTo(room);
    }
    // If what is left is in use, the limit rises for a while: another sweep now would free nothing.
    this.limit = this.used > room ? this.used + Math.max(budget, this.used) / 8 : room;
  }

  private sweepDownTo(room: number): boolean {
    const part = Math.max(SLICE, 1 / this.batch);
    const target = room * (1 - SLICE);
    // The hand goes round twice, since the first round may only clear the entries' marks of use.
    for (let turned = 0; turned < 2 && this.used > target; turned += part)
      for (const user of this.users) user.sweep(part);
    return this.used <= target;
  }
}
