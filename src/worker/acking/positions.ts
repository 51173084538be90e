/** The roots that a spout task emitted between two positions. */
export interface Stretch {
  pending: number;
}

export interface Place {
  readonly position: unknown;
  readonly ended: boolean;
}

/** Finds the latest of a spout task's positions before which everything is done. */
export class Positions {
  private open: Stretch = { pending: 0 };
  private closed: { readonly stretch: Stretch; end: Place }[] = [];

  constructor(private safe: Place) {}

  /** Counts a new root as pending, and returns where. */
  count(): Stretch {
    this.open.pending++;
    return this.open;
  }

  /** Notes that all emitted before `place` has been counted. */
  cut(place: Place): void {
    this.closed.push({ stretch: this.open, end: place });
    this.open = { pending: 0 };
    // A stretch that is done only moves the end of the one before it, so a stuck tuple cannot make the list grow.
    const undone: typeof this.closed = [];
    for (const entry of this.closed) {
      if (entry.stretch.pending > 0) undone.push(entry);
      else if (undone.length > 0) undone.at(-1)!.end = entry.end;
      else this.safe = entry.end;
    }
    this.closed = undone;
  }

  /** As of the last cut. */
  get storable(): Place {
    return this.safe;
  }
}
