const LEAST_ROOM = 4;
/** An empty queue that has had room for more than this gives it back. */
const KEPT_ROOM = 1024;

/**
 * First in, first out, in a ring. An array that is pushed to and sliced leaves old copies behind, and until the next
 * full collection those keep their items alive, with all the tuples that they refer to.
 */
export class Queue<Item> {
  size = 0;
  /** Its length is a power of two. */
  private ring = new Array<Item | undefined>(LEAST_ROOM);
  private head = 0;

  /** Counted from the front. */
  at(index: number): Item | undefined {
    return index >= 0 && index < this.size
      ? this.ring[(this.head + index) & (this.ring.length - 1)]
      : undefined;
  }

  push(item: Item): void {
    if (this.size === this.ring.length) this.grow();
    this.ring[(this.head + this.size++) & (this.ring.length - 1)] = item;
  }

  shift(): Item | undefined {
    if (this.size === 0) return undefined;
    const { ring, head } = this;
    const item = ring[head];
    ring[head] = undefined;
    this.head = (head + 1) & (ring.length - 1);
    if (--this.size === 0 && ring.length > KEPT_ROOM) this.clear();
    return item;
  }

  clear(): void {
    this.ring = new Array<Item | undefined>(LEAST_ROOM);
    this.size = this.head = 0;
  }

  private grow(): void {
    const ring = new Array<Item | undefined>(2 * this.size);
    for (let index = 0; index < this.size; index++) ring[index] = this.at(index);
    this.ring = ring;
    this.head = 0;
  }
}
