import { fatal, type Spout, type SpoutEmitOptions, type SpoutOutput, type Task } from '../../api/index.js';
import {
  CannotTravel,
  DEFAULT_STREAM,
  hooksThrough,
  isPromise,
  Snapshot,
  type FusedSteps,
  type StreamLists,
} from '../../toolkit.js';
import { FusedStage, type StagePlan } from './stage.js';

/** A `nextTuple` that emits more than this without `await out.ready()` would fill the heap. */
const MAX_GATHERED = 10_000_000;
const MAX_EXPECTED = 1024;

type AnyOutput = SpoutOutput<unknown, Record<string, unknown>>;
type Options = SpoutEmitOptions<never> | undefined;

/**
 * Whether steps can run inside this spout. Its position must cover them, and nothing may count on each of its
 * tuples being sent as one.
 */
export function canFuse(spout: Spout, rate: unknown): boolean {
  return spout.position !== undefined && !spout.ack && !spout.fail && !spout.caller && rate === undefined;
}

/** The same spout, with the steps run on what it emits. */
export function fusedSpout(source: Spout, plan: StagePlan, steps: FusedSteps, streams: StreamLists): Spout {
  return {
    ...hooksThrough(source, (self) => (self as FusedSource).self),
    kind: 'spout',
    streams,
    steps,
    async open(task) {
      return new FusedSource(source, task, new FusedStage(task.steps!, plan), await source.open?.(task));
    },
    nextTuple: (out, self) => (self as FusedSource).nextTuple(out),
    defaultTasks: source.defaultTasks,
  };
}

const UNSET = Symbol('unset');

/** A call such as `out.idle()`, which must keep its place among the emitted values. */
class Statement {
  constructor(readonly make: (out: AnyOutput) => void) {}
}

/**
 * The `out` of a spout that has steps fused in. It gathers what a call emits, and runs the steps when that has
 * returned or awaits `ready`. Until then a checkpoint may pass, with the position from before the call.
 */
class FusedSource implements AnyOutput {
  private out: AnyOutput | undefined;
  /** The values and statements so far, in order. Each run gets a new list, which V8 fills faster than an old one. */
  private gathered: unknown[] = [];
  /** The emit options of the last value that was gathered. */
  private options: Options | typeof UNSET = UNSET;
  private count = 0;
  private readonly snapshot: Snapshot | undefined;

  constructor(
    private readonly source: Spout,
    private readonly task: Task,
    private readonly stage: FusedStage,
    readonly self: unknown,
  ) {
    this.snapshot = source.emitsFresh ? undefined : new Snapshot();
  }

  nextTuple(out: AnyOutput): unknown {
    this.out = out;
    let result: unknown;
    try {
      result = this.source.nextTuple(this, this.self);
    } catch (error) {
      if (this.count === 0) throw error;
      result = Promise.reject(error as Error);
    }
    if (isPromise(result)) return this.finish(result);
    const settling = this.runSteps(out);
    this.out = undefined;
    return settling;
  }

  emit(tuple: unknown, options?: SpoutEmitOptions<unknown>): void {
    if (this.count >= MAX_GATHERED)
      throw fatal(
        `"${this.task.component}" emitted ${MAX_GATHERED} tuples at once: await out.ready() now and then`,
      );
    const value = this.snapshot ? this.copy(tuple) : tuple;
    if (options !== this.options) this.beginReading(options as Options);
    this.gathered[this.count++] = value;
  }

  /** A flow reads only the default stream. */
  emitTo(stream: string, tuple: unknown, options?: SpoutEmitOptions<unknown>): void {
    if (stream === DEFAULT_STREAM) this.emit(tuple, options);
  }

  reject(reason: string, record: Record<string, unknown>): void {
    this.polled().reject(reason, record);
  }

  end(): void {
    this.polled().end();
  }

  endSplit(split: string): void {
    this.state((out) => out.endSplit(split));
  }

  caughtUp(split?: string): void {
    this.state((out) => out.caughtUp(split));
  }

  behind(split?: string): void {
    this.state((out) => out.behind(split));
  }

  idle(afterMs?: number): void {
    this.state((out) => out.idle(afterMs));
  }

  async ready(): Promise<void> {
    const out = this.polled();
    // While the spout is stopped, nothing may be sent.
    await out.ready();
    await this.runSteps(out);
  }

  /** What a call has emitted before it throws counts, as in any spout. */
  private async finish(result: unknown): Promise<void> {
    try {
      await result;
    } finally {
      if (this.count > 0) await this.ready();
      this.out = undefined;
    }
  }

  private runSteps(out: AnyOutput): Promise<void> | undefined {
    const { gathered, stage, count } = this;
    const { head } = stage;
    if (count === 0) return undefined;
    this.gathered = new Array<unknown>(Math.min(count, MAX_EXPECTED));
    this.count = 0;
    this.options = UNSET;
    stage.out = out;
    let statements = 0;
    for (let index = 0; index < count; index++) {
      const value = gathered[index];
      if (value instanceof Statement) {
        statements++;
        value.make(out);
      } else head(value, 0, undefined);
    }
    stage.host.took(count - statements);
    return stage.settle();
  }

  private beginReading(options: Options): void {
    this.polled();
    this.gathered[this.count++] = new Statement(() => this.stage.reading(options));
    this.options = options;
  }

  /** Queues the statement behind the gathered values, since a later emit undoes `idle` or `caughtUp`. */
  private state(make: Statement['make']): void {
    if (this.count === 0) return make(this.polled());
    this.gathered[this.count++] = new Statement(make);
    this.options = UNSET;
  }

  private copy(tuple: unknown): unknown {
    try {
      return this.snapshot!.take(tuple);
    } catch (error) {
      if (!(error instanceof CannotTravel)) throw error;
      throw fatal(
        `"${this.task.component}" cannot emit a tuple which holds ${error.message}: emit plain data`,
      );
    }
  }

  private polled(): AnyOutput {
    if (this.out) return this.out;
    throw new Error(
      `"${this.task.component}" used its out outside nextTuple: await the source there, or use iterableSpout`,
    );
  }
}
