import { Queue } from '../queue.js';
import type { Taps } from '../tap/taps.js';
import type { InStream } from '../tuples/component.js';
import { keyOf } from '../tuples/key-of.js';
import { END, type Arrival } from './arrival.js';
import { NO_KEY } from './call.js';

interface Place {
  readonly arrival: Arrival;
  index: number;
}

/** The tuples waiting for one task. With concurrency, a tuple also waits for the last one with its key. */
export class Inbox {
  /** With `index` and `key`, the tuple that `take` gave. */
  arrival!: Arrival;
  index = 0;
  key = NO_KEY;
  private readonly runs = new Queue<Place>();
  /** For each key that is being executed, the tuples behind it. */
  private readonly behind = new Map<number, Queue<Place>>();
  private readonly released = new Queue<Place & { readonly key: number }>();

  constructor(
    private readonly inputs: readonly InStream[],
    private readonly concurrent: boolean,
  ) {}

  /** Whether `take` has anything to look at. */
  get waiting(): boolean {
    return this.runs.size > 0 || this.released.size > 0;
  }

  /** Walks them all, so that taking one need not keep count. */
  count(): number {
    let count = this.released.size;
    for (const queue of this.behind.values()) count += queue.size;
    for (let place = 0, run; (run = this.runs.at(place)); place++)
      for (let index = run.index; index !== END; index = run.arrival.next(index)) count++;
    return count;
  }

  add(arrival: Arrival, first: number): void {
    this.runs.push({ arrival, index: first });
  }

  take(): boolean {
    if (this.concurrent) return this.takeInKeyOrder();
    const run = this.runs.at(0);
    return run !== undefined && this.give(run.arrival, this.advance(run), NO_KEY);
  }

  private takeInKeyOrder(): boolean {
    if (this.released.size > 0) {
      const { arrival, index, key } = this.released.shift()!;
      return this.give(arrival, index, key);
    }
    for (let run; (run = this.runs.at(0));) {
      const { arrival } = run;
      const index = this.advance(run);
      const { keyIndexes } = this.inputs[arrival.input(index)]!;
      if (!keyIndexes) return this.give(arrival, index, NO_KEY);
      const key = keyOf(arrival.values, arrival.offset(index), keyIndexes);
      const queue = this.behind.get(key);
      if (!queue) {
        this.behind.set(key, new Queue());
        return this.give(arrival, index, key);
      }
      queue.push({ arrival, index });
    }
    return false;
  }

  /** Shows the tuple that `take` gave to whoever taps the task's input. */
  showTaken(task: number, taps: Taps): void {
    const { arrival, index } = this;
    taps.in?.(task, this.inputs[arrival.input(index)]!.stream, arrival.values, arrival.offset(index));
  }

  /** Call when the tuple with this key has been executed. */
  release(key: number): void {
    const next = this.behind.get(key)?.shift();
    if (next) this.released.push({ ...next, key });
    else this.behind.delete(key);
  }

  /** Forgets every waiting tuple. The keys of calls that are still under way stay taken. */
  clear(): void {
    this.runs.clear();
    for (const queue of this.behind.values()) queue.clear();
    for (let next; (next = this.released.shift());) this.behind.delete(next.key);
  }

  /** Moves the first run on, and returns the index that it was at. */
  private advance(run: Place): number {
    const { index } = run;
    run.index = run.arrival.next(index);
    if (run.index === END) this.runs.shift();
    return index;
  }

  private give(arrival: Arrival, index: number, key: number): true {
    arrival.taken();
    // Storing a reference costs more than comparing it.
    if (this.arrival !== arrival) this.arrival = arrival;
    this.index = index;
    this.key = key;
    return true;
  }
}
