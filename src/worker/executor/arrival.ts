import type { Origin } from '../../api/output.js';
import { describeTuple } from '../../cluster/error-report.js';
import { edgeHalf } from '../acking/edge.js';
import { HEADER_SIZE, inputOf, taskOf, type TuplesFrame } from '../links/frames.js';
import type { Receiver } from '../links/receiver.js';
import type { InStream } from '../tuples/component.js';

export const END = -1;

/** A frame of tuples at its executor. Each tuple is known by its index, and linked to the next for its task. */
export class Arrival {
  readonly count: number;
  private readonly headers: Int32Array;
  /** Pairs: where a tuple's values start, and the index of its task's next tuple. */
  private readonly index: Int32Array;
  private untaken: number;

  constructor(
    private readonly frame: TuplesFrame,
    readonly receiver: Receiver,
    private readonly inputs: readonly InStream[],
  ) {
    this.headers = frame.headers;
    this.count = this.untaken = frame.headers.length / HEADER_SIZE;
    this.index = new Int32Array(this.count * 2);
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
    return this.inputs[this.input(tuple)]!.stream.read(this.frame.values, this.offset(tuple));
  }

  /** In a bolt that has `origins`. */
  origin(tuple: number): Origin {
    const { spec, stream } = this.inputs[this.input(tuple)]!;
    const task = this.frame.values[this.offset(tuple) + stream.width] as number | undefined;
    return { component: spec.from, stream: spec.stream, task };
  }

  /** For people to read. */
  describe(tuple: number): string {
    return describeTuple(this.read(tuple));
  }

  get averageWeight(): number {
    return Math.ceil(this.frame.weight / this.count);
  }

  owner(tuple: number): number {
    return this.headers[tuple * HEADER_SIZE + 1]!;
  }

  root(tuple: number): number {
    return this.headers[tuple * HEADER_SIZE + 2]!;
  }

  edgeHigh(tuple: number): number {
    return edgeHalf(this.frame.seedHigh, tuple);
  }

  edgeLow(tuple: number): number {
    return edgeHalf(this.frame.seedLow, tuple);
  }
}
