import type { GroupingKind } from '../../api/graph.js';
import { MAX_TUPLE_BYTES } from '../../api/limits.js';
import { quote, quoteAll } from '../../api/names.js';
import type { Chooser } from '../../api/stream.js';
import { encode } from '../../transport/codec.js';
import { CannotTravel, Snapshot } from './snapshot.js';
import { tupleReader, type TupleReader } from './tuple-reader.js';

/** One bolt's reading of a stream. */
export interface Subscription {
  readonly taskIds: readonly number[];
  /** Which of that bolt's inputs this is. */
  readonly input: number;
  readonly grouping: GroupingKind;
  /** Where the key's fields are, in the stream's. */
  readonly keyIndexes: readonly number[];
  readonly choose: Chooser<never> | undefined;
  /** Whether each tuple's values are followed by the id of the task that emitted it. */
  readonly origins: boolean;
}

/** For each subscription, the task indexes that were chosen at `emit`. */
export type Choices = readonly (readonly number[] | undefined)[];

/** A stream as its emitter sees it: it turns what is emitted into flat values, or says why it cannot. */
export class OutStream {
  readonly width: number;
  readonly read: TupleReader;
  private readonly snapshot = new Snapshot();
  private readonly direct: boolean;
  private readonly chosenAtEmit: boolean;

  constructor(
    readonly component: string,
    readonly name: string,
    /** Its place among the component's streams. */
    readonly index: number,
    readonly fields: readonly string[],
    readonly subscriptions: readonly Subscription[],
  ) {
    this.width = fields.length;
    this.read = tupleReader(fields);
    this.direct = subscriptions.some(({ grouping }) => grouping === 'direct');
    this.chosenAtEmit = this.direct || subscriptions.some(({ grouping }) => grouping === 'custom');
  }

  /** Writes a snapshot of the tuple's values into `values`, and returns their weight. */
  capture(tuple: unknown, values: unknown[]): number {
    if (typeof tuple !== 'object' || tuple === null) {
      throw this.error(`emitted ${quote(tuple)}: emit an object with the fields ${quoteAll(this.fields)}`);
    }
    const { fields, snapshot } = this;
    const record = tuple as Record<string, unknown>;
    snapshot.weight = 0;
    let index = 0;
    try {
      // Nearly every tuple has its fields in the declared order, and then one pass both checks and copies.
      for (const key in record) {
        if (key !== fields[index]) {
          this.checkDeclared(record);
          break;
        }
        values[index] = snapshot.take(record[key]);
        index++;
      }
      for (; index < fields.length; index++) values[index] = snapshot.take(record[fields[index]!]);
    } catch (error) {
      if (!(error instanceof CannotTravel)) throw error;
      throw this.error(
        `cannot emit the field ${quote(fields[index])}, which holds ${error.message}: emit plain data`,
      );
    }
    if (snapshot.weight * 3 > MAX_TUPLE_BYTES) this.checkSize(values);
    return snapshot.weight;
  }

  /** Runs the groupings that depend on the user's code, so that their mistakes are errors at `emit`. */
  choose(values: readonly unknown[], task: number | undefined): Choices | undefined {
    if (task === undefined && !this.chosenAtEmit) return undefined;
    if (task !== undefined && !this.direct && this.subscriptions.length > 0) {
      throw this.error(
        `named a task on the stream "${this.name}", which is not read with direct(): leave it out`,
      );
    }
    if (!this.direct) return this.subscriptions.map((reader) => reader.choose && this.ask(reader, values));

    const choices = this.subscriptions.map(({ taskIds }) => {
      const index = task! - taskIds[0]!;
      return taskIds[index] === task && task !== undefined ? [index] : [];
    });
    if (choices.some((indexes) => indexes.length > 0)) return choices;
    throw this.error(
      `emitted to task ${task}, which does not read its direct stream "${this.name}": pass { task } with an id from task.tasksOf()`,
    );
  }

  private ask({ choose, taskIds }: Subscription, values: readonly unknown[]): number[] {
    const indexes = [choose!(this.read(values, 0) as never, taskIds.length)].flat();
    if (indexes.every((index) => Number.isInteger(index) && index >= 0 && index < taskIds.length))
      return indexes;
    throw this.error(
      `has a custom grouping that chose ${quoteAll(indexes)}: choose from 0 to ${taskIds.length - 1}`,
    );
  }

  private checkDeclared(tuple: object): void {
    for (const key in tuple) {
      if (this.fields.includes(key)) continue;
      throw this.error(
        `emitted the undeclared field ${quote(key)}: declare it, or keep to ${quoteAll(this.fields)}`,
      );
    }
  }

  private checkSize(values: readonly unknown[]): void {
    const bytes = encode(values).length;
    if (bytes <= MAX_TUPLE_BYTES) return;
    const sizes = values.map((value) => encode(value).length);
    const largest = quote(this.fields[sizes.indexOf(Math.max(...sizes))]);
    throw this.error(
      `emitted a tuple of ${bytes} bytes, mostly in the field ${largest}; the limit is ${MAX_TUPLE_BYTES}: split it, or emit a reference to it`,
    );
  }

  private error(complaint: string): Error {
    return new Error(`"${this.component}" ${complaint}`);
  }
}
