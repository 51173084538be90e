/** Wakes all who wait for something to change. */
export class Bell {
  private wake: (() => void) | undefined;
  private next: Promise<void> | undefined;

  rung(): Promise<void> {
    return (this.next ??= new Promise((resolve) => (this.wake = resolve)));
  }

  ring(): void {
    this.wake?.();
    this.wake = this.next = undefined;
  }
}
