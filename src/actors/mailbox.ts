export const MAILBOX_CAPACITY = 50_000;

/** Hands an actor its letters in order and one at a time, never from inside the sender's call. */
export class Mailbox<Letter> {
  private letters: Letter[] = [];
  private waiting = 0;
  private delivering = false;
  private closed = false;

  /** `deliver` must not throw or reject. If it returns a promise, the next letter waits for it. */
  constructor(
    private readonly deliver: (letter: Letter) => Promise<void> | void,
    private readonly capacity = MAILBOX_CAPACITY,
  ) {}

  /** False if the mailbox is full. */
  post(letter: Letter): boolean {
    if (this.waiting >= this.capacity) return false;
    this.letters.push(letter);
    this.waiting++;
    if (!this.delivering) {
      this.delivering = true;
      void Promise.resolve().then(() => this.deliverAll());
    }
    return true;
  }

  close(): void {
    this.closed = true;
  }

  private async deliverAll(): Promise<void> {
    while (this.letters.length > 0) {
      const letters = this.letters;
      this.letters = [];
      for (const letter of letters) {
        if (this.closed) return;
        this.waiting--;
        const pending = this.deliver(letter);
        if (pending) await pending;
      }
    }
    this.delivering = false;
  }
}
