import type { Task } from '../../api/task.js';
import { Shelf } from './shelf.js';

/** A checkpoint rewrites the chunks that have changed, and no others. */
const CHUNK_TUPLES = 64;

/** A stretch of one key's tuples. `keep` says that a later window needs it too. */
export interface PaneUse {
  readonly id: string;
  readonly keep: boolean;
}

/** How the tuples in panes are stored, and what a window made of panes holds. */
export interface Contents {
  /** True if this began the pane. */
  add(pane: string, time: number, tuple: unknown): boolean;
  /** Empties a later pane into an earlier one. */
  absorb(earlier: string, later: string): void;
  /** Takes panes in order. What it returns shares nothing with those that are kept. */
  read(panes: readonly PaneUse[]): { tuples: unknown[] } | { value: unknown };
}

/** Folds a window's tuples into one value, which must be plain data. */
export interface Aggregate<Input, Value> {
  readonly initial: () => Value;
  /** Returns the new value, which may be the old one, changed. */
  readonly add: (value: NoInfer<Value>, tuple: Input) => NoInfer<Value>;
  /** Joins the values of two stretches of tuples. Sliding and session windows need it. */
  readonly merge?: (earlier: NoInfer<Value>, later: NoInfer<Value>) => NoInfer<Value>;
}

type Timed = [time: number, tuple: unknown];

/** Keeps every tuple, once. */
export class TupleLists implements Contents {
  private readonly tails: Shelf<{ chunks: number; items: Timed[] }>;
  private readonly chunks: Shelf<Timed[]>;

  constructor(task: Task) {
    this.tails = new Shelf(task.state('window-tails'));
    this.chunks = new Shelf(task.state('window-chunks'));
  }

  add(pane: string, time: number, tuple: unknown): boolean {
    const tail = this.tails.get(pane);
    if (!tail) this.tails.set(pane, { chunks: 0, items: [[time, tuple]] });
    else if (tail.items.push([time, tuple]) === CHUNK_TUPLES) {
      this.chunks.set(`${tail.chunks++}#${pane}`, tail.items);
      tail.items = [];
    }
    return !tail;
  }

  absorb(earlier: string, later: string): void {
    for (const [time, tuple] of this.itemsOf([{ id: later, keep: false }])) this.add(earlier, time, tuple);
  }

  read(panes: readonly PaneUse[]): { tuples: unknown[] } {
    const items = this.itemsOf(panes).sort((a, b) => a[0] - b[0]);
    return { tuples: items.map((item) => item[1]) };
  }

  private itemsOf(panes: readonly PaneUse[]): Timed[] {
    const items: Timed[] = [];
    for (const { id, keep } of panes) {
      const tail = this.tails.read(id, keep);
      for (let chunk = 0; chunk < tail.chunks; chunk++)
        items.push(...this.chunks.read(`${chunk}#${id}`, keep));
      items.push(...tail.items);
    }
    return items;
  }
}

/** Keeps one value for each pane. */
export class RunningValues implements Contents {
  private readonly values: Shelf<unknown>;

  constructor(
    task: Task,
    private readonly aggregate: Aggregate<unknown, unknown>,
  ) {
    this.values = new Shelf(task.state('window-values'));
  }

  add(pane: string, _time: number, tuple: unknown): boolean {
    const { values, aggregate } = this;
    const begins = !values.has(pane);
    values.set(pane, returned('add', aggregate.add(begins ? aggregate.initial() : values.get(pane), tuple)));
    return begins;
  }

  absorb(earlier: string, later: string): void {
    this.values.set(earlier, this.read([earlier, later].map((id) => ({ id, keep: false }))).value);
  }

  read(panes: readonly PaneUse[]): { value: unknown } {
    const values = panes.map(({ id, keep }) => this.values.read(id, keep));
    return { value: values.reduce((a, b) => returned('merge', this.aggregate.merge!(a, b))) };
  }
}

function returned(hook: string, value: unknown): unknown {
  if (value !== undefined && !(value instanceof Promise)) return value;
  const mistake = value === undefined ? 'returned nothing' : 'is async';
  throw new TypeError(`aggregate.${hook} ${mistake}: have it return the new value`);
}
