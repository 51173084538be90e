import type { BuiltSpout } from '../../api/blueprint.js';
import { culpritOf, type Culprit } from '../../api/culprit.js';
import { describeTuple } from '../../cluster/error-report.js';
import { isFatal } from '../../api/errors.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import { finishesWithin } from '../../platform/clock.js';
import type { Place } from '../acking/positions.js';
import type { Root, RootOwner } from '../acking/roots.js';
import { takePosition } from '../acking/stored-position.js';
import type { Order } from '../coordination/messages.js';
import { Queue } from '../queue.js';
import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';
import type { Executor } from './executor.js';
import { spoutLetterOf, type Letter } from './letter.js';
import type { Router } from './router.js';
import { SpoutOut, type SpoutPort } from './spout-output.js';
import type { Surroundings } from './surroundings.js';
import { isPromise, TaskRunner, type TaskContext } from './task-runner.js';

const LONGEST_POLL_MS = 50;
/** After an empty poll it rests for this part of the time that the source has been quiet. */
const REST_SHARE = 1 / 4;
/** How long a close waits for an aborted `nextTuple`. */
const ABORT_GRACE_MS = 100;

/** A call of one of the hooks that may run while a `nextTuple` is pending. */
export interface Notice {
  readonly hook: 'activate' | 'deactivate' | 'ack' | 'fail';
  readonly root?: Root;
  readonly reason?: string;
}

/** Runs a spout's hooks for one task. What becomes of its tuples depends on the guarantee. */
export abstract class SpoutTask extends TaskRunner implements SpoutPort, RootOwner {
  polling = false;
  protected readonly definition: BuiltSpout['definition'];
  private readonly out = new SpoutOut(this);
  /** As of the end of the last `nextTuple`. */
  private position: unknown;
  /** Its latest executor's, since a pending `nextTuple` may emit between two. */
  private router: Router | undefined;
  private active = false;
  private endCalled = false;

  protected emittedInPoll = false;
  /** When it counts as idle from, if it has called `out.idle` since it last emitted. */
  protected idleFrom: number | undefined;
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
    context: TaskContext,
    surroundings: Surroundings,
    public ended: boolean,
  ) {
    super(component, context, surroundings);
    this.definition = component.built.definition;
  }

  async open(): Promise<void> {
    this.self = await this.definition.open?.(this.task);
    this.position = takePosition(await this.definition.position?.(this.self));
  }

  async close(): Promise<void> {
    if (this.polling) {
      await finishesWithin(
        this.clock,
        ABORT_GRACE_MS,
        new Promise<void>((resolve) => (this.onPollEnd = resolve)),
      );
    }
    try {
      if (this.active) await this.definition.deactivate?.(this.self);
    } finally {
      await this.definition.close?.(this.self);
    }
  }

  override attach(executor: Executor): void {
    super.attach(executor);
    this.router = executor.wiring.router;
  }

  run(executor: Executor): boolean {
    const wanted = this.wantsActive(executor.order);
    if (wanted !== this.active) {
      this.active = wanted;
      this.notices.push({ hook: wanted ? 'activate' : 'deactivate' });
    }
    this.sendWaiting();

    while (this.notices.size > 0 && !this.noticing) {
      if (executor.turn.over) return true;
      this.notify(this.notices.at(0)!);
      executor.turn.spend();
    }
    if (!this.catchUp(executor)) return true;
    if (!this.active || !this.sending) return false;
    // Cut off from NATS, this worker may have been replaced.
    if (!this.resting && !this.surroundings.connected()) this.rest(LONGEST_POLL_MS);

    while (!this.polling && !this.ended && !this.resting && this.notices.size === 0 && !this.backedUp) {
      if (executor.wiring.closed) return false;
      if (!executor.hasRoom) return true;
      this.poll();
      executor.turn.spend();
    }
    return false;
  }

  settle({ mode }: Order): boolean {
    return mode !== 'drain' || (this.quietForDrain() && !this.hasNotices);
  }

  stuck(): Stuck[] {
    return [this.pollStuck, this.noticeStuck].filter((stuck) => stuck !== undefined);
  }

  skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    if (!this.culprit || !this.pollStuck || !chosen(this.pollStuck)) return [];
    this.culprit.skip();
    return [this.pollStuck];
  }

  emit(emission: Emission, id: unknown): void {
    this.meter.emitted++;
    this.component.taps.out?.(this.id, emission.stream, emission.values, 0);
    this.executor?.rateLimit?.spend();
    this.accept(emission, id);
    this.emittedInPoll = true;
    this.idleFrom = undefined;
    // What a call emits after an await is flushed by the next turn.
    if (!this.queued) this.wake();
  }

  address(emission: Emission): number[] {
    return this.router!.address(emission);
  }

  reject(reason: string, record: unknown): void {
    const stamp = this.surroundings.stampLetter();
    this.meter.failures.rejected++;
    this.acceptLetter(spoutLetterOf(stamp, this.component, this.context.index, record, reason));
    this.emittedInPoll = true;
  }

  end(): void {
    this.endCalled = true;
  }

  declareIdle(afterMs: number): void {
    this.idleFrom ??= this.clock.monotonic() + afterMs;
  }

  abstract done(root: Root): void;
  abstract failed(root: Root, reason: string, lost: boolean): void;
  protected abstract accept(emission: Emission, id: unknown): void;
  protected abstract acceptLetter(letter: Letter): void;
  /** Whether it must read no more input for now. */
  protected abstract get backedUp(): boolean;
  /** Sends what was emitted while it could not be, if it now can. */
  protected abstract sendWaiting(): void;
  /** Whether a drain need not wait for the call under way. */
  protected abstract quietForDrain(): boolean;
  /** The notice's hook has run. */
  protected abstract noticed(notice: Notice): void;

  /** A `nextTuple` has returned, and the position after it is known. */
  protected pollEnded(): void {}

  protected canPollAgain(_error: unknown): boolean {
    return true;
  }

  protected get place(): Place {
    return { position: this.position, ended: this.ended };
  }

  protected get sending(): boolean {
    const mode = this.executor?.order.mode;
    return mode === 'run' || mode === 'end';
  }

  protected get hasNotices(): boolean {
    return this.notices.size > 0;
  }

  protected notifyOf(notice: Notice): void {
    this.notices.push(notice);
    this.wake();
  }

  /** It has a tuple to emit again, whatever it said before. */
  protected resumeInput(): void {
    this.ended = this.endCalled = false;
  }

  protected override mayEmit(executor: Executor): boolean {
    return this.sending && executor.hasRoom && !this.backedUp;
  }

  private wantsActive({ mode }: Order): boolean {
    return mode === 'wait' ? this.active : mode === 'run' || mode === 'end';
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
    this.pollEnded();
    if (this.ended) this.surroundings.progressed();
    else if (this.emittedInPoll) this.quietMs = 0;
    else this.backOff();
  }

  private backOff(): void {
    const ms = Math.min(LONGEST_POLL_MS, Math.max(1, Math.floor(this.quietMs * REST_SHARE)));
    this.quietMs += ms;
    this.rest(ms);
  }

  private readonly pollThrew = (error: unknown): void => {
    this.endPoll();
    if (this.aborted) return;
    this.meter.failures.threw++;
    if (!isFatal(error) && !this.canPollAgain(error)) return;
    this.endCalled = false;
    this.idleFrom = undefined;
    this.culprit = culpritOf(error);
    const tuple = this.culprit && describeTuple(this.culprit.tuple);
    this.pollStuck = this.threw(error, { hook: 'nextTuple', tuple }, this.pollStuck);
    this.rest(this.retryDelayMs(this.pollStuck));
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

  private notify({ hook, root, reason }: Notice): void {
    const { definition, self } = this;
    this.noticing = true;
    try {
      let result: unknown;
      if (hook === 'ack') result = definition.ack!(root!.id, self);
      else if (hook === 'fail') result = definition.fail!(root!.id, self, reason!);
      else result = definition[hook]?.(self);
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
    if (notice.root) this.roots.remove(notice.root);
    this.noticed(notice);
  };

  private readonly noticeThrew = (error: unknown): void => {
    this.meter.failures.threw++;
    this.noticeStuck = this.threw(error, { hook: this.notices.at(0)!.hook }, this.noticeStuck);
    this.clock.after(this.retryDelayMs(this.noticeStuck), () => {
      this.noticing = false;
      this.wake();
    });
  };
}
