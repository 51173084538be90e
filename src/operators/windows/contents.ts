import type { Versioned } from '../../api/index.js';
import { copyOf, type OperatorState } from '../../toolkit.js';
import type { WindowState } from './window-state.js';

/** A checkpoint rewrites the chunks that have changed, and no others. */
const CHUNK_TUPLES = 64;

/** How a part is stored, which is a stretch of one key's tuples: those in a pane, or in a session. */
export interface Contents<Part = unknown> {
  /** Returns the part with this tuple in it. `part` is undefined for the first. */
  add(part: Part | undefined, time: number, tuple: unknown): Part;
  /** Makes one part of two, which are used up. */
  merge(earlier: Part, later: Part): Part;
  /** The tuples or the value of a window with these parts. It shares nothing with them. */
  read(parts: readonly Part[]): unknown;
  /** Removes what the part refers to. */
  drop(part: Part): void;
}

/** Folds a window's tuples into one value, which must be plain data. */
export interface Aggregate<Input, Value> extends Versioned<Value> {
  readonly initial: () => Value;
  /** Returns the new value, which may be the old one, changed. */
  readonly add: (value: NoInfer<Value>, tuple: Input) => NoInfer<Value>;
  /** Joins the values of two stretches of tuples. Sliding and session windows need it. */
  readonly merge?: (earlier: NoInfer<Value>, later: NoInfer<Value>) => NoInfer<Value>;
}

export type Timed = [time: number, tuple: unknown];

interface Chunk {
  readonly items: Timed[];
  /** The id of the full chunk before this one. */
  readonly previous?: number;
}

/** Keeps every tuple, once. A part is the last of a chain of chunks. */
export class TupleLists implements Contents<Chunk> {
  private readonly fullChunks: OperatorState<number, Chunk>;

  constructor(private readonly state: WindowState) {
    this.fullChunks = state.store('tuples');
  }

  add(part: Chunk | undefined, time: number, tuple: unknown): Chunk {
    if (!part) return { items: [[time, tuple]] };
    if (part.items.push([time, tuple]) < CHUNK_TUPLES) return part;
    const previous = this.state.next('chunks');
    this.fullChunks.set(previous, part);
    return { items: [], previous };
  }

  merge(earlier: Chunk, later: Chunk): Chunk {
    const items = this.itemsOf(later);
    this.drop(later);
    return items.reduce((part, [time, tuple]) => this.add(part, time, tuple), earlier);
  }

  read(parts: readonly Chunk[]): unknown[] {
    const items = parts.length === 1 ? this.itemsOf(parts[0]!) : parts.flatMap((part) => this.itemsOf(part));
    return items.sort((a, b) => a[0] - b[0]).map((item) => copyOf(item[1]));
  }

  drop(part: Chunk): void {
    for (const { previous } of this.chainOf(part))
      if (previous !== undefined) this.fullChunks.delete(previous);
  }

  private itemsOf(part: Chunk): Timed[] {
    const items: Timed[] = [];
    for (const chunk of this.chainOf(part)) items.push(...chunk.items);
    return items;
  }

  /** Oldest first. */
  private chainOf(part: Chunk): Chunk[] {
    const chain = [part];
    while (part.previous !== undefined) chain.push((part = this.fullChunks.peek(part.previous)!));
    return chain.reverse();
  }
}

/** A part is one value of the user's aggregate. */
export class RunningValues implements Contents {
  constructor(private readonly aggregate: Aggregate<unknown, unknown>) {}

  add(part: unknown, _time: number, tuple: unknown): unknown {
    const { aggregate } = this;
    return returned('add', aggregate.add(part === undefined ? aggregate.initial() : part, tuple));
  }

  merge(earlier: unknown, later: unknown): unknown {
    return returned('merge', this.aggregate.merge!(earlier, later));
  }

  read(parts: readonly unknown[]): unknown {
    let value = copyOf(parts[0]);
    for (let index = 1; index < parts.length; index++) value = this.merge(value, copyOf(parts[index]));
    return value;
  }

  drop(): void {}
}

function returned(hook: string, value: unknown): unknown {
  if (value !== undefined && !(value instanceof Promise)) return value;
  const mistake = value === undefined ? 'returned nothing' : 'is async';
  throw new TypeError(`aggregate.${hook} ${mistake}: have it return the new value`);
}
