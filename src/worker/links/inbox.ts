import { describeTuple } from '../../cluster/error-report.js';
import type { Origin } from '../../api/output.js';
import { keyOf } from '../codec/key-of.js';
import type { StreamCodec } from '../codec/stream-codec.js';
import type { Input } from '../model/component.js';
import { Queue } from '../model/queue.js';
import { edgeHalf, HEADER_SIZE, inputOf, taskOf, type TuplesFrame } from './frames.js';
import type { Receiver } from './links.js';

export const NO_KEY = -1;
export const END = -1;

/** Counts the tuples that came between two watermarks, since the later watermark has to wait for them. */
export interface Epoch {
  unfinished: number;
}

/** A frame of tuples at its executor. Each tuple is known by its index, and linked to the next for its task. */
export class InboundBatch {
  readonly count: number;
  private readonly headers: Int32Array;
  /** Pairs: where a tuple's values start, and the index of its task's next tuple. */
  private readonly index: Int32Array;
  private untaken: number;

  constructor(
    private readonly frame: TuplesFrame,
    readonly receiver: Receiver,
    private readonly inputs: readonly Input[],
    readonly codecs: readonly StreamCodec[],
    readonly epoch: Epoch,
  ) {
    this.headers = frame.headers;
    this.count = this.untaken = frame.headers.length / HEADER_SIZE;
    this.index = new Int32Array(this.count * 2);
    epoch.unfinished += this.count;
  }

  /** Links the tuples, and gives each task the index of its first. `lastSeen` is scratch space, by task id. */
  deal(lastSeen: number[], give: (task: number, first: number) => void): void {
    const { headers, index, inputs } = this;
    const firsts: number[] = [];
    let offset = 0;
    for (let tuple = 0; tuple < this.count; tuple++) {
      const destination = headers[tuple * HEADER_SIZE]!;
      const task = taskOf(destination);
      const previous = lastSeen[task]!;
      if (previous === END) firsts.push(tuple);
      else index[previous * 2 + 1] = tuple;
      lastSeen[task] = tuple;
      index[tuple * 2] = offset;
      index[tuple * 2 + 1] = END;
      offset += inputs[inputOf(destination)]!.width;
    }
    for (const first of firsts) {
      const task = taskOf(headers[first * HEADER_SIZE]!);
      lastSeen[task] = END;
      give(task, first);
    }
  }

  next(tuple: number): number {
    return this.index[tuple * 2 + 1]!;
  }

  /** Counts a tuple as off the queue, for the sender's credit. */
  taken(): void {
    this.receiver.tuplesTaken++;
    if (--this.untaken === 0) this.receiver.weightTaken += this.frame.weight;
  }

  get values(): readonly unknown[] {
    return this.frame.values;
  }

  offset(tuple: number): number {
    return this.index[tuple * 2]!;
  }

  input(tuple: number): number {
    return inputOf(this.headers[tuple * HEADER_SIZE]!);
  }

  /** A fresh copy each time. */
  read(tuple: number): Record<string, unknown> {
    return this.codecs[this.input(tuple)]!.read(this.frame.values, this.offset(tuple));
  }

  describe(tuple: number): string {
    return describeTuple(this.read(tuple));
  }

  /** In a bolt that has `origins`. */
  origin(tuple: number): Origin {
    const { spec, stream } = this.inputs[this.input(tuple)]!;
    const task = this.frame.values[this.offset(tuple) + stream.fields.length] as number | undefined;
    return { component: spec.from, stream: spec.stream, task };
  }

  get averageWeight(): number {
    return Math.ceil(this.frame.weight / this.count);
  }

  source(tuple: number): number {
    return this.headers[tuple * HEADER_SIZE + 1]!;
  }

  serial(tuple: number): number {
    return this.headers[tuple * HEADER_SIZE + 2]!;
  }

  edgeHigh(tuple: number): number {
    return edgeHalf(this.frame.seedHigh, tuple);
  }

  edgeLow(tuple: number): number {
    return edgeHalf(this.frame.seedLow, tuple);
  }
}

interface Cursor {
  readonly batch: InboundBatch;
  index: number;
}

/** The tuples waiting for one task. With concurrency, a tuple also waits for the last one with its key. */
export class Inbox {
  /** With `index` and `key`, the tuple that `take` gave. */
  batch!: InboundBatch;
  index = 0;
  key = NO_KEY;
  private readonly runs = new Queue<Cursor>();
  /** For each key that is being executed, the tuples behind it. */
  private readonly behind = new Map<number, Queue<Cursor>>();
  private readonly released = new Queue<Cursor & { readonly key: number }>();

  constructor(
    private readonly inputs: readonly Input[],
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
    for (let at = 0, run; (run = this.runs.at(at)); at++)
      for (let index = run.index; index !== END; index = run.batch.next(index)) count++;
    return count;
  }

  add(batch: InboundBatch, first: number): void {
    this.runs.push({ batch, index: first });
  }

  take(): boolean {
    if (this.concurrent) return this.takeInKeyOrder();
    const run = this.runs.at(0);
    return run !== undefined && this.give(run.batch, this.advance(run), NO_KEY);
  }

  private takeInKeyOrder(): boolean {
    if (this.released.size > 0) {
      const { batch, index, key } = this.released.shift()!;
      return this.give(batch, index, key);
    }
    for (let run; (run = this.runs.at(0));) {
      const { batch } = run;
      const index = this.advance(run);
      const { keyIndexes } = this.inputs[batch.input(index)]!;
      if (!keyIndexes) return this.give(batch, index, NO_KEY);
      const key = keyOf(batch.values, batch.offset(index), keyIndexes);
      const queue = this.behind.get(key);
      if (!queue) {
        this.behind.set(key, new Queue());
        return this.give(batch, index, key);
      }
      queue.push({ batch, index });
    }
    return false;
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
  private advance(run: Cursor): number {
    const { index } = run;
    run.index = run.batch.next(index);
    if (run.index === END) this.runs.shift();
    return index;
  }

  private give(batch: InboundBatch, index: number, key: number): true {
    batch.taken();
    // Storing a reference costs more than comparing it.
    if (this.batch !== batch) this.batch = batch;
    this.index = index;
    this.key = key;
    return true;
  }
}
