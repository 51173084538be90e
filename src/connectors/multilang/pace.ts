const TARGET_MS = 200;
const MAX_WINDOW = 1024;

/**
 * Keeps what waits in a child's pipe to about 200 ms of its work, so that no tuple times out there. A child
 * answers a heartbeat once it has read all before it, which shows its pace even if it acks much later.
 */
export class Pace {
  private window = 2;
  private sent = 0;
  private read = 0;
  private lastMarked = 0;
  private readonly marks: { readonly sent: number; readonly unread: number; readonly at: number }[] = [];

  get isFull(): boolean {
    return this.sent - this.read >= this.window;
  }

  get unanswered(): number {
    return this.marks.length;
  }

  /** Counts a tuple, and says whether a heartbeat should follow it. */
  count(): boolean {
    return ++this.sent - this.lastMarked >= this.window / 2 || this.isFull;
  }

  mark(now: number): void {
    this.lastMarked = this.sent;
    this.marks.push({ sent: this.sent, unread: this.sent - this.read, at: now });
  }

  answered(now: number): void {
    const mark = this.marks.shift();
    if (!mark || mark.sent === this.read) return;
    const tookMs = now - mark.at;
    if (tookMs > TARGET_MS) this.window = Math.max(1, Math.floor((this.window * TARGET_MS) / tookMs));
    else if (this.isFull) {
      // It grows only while it holds tuples back. The mark may date from a smaller window, so its own pace counts.
      const fitting = Math.ceil((mark.unread * TARGET_MS) / tookMs);
      this.window = Math.max(this.window, Math.min(MAX_WINDOW, this.window * 2, fitting));
    }
    this.read = mark.sent;
  }
}
