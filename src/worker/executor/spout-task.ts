import type { BuiltSpout } from '../../graph/blueprint.js';
import { culpritOf, type Culprit } from '../../api/culprit.js';
import { fatal, messageOf } from '../../values/errors.js';
import type { SpoutEmitOptions, SpoutOutput } from '../../api/output.js';
import { describeTuple, reportOf } from '../../cluster/error-report.js';
import type { TaskReading } from '../../cluster/messages/watch.js';
import { stuckAgain, type Stuck } from '../../cluster/stores/heartbeats.js';
import { finishesWithin } from '../../platform/clock.js';
import { takePosition, type Offset } from '../codec/position.js';
import type { Emission } from '../codec/stream-codec.js';
import { deadLetterOfRecord } from '../delivery/dead-letters.js';
import type { Delivery, Receipt, SourceStatement, SpoutDelivery, SpoutPort } from '../delivery/delivery.js';
import type { ComponentMetrics } from '../metrics/component-metrics.js';
import type { Component } from '../model/component.js';
import type { NewDeadLetter, WorkerContext } from '../model/context.js';
import type { Order } from '../model/messages.js';
import { Queue } from '../model/queue.js';
import { reportThrow, retryDelayMs } from '../model/retry.js';
import { TaskRunner, type TaskContext, type TaskExecutor } from './task-runner.js';
import { isPromise } from '../../values/kinds.js';

const LONGEST_POLL_MS = 50;
/** After an empty poll it rests for this part of the time that the source has been quiet. */
const REST_SHARE = 1 / 4;
/** How long a close waits for an aborted `nextTuple`. */
const ABORT_GRACE_MS = 100;

/** A call of one of the hooks that may run while a `nextTuple` is pending. */
type Notice =
  | { readonly hook: 'activate' | 'deactivate'; readonly receipt?: undefined }
  | { readonly hook: 'ack' | 'fail'; readonly receipt: Receipt; readonly reason: string };

/** Runs a spout's hooks for one task, and gives what it emits to its delivery. */
export class SpoutTask extends TaskRunner<BuiltSpout> implements SpoutPort {
  readonly delivery: SpoutDelivery;
  polling = false;
  emittedInPoll = false;
  endCalled = false;
  private readonly definition: BuiltSpout['definition'];
  private readonly out = new SpoutOut(this);
  /** As of the end of the last `nextTuple`. */
  private position: unknown;
  private active = false;

  private quietMs = 0;
  private resting = false;
  private pollStuck: Stuck | undefined;
  private culprit: Culprit | undefined;
  private onPollEnd: (() => void) | undefined;

  private readonly notices = new Queue<Notice>();
  private noticing = false;
  private noticeStuck: Stuck | undefined;

  constructor(
    component: Component<BuiltSpout>,
    task: TaskContext,
    metrics: ComponentMetrics,
    context: WorkerContext,
    delivery: Delivery,
    public ended: boolean,
  ) {
    super(component, task, metrics, context);
    this.definition = component.built.definition;
    this.delivery = delivery.forSpout(this);
  }

  get offset(): Offset {
    return { position: this.position, ended: this.ended };
  }

  open(): Promise<void> {
    return this.delivery.open(async () => {
      this.self = await this.definition.open?.(this.task);
      this.closeHook = () => this.definition.close?.(this.self);
      this.position = takePosition(await this.definition.position?.(this.self));
    });
  }

  async close(): Promise<void> {
    if (this.polling)
      await finishesWithin(
        this.clock,
        ABORT_GRACE_MS,
        new Promise<void>((resolve) => (this.onPollEnd = resolve)),
      );
    try {
      if (this.active) await this.definition.deactivate?.(this.self);
    } finally {
      await this.runCloseHook();
    }
  }

  run(executor: TaskExecutor): boolean {
    const { delivery, notices } = this;
    if (executor.order.mode !== 'wait' && executor.runsSpouts !== this.active) {
      this.active = !this.active;
      notices.push({ hook: this.active ? 'activate' : 'deactivate' });
    }
    while (notices.size > 0 && !this.noticing) {
      if (executor.turn.over) return true;
      this.giveNotice(notices.at(0)!);
      executor.turn.spend();
    }
    if (!this.catchUp(executor)) return true;
    if (!this.active || !delivery.sending) return false;
    // Cut off from NATS, this worker may have been replaced.
    if (!this.resting && !this.context.connected()) this.rest(LONGEST_POLL_MS);

    while (!this.polling && !this.ended && !this.resting && notices.size === 0 && !delivery.backedUp) {
      if (executor.closed) return false;
      if (!executor.hasRoom) return true;
      this.poll();
      executor.turn.spend();
    }
    return false;
  }

  settle({ mode }: Order): boolean {
    return mode !== 'drain' || (this.delivery.settle() && this.notices.size === 0);
  }

  /** A finite spout that states no progress has it worked out from its lag. */
  override reading(): TaskReading {
    const reading = super.reading();
    const { emitted, lag, progress } = reading;
    const byLag =
      this.definition.finite === true && lag !== undefined ? emitted / (emitted + lag || 1) : undefined;
    return { ...reading, progress: this.ended ? 1 : (progress ?? byLag) };
  }

  override stuck(): Stuck[] {
    return [this.pollStuck, this.noticeStuck, ...super.stuck()].filter((stuck) => stuck !== undefined);
  }

  override skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    const skipped = super.skip(chosen);
    if (!this.culprit || !this.pollStuck || !chosen(this.pollStuck)) return skipped;
    this.culprit.skip();
    return [this.pollStuck, ...skipped];
  }

  async writeDeadLetter(letter: NewDeadLetter): Promise<void> {
    this.delivery.reject(letter);
  }

  consumed(options: SpoutEmitOptions<never> | undefined): void {
    this.delivery.consumed(options);
    this.emittedInPoll = true;
    if (!this.queued) this.wake();
  }

  processed(position: unknown): void {
    try {
      if (position !== undefined) this.definition.processed?.(position, this.self);
    } catch (error) {
      this.task.report(error);
    }
  }

  notify(hook: 'ack' | 'fail', receipt: Receipt, reason = ''): void {
    this.notices.push({ hook, receipt, reason });
    this.wake();
  }

  protected mayEmit(executor: TaskExecutor): boolean {
    const { delivery } = this;
    return delivery.sending && executor.hasRoom && (delivery.mustReturn || !delivery.backedUp);
  }

  private poll(): void {
    this.polling = true;
    this.emittedInPoll = false;
    try {
      const result = this.definition.nextTuple(this.out, this.self);
      if (isPromise(result)) this.await(result, this.readPosition, this.pollThrew);
      else this.readPosition();
    } catch (error) {
      this.pollThrew(error);
    }
  }

  private readonly readPosition = (): void => {
    if (this.aborted) return this.endPoll();
    if (!this.definition.position) return this.pollReturned();
    try {
      const position = this.definition.position(this.self);
      if (isPromise(position)) this.await(position, this.polled, this.pollThrew);
      else this.polled(position);
    } catch (error) {
      this.pollThrew(error);
    }
  };

  private readonly polled = (position: unknown): void => {
    try {
      this.position = takePosition(position);
    } catch (error) {
      return this.pollThrew(error);
    }
    this.pollReturned();
  };

  private pollReturned(): void {
    this.endPoll();
    this.pollStuck = undefined;
    this.ended = this.endCalled;
    this.delivery.polled();
    if (this.ended) this.context.progressed();
    else if (this.emittedInPoll) this.quietMs = 0;
    else this.backOff();
  }

  private backOff(): void {
    const restMs = Math.min(LONGEST_POLL_MS, Math.max(1, Math.floor(this.quietMs * REST_SHARE)));
    this.quietMs += restMs;
    this.rest(restMs);
  }

  private readonly pollThrew = (error: unknown): void => {
    this.endPoll();
    if (this.aborted) return;
    this.endCalled = false;
    this.culprit = culpritOf(error);
    this.pollStuck = this.threw(
      error,
      'nextTuple',
      this.pollStuck,
      this.culprit && describeTuple(this.culprit.tuple),
    );
    const waitMs = retryDelayMs(error, this.pollStuck.attempts);
    if (this.delivery.pollThrew(this.pollStuck, waitMs)) this.rest(waitMs);
  };

  private endPoll(): void {
    this.polling = false;
    this.onPollEnd?.();
  }

  private rest(ms: number): void {
    this.resting = true;
    this.clock.after(ms, () => {
      this.resting = false;
      this.wake();
    });
  }

  private giveNotice(notice: Notice): void {
    const { definition, self } = this;
    this.noticing = true;
    try {
      let result: unknown;
      if (!notice.receipt) result = definition[notice.hook]?.(self);
      else if (notice.hook === 'ack') result = definition.ack!(notice.receipt.id, self);
      else result = definition.fail!(notice.receipt.id, self, notice.reason);
      if (isPromise(result)) this.await(result, this.noticeReturned, this.noticeThrew);
      else this.noticeReturned();
    } catch (error) {
      this.noticeThrew(error);
    }
  }

  private readonly noticeReturned = (): void => {
    const notice = this.notices.shift()!;
    this.noticing = false;
    this.noticeStuck = undefined;
    if (notice.receipt) notice.receipt.noticed(notice.hook);
    // After `fail` the spout has a tuple to emit again, even if it had called `end`.
    if (notice.hook === 'fail') this.ended = this.endCalled = false;
  };

  private readonly noticeThrew = (error: unknown): void => {
    this.noticeStuck = this.threw(error, this.notices.at(0)!.hook, this.noticeStuck);
    this.clock.after(retryDelayMs(error, this.noticeStuck.attempts), () => {
      this.noticing = false;
      this.wake();
    });
  };

  private threw(error: unknown, hook: string, before: Stuck | undefined, tuple?: string): Stuck {
    const report = reportOf(error, { component: this.component.name, task: this.id, hook, tuple });
    const stuck = stuckAgain(before, report, this.clock.now());
    this.meter.failures.threw++;
    reportThrow(this.context, error, stuck);
    return stuck;
  }
}

/** The `out` of a spout's `nextTuple`. */
class SpoutOut implements SpoutOutput<unknown, Record<string, unknown>> {
  constructor(private readonly task: SpoutTask) {}

  emit(tuple: unknown, options?: SpoutEmitOptions<unknown>): void {
    this.emitTo(undefined, tuple, options);
  }

  emitTo(stream: string | undefined, tuple: unknown, options?: SpoutEmitOptions<unknown>): void {
    const { task } = this;
    this.checkPolling('emit');
    let emission: Emission;
    try {
      emission = task.codec(stream).emit(tuple, options?.task, task.id);
    } catch (error) {
      // The spout may already have moved past this tuple, so calling it again would skip the tuple in silence.
      throw fatal(messageOf(error), { cause: error });
    }
    options?.targets?.(task.address(emission));
    task.countEmit(emission);
    task.executor?.rateLimit?.spend();
    task.delivery.emit(emission, options);
    task.emittedInPoll = true;
    // What a call emits after an await is flushed by the next turn.
    if (!task.queued) task.wake();
  }

  reject(reason: string, record: Record<string, unknown>): void {
    const { task } = this;
    this.checkPolling('reject');
    task.meter.failures.rejected++;
    task.delivery.reject(deadLetterOfRecord(task.context.platform, task, record, reason));
    task.emittedInPoll = true;
  }

  end(): void {
    this.checkPolling('end');
    this.task.endCalled = true;
  }

  endSplit(split: string): void {
    this.describe('endSplit', { kind: 'ended', split });
  }

  caughtUp(split?: string): void {
    this.describe('caughtUp', { kind: 'caughtUp', split });
  }

  behind(split?: string): void {
    this.describe('behind', { kind: 'behind', split });
  }

  idle(afterMs = 0): void {
    this.describe('idle', { kind: 'idle', afterMs });
  }

  ready(): Promise<void> {
    const { task } = this;
    task.delivery.ready();
    return task.whenRoom().then(() => task.delivery.ready());
  }

  private describe(method: string, statement: SourceStatement): void {
    this.checkPolling(method);
    this.task.delivery.describeSource(statement);
  }

  private checkPolling(method: string): void {
    if (this.task.polling) return;
    throw new Error(
      `"${this.task.component.name}" called out.${method}() outside nextTuple: await the source there, or use iterableSpout`,
    );
  }
}
