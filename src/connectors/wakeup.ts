/** Lets one loop sleep until something has happened, a time has passed, or its task closes. */
export class Wakeup {
  private waiting: (() => void) | undefined;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.ring());
  }

  ring(): void {
    this.waiting?.();
  }

  wait(limitMs: number): Promise<void> {
    if (this.signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.ring(), limitMs);
      this.waiting = () => {
        this.waiting = undefined;
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
