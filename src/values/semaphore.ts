/** Bounds the work that is under way. What has to wait starts in the order in which it came. */
export class Semaphore {
  private readonly waiting = new Set<{ readonly weight: number; readonly start: () => void }>();
  private taken = 0;

  constructor(private readonly capacity: number) {}

  /** Work that outweighs the capacity runs alone. */
  async run<T>(work: () => Promise<T>, weight = 1): Promise<T> {
    if (this.waiting.size === 0 && this.fits(weight)) this.taken += weight;
    else await new Promise<void>((start) => this.waiting.add({ weight, start }));
    try {
      return await work();
    } finally {
      this.taken -= weight;
      this.startWaiting();
    }
  }

  private startWaiting(): void {
    for (const next of this.waiting) {
      if (!this.fits(next.weight)) return;
      this.waiting.delete(next);
      this.taken += next.weight;
      next.start();
    }
  }

  private fits(weight: number): boolean {
    return this.taken === 0 || this.taken + weight <= this.capacity;
  }
}

/** Calls `work` for each item, `atOnce` at a time. Rejects with the first failure. */
export async function inBatches<Item, Result>(
  items: readonly Item[],
  atOnce: number,
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let start = 0; start < items.length; start += atOnce)
    results.push(...(await Promise.all(items.slice(start, start + atOnce).map((item) => work(item)))));
  return results;
}
