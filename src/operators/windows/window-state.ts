import { MAX_TIME, type OperatorState } from '../../toolkit.js';
import type { StateKey, StateOptions, Task, Timers } from '../../api/index.js';

/** A checkpoint rewrites only the last part of an end's list. */
const LIST_PART = 256;

interface Entered {
  readonly items: unknown[];
  /** The id of the full part before this one. */
  readonly previous?: number;
}

/** What windows of every shape keep in one task's state and timers. */
export class WindowState {
  readonly timers: Timers;
  /** Counters, and other single numbers, by name. */
  readonly numbers: OperatorState<string, number>;
  /** For each end that has a timer, what has to be looked at then. */
  private readonly ends: OperatorState<number, Entered>;
  private readonly fullParts: OperatorState<number, Entered>;

  constructor(
    private readonly task: Task,
    readonly eventTime: boolean,
    /** For the stores that hold an aggregate's values. */
    private readonly valueOptions: StateOptions,
  ) {
    this.timers = task.timers;
    this.numbers = this.store('numbers');
    this.ends = this.store('ends');
    this.fullParts = this.store('entered');
  }

  store<Key extends StateKey, Value>(name: string, options?: StateOptions): OperatorState<Key, Value> {
    return this.task.state(`window-${name}`, options) as OperatorState<Key, Value>;
  }

  /** A store of what `Contents` makes. */
  parts<Key extends StateKey>(name = 'parts'): OperatorState<Key, unknown> {
    return this.store(name, this.valueOptions);
  }

  /** 0 the first time, then 1, and so on. */
  next(counter: string): number {
    const count = this.numbers.get(counter) ?? 0;
    this.numbers.set(counter, count + 1);
    return count;
  }

  /** Adds to an end's list. The end has one timer, whose key is that end. */
  enter(end: number, item: unknown): void {
    const last = this.ends.get(end);
    if (!last) {
      this.ends.set(end, { items: [item] });
      this.timers.set(end, end);
    } else if (last.items.length < LIST_PART) last.items.push(item);
    else {
      const previous = this.next('entered');
      this.fullParts.set(previous, last);
      this.ends.set(end, { items: [item], previous });
    }
  }

  enteredAt<Item>(end: number): readonly Item[] {
    const parts = this.partsOf(end);
    return (parts.length === 1 ? parts[0]!.items : parts.reverse().flatMap(({ items }) => items)) as Item[];
  }

  removeEnd(end: number): void {
    for (const { previous } of this.partsOf(end)) if (previous !== undefined) this.fullParts.delete(previous);
    this.ends.delete(end);
  }

  /**
   * Call when a pane or session gets its first tuple. In a bolt with no `time`, the watermark waits for a tuple only
   * while a timer that the tuple set is pending. So this sets a timer that does nothing, and stays until `release`.
   */
  retain(id: number): void {
    if (!this.eventTime) this.timers.set(`retains ${id}`, MAX_TIME);
  }

  release(id: number): void {
    if (!this.eventTime) this.timers.delete(`retains ${id}`);
  }

  /** The last first. */
  private partsOf(end: number): Entered[] {
    const parts: Entered[] = [];
    for (
      let part = this.ends.peek(end);
      part;
      part = part.previous === undefined ? undefined : this.fullParts.peek(part.previous)
    )
      parts.push(part);
    return parts;
  }
}
