import type { Duration } from '../values/duration.js';
import type { TimeUnit } from './event-time.js';

export type StateKey = string | number | bigint | boolean;

/** A task's own Map, which is checkpointed. Values are plain data; one changed in place is saved too. */
export interface State<Key extends StateKey, Value> extends Iterable<[Key, Value]> {
  readonly size: number;
  get(key: Key): Value | undefined;
  has(key: Key): boolean;
  set(key: Key, value: Value): this;
  delete(key: Key): boolean;
  clear(): void;
  keys(): IterableIterator<Key>;
  values(): IterableIterator<Value>;
  entries(): IterableIterator<[Key, Value]>;
  forEach(visit: (value: Value, key: Key) => void): void;
}

/** Lets the shape of stored values change in an update. */
export interface Versioned<Value = unknown> {
  /** 1 by default. Raise it when the values change shape. */
  readonly version?: number | undefined;
  /** Is given each value that an earlier version stored, before the new code starts. It returns the new value. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the old shape is no longer in the code
  readonly migrate?: ((old: any, from: number) => NoInfer<Value>) | undefined;
}

export interface StateOptions<Value = unknown> extends Pick<Versioned, 'version'> {
  /** As in `Versioned`. It is also told the `layout` that the value was stored with. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the old shape is no longer in the code
  readonly migrate?: ((old: any, from: number, layout?: string) => NoInfer<Value>) | undefined;
  /** For an operator: the settings that decide what its values mean. To change it, an update must migrate. */
  readonly layout?: string | undefined;
  /** An entry expires this long after its last `set`: in event time if the bolt declares `time`. */
  readonly ttl?: Duration | undefined;
}

export interface Timer {
  readonly key: StateKey;
  /** Epoch milliseconds. */
  readonly at: number;
}

/** A task's checkpointed timers, one for each key. They run on event time if the bolt declares `time`. */
export interface Timers {
  /** Replaces any timer with this key. */
  set(key: StateKey, at: number | Date): void;
  get(key: StateKey): number | undefined;
  delete(key: StateKey): boolean;
  /** In event time, the time of the tuple or timer being handled, or else the watermark. Otherwise the clock. */
  now(): number;
  /** The timers up to this time are due: in event time the watermark, at first -Infinity. Otherwise the clock. */
  watermark(): number;
  /** In event time, once the input has ended: the highest time that its spouts had, whichever task got that tuple. */
  endOfInput(): number | undefined;
}

export interface TimeSettings {
  /**
   * How far out of order the tuples of one split may be. With none stated, finite input is read to its end
   * before anything fires, and on endless input firing waits for a second.
   */
  readonly lag?: Duration;
  /** What a number in the field counts. Milliseconds by default. */
  readonly unit?: TimeUnit;
  /** A tuple that is further ahead of the clock than this does not move time. A minute by default. */
  readonly maxAhead?: Duration;
}

/** Where a spout's tuples carry their event time. */
export interface SourceTime extends TimeSettings {
  readonly field: string;
  /** Once the spout has emitted nothing for this long, event time goes on without it. */
  readonly idleAfter?: Duration;
}

/** Where a bolt's tuples carry their event time. */
export interface EventTime extends TimeSettings {
  /** A field that holds epoch milliseconds, a Date or a date as text; or, for named inputs, one for each. */
  readonly field: string | Readonly<Record<string, string>>;
  /** Says that the times which it emits are at most this long before their timer's time, or their window's end. */
  readonly hold?: Duration;
}

/** The stream on which a bolt with `time` passes on the tuples that came too late. */
export const LATE_STREAM = 'late';

export interface Late<Tuple> {
  readonly tuple: Tuple;
}

/** One task of a sink, in one run. */
export interface SinkId {
  readonly run: string;
  /** `component/index`. */
  readonly task: string;
}

/** What one task of a sink received between two checkpoints. */
export interface CommitBatch<Tuple> {
  readonly tuples: readonly Tuple[];
  /** The same whenever this batch is offered again: store it with the tuples, to recognise a repeat. */
  readonly id: SinkId & {
    /** Rises from one of a task's batches to the next. */
    readonly checkpoint: number;
  };
  /** Aborted when the call outlasts the bolt's timeout, or the task closes. */
  readonly signal: AbortSignal;
  /** Makes a dead letter of `tuples[index]`. Await it before committing the rest. */
  reject(index: number, reason: string): Promise<void>;
}

export interface SinkBatch<Tuple> extends Omit<CommitBatch<Tuple>, 'id'> {
  /** In a checkpointed topology, the same whenever this batch is offered again. Otherwise absent. */
  readonly id?: CommitBatch<Tuple>['id'];
}

/** What `task.state` really gives, for operators. */
export interface OperatorState<Key extends StateKey, Value> extends State<Key, Value> {
  /** Like `get`, for a reader that changes nothing. The value is not checkpointed anew, and the call can be undone. */
  peek(key: Key): Value | undefined;
}
