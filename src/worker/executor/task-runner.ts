import { setMaxListeners } from 'node:events';
import { backoff } from '../../actors/backoff.js';
import { isFatal } from '../../api/errors.js';
import type { Task } from '../../api/task.js';
import { reportOf, type ErrorReport } from '../../cluster/error-report.js';
import { stuckAgain, type Stuck } from '../../cluster/heartbeats.js';
import type { TaskReading } from '../../cluster/watch-messages.js';
import type { Clock } from '../../platform/clock.js';
import { Roots } from '../acking/roots.js';
import { flows, type Order } from '../coordination/messages.js';
import type { Author } from '../logs/authors.js';
import type { Levels, TaskMeter } from '../metrics/task-meter.js';
import type { Component } from '../tuples/component.js';
import type { Executor } from './executor.js';
import type { Surroundings } from './surroundings.js';

const FIRST_RETRY_MS = 5;
const LONGEST_RETRY_MS = 2000;

/** A task's context, less what its runner makes. */
export type TaskContext = Omit<Task, 'signal' | 'metrics'>;

export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return value !== undefined && typeof (value as PromiseLike<unknown> | null)?.then === 'function';
}

/** What running a spout's task and a bolt's have in common. A task outlasts the executors it is attached to. */
export abstract class TaskRunner {
  readonly id: number;
  readonly meter: TaskMeter;
  /** Whether it is in its executor's round. */
  queued = false;
  protected executor: Executor | undefined;
  protected self: unknown;
  protected readonly clock: Clock;
  /** Whether the trees that it starts are tracked. */
  protected readonly tracked: boolean;
  protected readonly roots: Roots;
  protected readonly closing = new AbortController();
  /** The same as the signal says, and much quicker to read. */
  protected aborted = false;
  private readonly author: Author;
  private waitingForRoom: (() => void)[] = [];

  constructor(
    readonly component: Component,
    protected readonly context: TaskContext,
    protected readonly surroundings: Surroundings,
  ) {
    this.id = context.id;
    this.clock = surroundings.platform.clock;
    this.tracked = surroundings.guarantee === 'at-least-once';
    setMaxListeners(0, this.closing.signal);
    this.author = { component: component.name, task: this.id };
    this.meter = component.meterOf(this.id, this.clock);
    this.roots = new Roots(this.clock, this.meter, () => this.wake());
  }

  /** Runs `open` or `prepare`. It may be tried again if it rejects. */
  abstract open(): Promise<void>;
  /** Runs the closing hooks of a task that has been opened and detached. */
  abstract close(): Promise<void>;
  /** Makes what calls it can. True if it stopped only for lack of room, and so should stay in the round. */
  abstract run(executor: Executor): boolean;
  /** Whether it has done all that the order asks of it; if not, it sets about that. */
  abstract settle(order: Order): boolean;
  /** The calls that it is retrying. */
  abstract stuck(): Stuck[];
  /** Gives up on the chosen ones among those, and returns them. */
  abstract skip(chosen: (stuck: Stuck) => boolean): Stuck[];

  /** Whether all that it has emitted is done. */
  get clean(): boolean {
    return this.roots.count === 0;
  }

  attach(executor: Executor): void {
    this.executor = executor;
    this.queued = false;
    this.meter.blockedWith(executor.blockedTime);
    this.roots.shareAmong(executor.tasks.length);
  }

  detach(): void {
    this.executor = undefined;
  }

  /** From here to `endStint`, the event loop is this task's. */
  beginStint(now: number): void {
    this.surroundings.activity.enter(this.component.rank, this.author);
    this.meter.beginStint(now);
  }

  endStint(now: number): void {
    this.surroundings.activity.leave();
    this.meter.endStint(now, this.occupancy);
  }

  /** Calls a hook that runs outside the turns, in this task's name. */
  acting<Result>(hook: () => Result): Result {
    const { activity } = this.surroundings;
    activity.enter(this.component.rank, this.author);
    try {
      return hook();
    } finally {
      activity.leave();
    }
  }

  reading(): TaskReading {
    const { name, built } = this.component;
    return { task: this.id, component: name, rateLimit: built.rate, ...this.meter.read(), ...this.levels() };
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

  /** Behind `out.ready()`. */
  whenRoom(): Promise<void> {
    const { executor } = this;
    if (executor && this.mayEmit(executor)) {
      executor.turn.spend();
      return Promise.resolve();
    }
    if (this.aborted) return Promise.reject(this.closing.signal.reason as Error);
    this.wake();
    return new Promise((resolve) => this.waitingForRoom.push(resolve));
  }

  protected get task(): Task {
    return { ...this.context, signal: this.closing.signal, metrics: this.meter.own };
  }

  /** How much of it the calls that it awaits keep busy. A spout that awaits its source is idle. */
  protected get occupancy(): number {
    return 0;
  }

  protected levels(): Levels {
    return { queued: 0, pending: this.roots.count };
  }

  protected get isWaitingForRoom(): boolean {
    return this.waitingForRoom.length > 0;
  }

  protected mayEmit(executor: Executor): boolean {
    return !executor.turn.over && !executor.blocked && !this.roots.full;
  }

  /** Sends the replays that are due, then lets waiting calls go on. False if some of that has to wait for room. */
  protected catchUp(executor: Executor): boolean {
    const { replays } = this.roots;
    if (replays.size > 0 && flows(executor.order.mode)) {
      while (replays.size > 0) {
        if (executor.turn.over || executor.blocked) return false;
        const root = replays.shift()!;
        if (this.tracked) executor.wiring.sendRoot(root.emission, root);
        else {
          executor.wiring.sendUntracked(root.emission);
          root.done();
        }
        executor.turn.spend();
      }
    }
    if (!this.isWaitingForRoom) return true;
    if (!this.mayEmit(executor)) return false;
    this.stopWaiting();
    return true;
  }

  /** Reports a throw, and returns the record of it. If it cannot be mended, the topology fails. */
  protected threw(error: unknown, details: Partial<ErrorReport>, before: Stuck | undefined): Stuck {
    const report = reportOf(error, { component: this.component.name, task: this.id, ...details });
    const now = this.clock.now();
    const stuck = stuckAgain(before, report, now);
    if (isFatal(error) || now - stuck.since >= this.surroundings.patienceMs) this.surroundings.fail(report);
    else this.surroundings.report(report);
    return stuck;
  }

  protected retryDelayMs({ attempts }: Stuck): number {
    return backoff(attempts, FIRST_RETRY_MS, LONGEST_RETRY_MS);
  }

  /** Waits for a hook's promise, so that a crash meanwhile can be laid at this component's door. */
  protected await(
    result: PromiseLike<unknown>,
    returned: (value: unknown, now: number) => void,
    threw: (error: unknown) => void,
  ): void {
    const { activity } = this.surroundings;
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
