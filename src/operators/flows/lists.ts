import type { StateOptions, Task } from '../../api/index.js';
import type { OperatorState } from '../../toolkit.js';

/** A checkpoint rewrites the chunks that have changed, and no others. */
const CHUNK_ITEMS = 64;

interface Tail<Item> {
  /** How many full chunks come before it. */
  readonly chunks: number;
  readonly items: Item[];
}

/** Lists in state that may grow long, each with a name. */
export class Lists<Item> {
  private readonly tails: OperatorState<string | number, Tail<Item>>;
  private readonly chunks: OperatorState<string, Item[]>;

  constructor(task: Task, name: string, options?: StateOptions) {
    this.tails = task.state(name, options) as typeof this.tails;
    this.chunks = task.state(`${name}-chunks`, options) as typeof this.chunks;
  }

  /** Changes no stored object in place, so that a later throw in the same call is undone for nothing. */
  append(list: string | number, item: Item): void {
    const { chunks = 0, items: before = [] } = this.tails.peek(list) ?? {};
    const items = [...before, item];
    if (items.length < CHUNK_ITEMS) return void this.tails.set(list, { chunks, items });
    this.chunks.set(`${chunks} ${list}`, items);
    this.tails.set(list, { chunks: chunks + 1, items: [] });
  }

  /** Oldest first. They are the stored objects themselves. */
  *items(list: string | number): Iterable<Item> {
    const tail = this.tails.peek(list);
    if (!tail) return;
    for (let chunk = 0; chunk < tail.chunks; chunk++) yield* this.chunks.peek(`${chunk} ${list}`) ?? [];
    yield* tail.items;
  }

  /** Removes a list, and returns its items. */
  take(list: string | number): Item[] {
    const items = [...this.items(list)];
    for (let chunk = 0; chunk < (this.tails.peek(list)?.chunks ?? 0); chunk++)
      this.chunks.delete(`${chunk} ${list}`);
    this.tails.delete(list);
    return items;
  }
}
