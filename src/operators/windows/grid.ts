/** Where windows start and end: on the line of time, or of a count of tuples. */
export interface Grid {
  /** The end of the first window that holds this point. */
  firstEnd(at: number): number;
  startOf(end: number): number;
  /** Where this point's pane starts. No window starts or ends inside a pane, so all that overlap can share it. */
  paneStart(at: number): number;
}

/** Windows of one length, which end `offset` after each multiple of the slide. */
export class EvenGrid implements Grid {
  constructor(
    private readonly length: number,
    private readonly slide: number,
    private readonly offset = 0,
  ) {}

  firstEnd(at: number): number {
    return this.lastEnd(at) + this.slide;
  }

  startOf(end: number): number {
    return end - this.length;
  }

  paneStart(at: number): number {
    return Math.max(this.lastEnd(at), this.lastEnd(at + this.length) - this.length);
  }

  private lastEnd(at: number): number {
    const { slide, offset } = this;
    return Math.floor((at - offset) / slide) * slide + offset;
  }
}
