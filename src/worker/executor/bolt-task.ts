import type { BuiltBolt } from '../../graph/blueprint.js';
import type { Stuck } from '../../cluster/stores/heartbeats.js';
import type { TaskReading } from '../../cluster/messages/watch.js';
import type { Cancel } from '../../platform/clock.js';
import type { BoltDelivery, BoltHook, Delivery } from '../delivery/delivery.js';
import { HeldTuples, type Verdict } from '../delivery/held-tuples.js';
import { Inbox, NO_KEY, type InboundBatch } from '../links/inbox.js';
import type { ComponentMetrics } from '../metrics/component-metrics.js';
import type { Component } from '../model/component.js';
import type { NewDeadLetter, WorkerContext } from '../model/context.js';
import { flows, type Order } from '../model/messages.js';
import { failureMessage } from '../model/retry.js';
import { CallOrder } from './call-order.js';
import { CallsUnderWay } from './calls-under-way.js';
import { Invocation, type InvocationTask } from './invocation.js';
import { Retries } from './retries.js';
import { TaskRunner, type TaskContext, type TaskExecutor } from './task-runner.js';
import { isPromise } from '../../values/kinds.js';

type PlainHook = Exclude<BoltHook, 'execute' | 'onTimer'>;

/** Runs one task of a bolt: chooses its next call, makes it, and sees it to its end. */
export class BoltTask extends TaskRunner<BuiltBolt> implements InvocationTask {
  readonly delivery: BoltDelivery;
  readonly held: HeldTuples;
  finished = false;
  drained = false;
  private readonly built: BuiltBolt;
  private readonly inbox: Inbox;
  private readonly calls: CallsUnderWay;
  private readonly retries: Retries;
  private readonly order: CallOrder | undefined;
  /** The hook that runs next, ahead of any more tuples. */
  private due: PlainHook | undefined;
  /** Whether the call under way is one that runs alone, as all but `execute` do. */
  private alone = false;
  private flushed = false;
  /** Set from the start of the wait for a tick until that has ended or been passed over. */
  private cancelTick: Cancel | undefined;
  private cancelTimeouts: Cancel | undefined;

  constructor(
    component: Component<BuiltBolt>,
    task: TaskContext,
    metrics: ComponentMetrics,
    context: WorkerContext,
    delivery: Delivery,
  ) {
    super(component, task, metrics, context);
    this.built = component.built;
    this.delivery = delivery.forBolt(this);
    this.inbox = new Inbox(component.inputs, this.built.concurrency > 1);
    this.calls = new CallsUnderWay(this.clock, () => this.wake());
    this.retries = new Retries(this, this.calls);
    this.order = this.built.definition.steps?.ordered ? new CallOrder() : undefined;
    this.held = new HeldTuples(this, this.delivery, context.platform, (input, tuple, reason) => {
      const { caller } = component.inputs[input]!;
      return caller?.tell(tuple[caller.field], reason, this.task).catch(task.report) ?? false;
    });
  }

  get busy(): boolean {
    return this.due !== undefined || this.calls.size > 0;
  }

  open(): Promise<void> {
    return this.delivery.open(async () => {
      this.self = await this.built.definition.prepare?.({ ...this.task, ...this.delivery.taskMembers });
      this.closeHook = () => this.built.definition.cleanup?.(this.self);
    });
  }

  override abort(): void {
    super.abort();
    this.cancelTick?.();
    this.cancelTimeouts?.();
    this.calls.abort(this.signal.reason);
  }

  async close(): Promise<void> {
    await this.delivery.stopped();
    await this.calls.windDown();
    await this.runCloseHook();
  }

  /** Its tuples are replayed in the next generation. */
  override detach(): void {
    super.detach();
    this.inbox.clear();
    this.held.dropAll();
    for (const call of [...this.calls.waiting.keys(), ...this.calls.due]) if (call.batch) this.drop(call);
  }

  override enqueue(batch: InboundBatch, first: number): void {
    this.inbox.add(batch, first);
    this.wake();
  }

  run(executor: TaskExecutor): boolean {
    const { calls, inbox, delivery } = this;
    if (executor.order.mode === 'run') this.drained = false;
    if (!this.catchUp(executor)) return true;
    this.keepTicking();
    if (calls.size > 0 && !this.retryDue(executor)) return true;
    while (!this.alone && !this.held.backedUp && !delivery.backedUp && !executor.closed && !calls.paused) {
      const underWay = calls.size;
      const timer = underWay === 0 ? delivery.dueTimer() : undefined;
      if (this.due || timer) {
        if (underWay > 0) return false;
        if (executor.turn.over || executor.blocked) return true;
        const call = new Invocation(this, this.due ?? 'onTimer', undefined, 0, NO_KEY);
        if (!this.due) call.timer = timer;
        this.alone = true;
        this.call(call);
        executor.turn.spend();
      } else {
        if (underWay >= this.built.concurrency || !inbox.waiting) return false;
        if (!executor.hasRoom) return true;
        if (!inbox.take()) return false;
        this.executeTaken(executor);
      }
    }
    return false;
  }

  callHook(call: Invocation): unknown {
    const { batch, index } = call;
    if (!batch || call.failure?.givenUp === 'now') return this.callOtherHook(call);
    return this.built.inputs[batch.input(index)]!.execute!(batch.read(index), call, this.self);
  }

  settle({ mode, finishThrough = -1 }: Order): boolean {
    if (mode !== 'drain' && mode !== 'end') return true;
    if (!this.settleHolds()) return false;
    if (!this.finished && this.component.rank <= finishThrough) {
      if (!this.delivery.firedLastTimers()) return false;
      if (this.built.definition.finish) return this.askFor('finish');
      this.finished = true;
    }
    this.drained = true;
    return this.delivery.settle();
  }

  settleHolds(): boolean {
    if (this.busy) return false;
    if (this.built.definition.flush && !this.flushed) return this.askFor('flush');
    return this.held.size + this.held.unwritten === 0;
  }

  override stuck(): Stuck[] {
    return [...this.calls.retries.map(({ failure }) => failure!.stuck), ...super.stuck()];
  }

  override skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    return [...this.retries.skip(chosen), ...super.skip(chosen)];
  }

  writeDeadLetter(letter: NewDeadLetter): Promise<void> {
    return this.delivery.writeDeadLetter(letter);
  }

  turnOf(call: Invocation): Promise<void> | undefined {
    return this.order!.turnOf(call.place!);
  }

  override reading(): TaskReading {
    return { ...super.reading(), queued: this.inbox.count() };
  }

  /** Times calls and holds, less backpressure. There is one coarse timer, and none while there are neither. */
  watchTimeouts(): void {
    if (this.cancelTimeouts || this.aborted) return;
    const stepMs = Math.min(1000, this.built.timeoutMs / 4);
    this.cancelTimeouts = this.clock.after(stepMs, () => {
      this.cancelTimeouts = undefined;
      if (!this.isWaitingForRoom && !this.steps?.stuck) this.age(stepMs);
      if (this.calls.awaited.size + this.held.size > 0) this.watchTimeouts();
    });
  }

  protected override get occupancy(): number {
    const underWay = this.calls.size;
    if (underWay === 0 || this.isWaitingForRoom) return 0;
    return this.alone ? 1 : underWay / this.built.concurrency;
  }

  protected mayEmit(executor: TaskExecutor): boolean {
    return !executor.turn.over && !executor.blocked && !this.delivery.outputBackedUp;
  }

  /** Goes on to further tuples for as long as each is done with at once, and nothing else has come up. */
  private executeTaken(executor: TaskExecutor): void {
    const { inbox, delivery, taps } = this;
    const { turn, rateLimit } = executor;
    let call: Invocation;
    do {
      const { batch, index } = inbox;
      rateLimit?.spend();
      taps.in?.(this.id, batch.codecs[batch.input(index)]!, batch.values, batch.offset(index));
      call = new Invocation(this, 'execute', batch, index, inbox.key);
      if (this.order) call.place = this.order.enter();
      this.call(call);
      turn.spend();
    } while (
      call.state === 'returned' &&
      !call.held &&
      !delivery.interrupts &&
      executor.hasRoom &&
      inbox.take()
    );
  }

  /** Makes again the calls whose wait is over. False if some have to wait for room. */
  private retryDue(executor: TaskExecutor): boolean {
    const { calls } = this;
    for (const call of [...calls.due]) {
      const callsHook = call.failure!.givenUp !== 'now';
      if (executor.closed || (callsHook && calls.paused)) continue;
      if (callsHook && !executor.hasRoom) return false;
      if (callsHook && call.batch) executor.rateLimit?.spend();
      calls.due.delete(call);
      this.call(call);
      executor.turn.spend();
    }
    return true;
  }

  private call(call: Invocation): void {
    let result: unknown;
    try {
      result = this.delivery.invoke(call);
    } catch (error) {
      return this.threw(call, error);
    }
    if (isPromise(result)) this.awaitCall(call, result);
    else this.returned(call);
  }

  /** Kept out of `callHook`, which V8 inlines only while it is small. */
  private callOtherHook(call: Invocation): unknown {
    const { definition } = this.built;
    const timer = call.timer && { key: call.timer.key, at: call.timer.at };
    if (call.failure?.givenUp === 'now') return call.reject(call.failure.stuck.message, timer);
    return timer
      ? definition.onTimer!(timer, call, this.self)
      : definition[call.hook as PlainHook]!(call, this.self);
  }

  private awaitCall(call: Invocation, result: PromiseLike<unknown>): void {
    const beganAt = this.meter.sliceFrom;
    this.calls.awaited.add(call);
    this.watchTimeouts();
    this.await(
      result,
      (_, now) => {
        if (!this.calls.settled(call)) return;
        if (call.batch) this.meter.awaitedFor(now - beganAt);
        this.returned(call);
      },
      (error) => this.calls.settled(call) && this.threw(call, error),
    );
  }

  private returned(call: Invocation): void {
    const { batch, verdict } = call;
    if (verdict && this.retriesFail(call, verdict)) return;
    try {
      this.delivery.returning(call);
    } catch (error) {
      return this.threw(call, error);
    }
    call.state = 'returned';
    if (!batch || verdict || call.held) return this.settleReturned(call);
    call.takeEffect();
    this.delivery.ack(batch, call.index);
    this.meter.executed++;
    this.flushed = false;
    if (call.key !== NO_KEY || this.order) this.vacate(call);
  }

  /** Treats an `out.fail` as a throw, if the delivery can undo the call. */
  private retriesFail(call: Invocation, { kind, reason }: Verdict): boolean {
    if (kind !== 'fail' || !this.delivery.undo?.retriesFail(call)) return false;
    this.threw(call, new Error(failureMessage(reason)), 'failed');
    return true;
  }

  /** Any call but the usual one, which is an `execute` that leaves its tuple to be acked. */
  private settleReturned(call: Invocation): void {
    const { batch, verdict, hook } = call;
    if (verdict) {
      call.discardOutput();
      call.holdTuple();
    }
    call.takeEffect();
    if (verdict) this.held.judge(call.held!, verdict);
    call.held?.repay();

    if (batch && call.failure?.givenUp !== 'now') this.meter.executed++;
    if (batch || hook === 'flush') this.flushed = !batch;
    if (hook === 'finish') this.finished = true;
    this.vacate(call);
  }

  private threw(call: Invocation, error: unknown, how: 'threw' | 'timedOut' | 'failed' = 'threw'): void {
    this.meter.failures[how]++;
    if (!call.batch?.receiver.closed) return this.retries.threw(call, error, how === 'timedOut');
    call.abandon(error, how === 'timedOut');
    this.vacate(call);
  }

  private drop(call: Invocation): void {
    this.calls.forget(call);
    this.vacate(call);
  }

  /** Frees the place that a call and its retries took up. */
  private vacate({ hook, key, place }: Invocation): void {
    if (place) this.order!.leave(place);
    if (key !== NO_KEY) this.inbox.release(key);
    if (hook === 'execute') return;
    this.alone = false;
    if (this.due === hook) this.due = undefined;
    if (hook === 'tick') this.cancelTick = undefined;
    this.wake();
  }

  /** Returns false, for a caller that cannot go on until the hook has run. */
  private askFor(hook: 'flush' | 'finish'): false {
    this.due = hook;
    this.wake();
    return false;
  }

  /** The next tick is counted from the end of the last, so slow ones cannot pile up. */
  private keepTicking(): void {
    const { tickMs } = this.built;
    if (tickMs === undefined || this.cancelTick || !this.wantsTicks) return;
    this.cancelTick = this.clock.after(tickMs, () => {
      if (this.wantsTicks && !this.due) this.due = 'tick';
      else this.cancelTick = undefined;
      this.wake();
    });
  }

  /** Ticks could keep a drain or a barrier waiting for ever, so then they come only for the sake of held tuples. */
  private get wantsTicks(): boolean {
    if (!flows(this.executor?.order.mode) || this.finished) return false;
    return this.held.size > 0 || !(this.drained || this.delivery.pausesTicks);
  }

  private age(ms: number): void {
    const { calls, held } = this;
    const { timeoutMs } = this.built;
    const tooLong = `for longer than its timeout of ${timeoutMs} ms`;
    for (const call of calls.age(ms, timeoutMs)) {
      this.threw(
        call,
        new Error(`the call ran ${tooLong}: heed out.signal, or raise the timeout`),
        'timedOut',
      );
      this.wake();
    }
    if (!this.executor || this.executor.blocked || held.backedUp || calls.retries.length > 0) return;
    held.age(
      ms,
      timeoutMs,
      `a tuple was held ${tooLong}, and is replayed: ack it sooner, or raise the timeout`,
    );
  }
}
