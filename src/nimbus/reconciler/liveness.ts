/** Times, on the observer's own clock, how long things have gone without a new revision. */
export class Liveness<Revision = number> {
  private readonly latest = new Map<string, { revision: Revision | undefined; at: number }>();
  private watchingSince = -Infinity;

  /**
   * Takes what a read found, and returns how long `id` has certainly been silent: from the answer that
   * first showed this revision, to the asking of this one. An absent entry counts as unchanged.
   */
  observe(id: string, revision: Revision | undefined, askedAt: number, answeredAt = askedAt): number {
    let last = this.latest.get(id);
    if (!last || (revision !== undefined && revision !== last.revision)) {
      last = { revision, at: answeredAt };
      this.latest.set(id, last);
    }
    return Math.max(0, askedAt - Math.max(last.at, this.watchingSince));
  }

  /** The observer may have been cut off until now, so no silence so far counts. */
  resetSilence(now: number): void {
    this.watchingSince = now;
  }

  forgetAllBut(ids: ReadonlySet<string>): void {
    for (const id of this.latest.keys()) if (!ids.has(id)) this.latest.delete(id);
  }
}
