import type { Offset } from '../../codec/position.js';

/** The roots that a spout task emitted between two offsets. */
export interface PendingRange {
  pending: number;
}

/** Finds the latest of a spout task's offsets before which everything is done. */
export class Positions {
  private open: PendingRange = { pending: 0 };
  private closed: { readonly range: PendingRange; end: Offset }[] = [];

  /** `storable` is as of the last cut. */
  constructor(public storable: Offset) {}

  /** Counts a new root as pending, and returns where. */
  count(): PendingRange {
    this.open.pending++;
    return this.open;
  }

  /** Notes that all emitted before `offset` has been counted. */
  cut(offset: Offset): void {
    this.closed.push({ range: this.open, end: offset });
    this.open = { pending: 0 };
    // A range that is done only moves the end of the one before it, so a stuck tuple cannot make the list grow.
    const undone: typeof this.closed = [];
    for (const entry of this.closed) {
      if (entry.range.pending > 0) undone.push(entry);
      else if (undone.length > 0) undone.at(-1)!.end = entry.end;
      else this.storable = entry.end;
    }
    this.closed = undone;
  }
}
