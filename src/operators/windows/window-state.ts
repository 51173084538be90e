import { MAX_TIME } from '../../toolkit.js';
import type { State, StateKey, Task, Timers } from '../../api/index.js';

export interface Store<Key extends StateKey, Value> extends State<Key, Value> {
  /** Like `get`, for a reader that changes nothing. The value is not checkpointed anew, and the call can be undone. */
  peek(key: Key): Value | undefined;
}

/** What windows of every shape keep in one task's state and timers. */
export class WindowState {
  readonly timers: Timers;
  /** Counters, and other single numbers, by name. */
  readonly numbers: Store<string, number>;
  /** For each end that has a timer, what has to be looked at then. */
  private readonly ends: Store<number, unknown[]>;

  constructor(
    private readonly task: Task,
    readonly eventTime: boolean,
  ) {
    this.timers = task.timers;
    this.numbers = this.store('numbers');
    this.ends = this.store('ends');
  }

  store<Key extends StateKey, Value>(name: string): Store<Key, Value> {
    return this.task.state(`window-${name}`) as Store<Key, Value>;
  }

  /** 0 the first time, then 1, and so on. */
  next(counter: string): number {
    const count = this.numbers.get(counter) ?? 0;
    this.numbers.set(counter, count + 1);
    return count;
  }

  /** Adds to an end's list. The end has one timer, whose key is that end. */
  enter(end: number, item: unknown): void {
    const items = this.ends.get(end);
    if (items) return void items.push(item);
    this.ends.set(end, [item]);
    this.timers.set(end, end);
  }

  enteredAt<Item>(end: number): readonly Item[] {
    return (this.ends.peek(end) ?? []) as Item[];
  }

  removeEnd(end: number): void {
    this.ends.delete(end);
  }

  /**
   * Call when a pane or session gets its first tuple. Behind a bolt with no `time`, event time waits for the timers
   * that a tuple has set. So this sets one, which does nothing, and stays until `release`.
   */
  retain(id: number): void {
    if (!this.eventTime) this.timers.set(`retains ${id}`, MAX_TIME);
  }

  release(id: number): void {
    if (!this.eventTime) this.timers.delete(`retains ${id}`);
  }
}
