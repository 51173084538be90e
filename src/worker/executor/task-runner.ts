import { setMaxListeners } from 'node:events';
import type { BuiltBolt, BuiltSpout } from '../../graph/blueprint.js';
import { DEFAULT_STREAM } from '../../api/graph.js';
import { quote, quoteAll } from '../../values/names.js';
import type { Task } from '../../api/task.js';
import type { Stuck } from '../../cluster/stores/heartbeats.js';
import type { TaskReading } from '../../cluster/messages/watch.js';
import type { Clock } from '../../platform/clock.js';
import { codecOf, type Emission, type StreamCodec } from '../codec/stream-codec.js';
import type { ExecutorPort, TaskDelivery, TaskPort } from '../delivery/delivery.js';
import type { InboundBatch } from '../links/inbox.js';
import type { Outbox } from '../links/outbox.js';
import type { ComponentMetrics } from '../metrics/component-metrics.js';
import type { Stopwatch } from '../metrics/stopwatch.js';
import type { Taps } from '../metrics/taps.js';
import type { TaskMeter } from '../metrics/task-meter.js';
import type { TaskLabel } from '../model/activity.js';
import type { Component } from '../model/component.js';
import type { NewDeadLetter, WorkerContext } from '../model/context.js';
import type { Order } from '../model/messages.js';
import { FusedSteps, type StepTask } from './fused-steps.js';
import type { RateLimit } from './rate-limit.js';
import type { Turn } from './turn.js';

/** The `task` that users' hooks are given, less what its runner adds. */
export type TaskContext = Omit<Task, 'signal' | 'metrics'>;

/** What a task needs of the executor that runs it. */
export interface TaskExecutor extends ExecutorPort {
  readonly turn: Turn;
  readonly rateLimit: RateLimit | undefined;
  readonly blockedTime: Stopwatch;
  /** Whether a task may begin another call. */
  readonly hasRoom: boolean;
  readonly closed: boolean;
  wake(task: TaskRunner): void;
  resume(task: TaskRunner, now: number): void;
}

/** What running a spout's task and a bolt's have in common. A task may outlast the executors it is attached to. */
export abstract class TaskRunner<Built extends BuiltSpout | BuiltBolt = BuiltSpout | BuiltBolt>
  implements TaskPort<Built>, StepTask
{
  readonly id: number;
  readonly index: number;
  readonly meter: TaskMeter;
  readonly signal: AbortSignal;
  executor: TaskExecutor | undefined;
  self: unknown;
  /** Whether it is in its executor's round. */
  queued = false;
  abstract readonly delivery: TaskDelivery;
  /** Set in a component of a flow. */
  readonly steps: FusedSteps | undefined;
  protected readonly clock: Clock;
  /** Calls `close` or `cleanup`. Set once `open` or `prepare` has returned. */
  protected closeHook: (() => unknown) | undefined;
  protected readonly taps: Taps;
  /** The same as the signal says, and much quicker to read. */
  protected aborted = false;
  private readonly closing = new AbortController();
  private readonly label: TaskLabel;
  private readonly codecs: readonly StreamCodec[];
  private readonly defaultCodec: StreamCodec | undefined;
  /** Its latest executor's, since a pending call may emit between two. */
  private outbox: Outbox | undefined;
  private readonly waitingForRoom: (() => void)[] = [];

  constructor(
    readonly component: Component<Built>,
    private readonly taskContext: TaskContext,
    metrics: ComponentMetrics,
    readonly context: WorkerContext,
  ) {
    this.id = taskContext.id;
    this.index = taskContext.index;
    this.clock = context.platform.clock;
    this.signal = this.closing.signal;
    setMaxListeners(0, this.signal);
    this.label = { component: component.name, task: this.id };
    this.meter = metrics.meterOf(this.id);
    this.taps = metrics.taps;
    this.steps = component.built.spec.steps && new FusedSteps(this, metrics.taps);
    this.codecs = component.streams.map(codecOf);
    this.defaultCodec = this.codecs.find(({ name }) => name === DEFAULT_STREAM);
  }

  /** Restores it, and runs `open` or `prepare`. It may be tried again if it rejects. */
  abstract open(): Promise<void>;
  /** Runs the closing hooks of a task that has been opened and detached. */
  abstract close(): Promise<void>;
  /** Makes what calls it can. True if it stopped only for lack of room, and so should stay in the round. */
  abstract run(executor: TaskExecutor): boolean;
  /** Whether it has done all that the order asks of it. If not, it sets about that. */
  abstract settle(order: Order): boolean;
  abstract writeDeadLetter(letter: NewDeadLetter): Promise<void>;
  /** Queues its tuples of a batch, from the one with this index. A spout has none. */
  enqueue?(batch: InboundBatch, first: number): void;

  /** Also for an `open` that failed after the user's hook, which may hold a connection by then. */
  async runCloseHook(): Promise<void> {
    const { closeHook } = this;
    this.closeHook = undefined;
    await closeHook?.();
  }

  /** The calls that it is retrying. */
  stuck(): Stuck[] {
    return [...(this.steps?.stuck ? [this.steps.stuck] : []), ...this.delivery.stuck()];
  }

  /** Gives up on the chosen ones among those, and returns them. */
  skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    return [...(this.steps?.skip(chosen) ?? []), ...this.delivery.skip(chosen)];
  }

  attach(executor: TaskExecutor): void {
    this.executor = executor;
    this.outbox = executor.outbox;
    this.queued = false;
    this.meter.blockedWith(executor.blockedTime);
  }

  detach(): void {
    this.executor = undefined;
  }

  /** From here to `endSlice`, the event loop is this task's. */
  beginSlice(now: number): void {
    this.context.activity.enter(this.component.rank, this.label);
    this.meter.beginSlice(now);
  }

  endSlice(now: number): void {
    this.context.activity.leave();
    this.meter.endSlice(now, this.occupancy);
  }

  acting<Result>(hook: () => Result): Result {
    const { activity } = this.context;
    activity.enter(this.component.rank, this.label);
    try {
      return hook();
    } finally {
      activity.leave();
    }
  }

  reading(): TaskReading {
    const { name, built } = this.component;
    const levels = { queued: 0, pending: 0, ...this.delivery.levels() };
    return { task: this.id, component: name, rateLimit: built.rate, ...this.meter.read(), ...levels };
  }

  wake(): void {
    this.executor?.wake(this);
  }

  /** Tells the task's code to give up whatever it awaits. */
  abort(): void {
    this.aborted = true;
    this.closing.abort();
    this.stopWaiting();
  }

  /** For the stream of that name, or else the default one. */
  codec(stream: string | undefined): StreamCodec {
    const codec = stream === undefined ? this.defaultCodec : this.codecs.find(({ name }) => name === stream);
    if (codec) return codec;
    const { name } = this.component;
    if (stream === undefined)
      throw new Error(`"${name}" emitted, but declares no fields: list them in "fields"`);
    const declared = quoteAll(this.codecs.map((codec) => codec.name));
    throw new Error(
      `"${name}" emitted to the undeclared stream ${quote(stream)}; its streams are ${declared}`,
    );
  }

  /** Settles where the tuple will go, and returns those tasks' ids. */
  address(emission: Emission): number[] {
    return this.outbox!.address(emission);
  }

  /** With fused steps, what counts is what goes into them. */
  countEmit({ stream, values }: Emission): void {
    if (this.steps) return;
    this.meter.emitted++;
    this.taps.out?.(this.id, stream, values, 0);
  }

  /** Behind `out.ready()`. */
  whenRoom(): Promise<void> {
    const { executor } = this;
    if (executor && this.mayEmit(executor)) {
      executor.turn.spend();
      return Promise.resolve();
    }
    if (this.aborted) return Promise.reject(this.signal.reason as Error);
    this.wake();
    return new Promise((resolve) => this.waitingForRoom.push(resolve));
  }

  get isWaitingForRoom(): boolean {
    return this.waitingForRoom.length > 0;
  }

  protected get task(): Task {
    return { ...this.taskContext, signal: this.signal, metrics: this.meter.own, steps: this.steps };
  }

  /** How much of it the calls that it awaits keep busy. A spout that awaits its source is idle. */
  protected get occupancy(): number {
    return 0;
  }

  protected abstract mayEmit(executor: TaskExecutor): boolean;

  /** Sends what has been waiting, then lets waiting calls go on. False if some of that has to wait for room. */
  protected catchUp(executor: TaskExecutor): boolean {
    if (!this.delivery.sendWaiting(executor)) return false;
    if (!this.isWaitingForRoom) return true;
    if (!this.mayEmit(executor)) return false;
    this.stopWaiting();
    return true;
  }

  /** Waits for a hook's promise, so that a crash meanwhile can name this component. */
  protected await(
    result: PromiseLike<unknown>,
    returned: (value: unknown, now: number) => void,
    threw: (error: unknown) => void,
  ): void {
    const { activity } = this.context;
    const { rank } = this.component;
    const then =
      (settled: (outcome: unknown, now: number) => void) =>
      (outcome: unknown): void => {
        activity.awaited(rank, -1);
        const now = this.meter.endOfAwait();
        settled(outcome, now);
        this.executor?.resume(this, now);
      };
    activity.awaited(rank, 1);
    Promise.resolve(result).then(then(returned), then(threw));
  }

  private stopWaiting(): void {
    for (const resolve of this.waitingForRoom.splice(0)) resolve();
  }
}
