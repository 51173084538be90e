/** About how many entries upkeep writes in a millisecond, while it shares the event loop with the tuples. */
const ENTRIES_PER_MS = 300;
const LOOK_EVERY_MS = 20;
const FIRST_GAP_MS = 1000;
/** Early writes end this long before a barrier is expected, since it may come a little early. */
const MARGIN_MS = 80;
/** A barrier that is this much overdue is held up elsewhere, and more to store would only hold it up further. */
const OVERDUE_MS = 400;

/**
 * A barrier holds its executor up until every changed entry is written, so a shard with many writes them beforehand.
 * It does that as late as it can, since a key that changes again is written twice.
 */
export class EarlyWrites {
  /** The last two gaps between barriers. A late barrier makes one long, so the shorter is the better guess. */
  private gapsMs = [FIRST_GAP_MS];
  private barrierAt: number | undefined;
  private lookAt = 0;

  barrierPassed(now: number): void {
    if (this.barrierAt !== undefined) this.gapsMs = [now - this.barrierAt, this.gapsMs[0]!];
    this.barrierAt = now;
  }

  /** True only now and then, since counting the changed entries of many tasks takes time. */
  isTimeToLook(now: number): boolean {
    if (now < this.lookAt) return false;
    this.lookAt = now + LOOK_EVERY_MS;
    return true;
  }

  /** How many entries can still be written before the next barrier is expected. Infinity means: write none early. */
  writableInTime(now: number): number {
    const gapMs = Math.min(...this.gapsMs);
    const leftMs = (this.barrierAt ?? Infinity) + gapMs - now;
    return leftMs < -OVERDUE_MS ? Infinity : Math.max(0, leftMs - MARGIN_MS) * ENTRIES_PER_MS;
  }
}
