import type { BuiltBolt } from '../../api/blueprint.js';
import type { Timer } from '../../api/state.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import { flows, type Order } from '../coordination/messages.js';
import type { Levels } from '../metrics/task-meter.js';
import type { Component } from '../tuples/component.js';
import { Emission } from '../tuples/emission.js';
import { Agenda, type PlainHook } from './agenda.js';
import type { Arrival } from './arrival.js';
import { Call, NO_KEY } from './call.js';
import { CallsUnderWay } from './calls-under-way.js';
import { Effects } from './effects.js';
import type { Executor } from './executor.js';
import { Holdings } from './holdings.js';
import { Inbox } from './inbox.js';
import { letterOf, type Letter } from './letter.js';
import { Retries } from './retries.js';
import type { Surroundings } from './surroundings.js';
import { isPromise, TaskRunner, type TaskContext } from './task-runner.js';
import { Timeouts } from './timeouts.js';

/** Runs one task of a bolt: chooses its next call, makes it, and sees it to its end. */
export class BoltTask extends TaskRunner {
  protected readonly built: BuiltBolt;
  protected readonly retries: Retries;
  private readonly inbox: Inbox;
  private readonly holdings: Holdings;
  private readonly calls: CallsUnderWay;
  private readonly timeouts: Timeouts;
  private readonly effects: Effects;
  private readonly agenda: Agenda;
  private alone = false;
  private flushed = false;
  protected finished = false;
  /** Whether a wave has passed since the topology last ran. From then on, only held tuples keep ticks coming. */
  protected drained = false;

  constructor(
    component: Component<BuiltBolt>,
    context: TaskContext,
    surroundings: Surroundings,
    EffectsKind = Effects,
  ) {
    super(component, context, surroundings);
    this.built = component.built;
    const { concurrency, tickMs, timeoutMs } = this.built;
    const wake = (): void => this.wake();
    this.inbox = new Inbox(component.inputs, concurrency > 1);
    const bury = async (input: number, tuple: Letter['tuple'], reason: string): Promise<void> => {
      const { caller } = component.inputs[input]!;
      if (caller && (await caller.tell(tuple[caller.field], reason, this.task).catch(context.report))) return;
      return this.bury(letterOf(surroundings.stampLetter(), component, context.index, input, tuple, reason));
    };
    this.holdings = new Holdings(this.tracked, this.meter.failures, bury, wake);
    this.calls = new CallsUnderWay(this.clock);
    this.retries = new Retries(component, this.tracked, this.calls, this.holdings, {
      threw: (error, details, before) => this.threw(error, details, before),
      delayMs: (stuck) => this.retryDelayMs(stuck),
      callAgain: (call) => this.callAgain(call),
      vacate: (call) => this.vacate(call),
    });
    this.timeouts = new Timeouts(this.clock, timeoutMs, this.calls, this.holdings, {
      waitsForRoom: () => this.isWaitingForRoom,
      isBlocked: () => !this.executor || this.executor.blocked,
      callTimedOut: (call, error) => {
        this.callThrew(call, error, true);
        this.wake();
      },
      holdsTimedOut: (message) => surroundings.report({ message, component: component.name, task: this.id }),
    });
    this.effects = new EffectsKind({
      id: this.id,
      component,
      meter: this.meter,
      tracked: this.tracked,
      roots: this.roots,
      holdings: this.holdings,
      timeouts: this.timeouts,
      executor: () => this.executor,
      timerEmitted: (timer, emission) => this.timerEmitted(timer, emission),
      wake,
      whenRoom: () => this.whenRoom(),
    });
    this.agenda = new Agenda(this.clock, tickMs, () => this.wantsTicks(), wake);
  }

  async open(): Promise<void> {
    this.self = await this.built.definition.prepare?.(this.task);
  }

  override abort(): void {
    super.abort();
    this.agenda.stop();
    this.timeouts.stop();
    this.calls.abort(this.closing.signal.reason);
  }

  async close(): Promise<void> {
    if (this.calls.anyRunning) await this.calls.windDown();
    await this.built.definition.cleanup?.(this.self);
  }

  override detach(): void {
    super.detach();
    this.inbox.clear();
    this.holdings.dropAll();
    this.retries.dropTuples();
  }

  enqueue(arrival: Arrival, first: number): void {
    this.inbox.add(arrival, first);
    this.wake();
  }

  run(executor: Executor): boolean {
    if (executor.order.mode === 'run') this.drained = false;
    if (!this.catchUp(executor)) return true;
    const { agenda, inbox } = this;
    agenda.keepTicking();
    while (!this.alone && !this.backedUp && !executor.wiring.closed) {
      const underWay = this.calls.size;
      const timer = underWay === 0 && !agenda.due ? this.dueTimer(executor.order) : undefined;
      if (agenda.due || timer) {
        if (underWay > 0) return false;
        if (executor.turn.over || executor.blocked) return true;
        const call = new Call(this.effects, agenda.due ?? 'onTimer', executor.wiring, undefined, 0, NO_KEY);
        call.timer = timer;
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

  settle(order: Order): boolean {
    if (order.mode !== 'drain' && order.mode !== 'end') return true;
    if (!this.settleHolds()) return false;
    if (!this.finished && this.component.rank <= (order.finishThrough ?? -1)) {
      if (!this.firedLastTimers(order)) return false;
      if (this.built.definition.finish) return this.agenda.ask('finish');
      this.finished = true;
    }
    this.drained = true;
    return this.roots.replays.size === 0;
  }

  stuck(): Stuck[] {
    return this.calls.stuck();
  }

  skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    const skipped = this.retries.skip(chosen);
    this.wake();
    return skipped;
  }

  protected get busy(): boolean {
    return this.agenda.due !== undefined || this.calls.size > 0;
  }

  protected override get occupancy(): number {
    const underWay = this.calls.size;
    if (underWay === 0 || this.isWaitingForRoom) return 0;
    return this.alone ? 1 : underWay / this.built.concurrency;
  }

  protected override levels(): Levels {
    return { ...super.levels(), queued: this.inbox.count() };
  }

  /** Whether it must take no more input for now. */
  protected get backedUp(): boolean {
    return this.holdings.backedUp || this.roots.full;
  }

  /** Whether ticks should come only for the sake of held tuples. */
  protected get pausesTicks(): boolean {
    return this.drained;
  }

  /** Whether it has no call under way and holds nothing. If it may hold something, it is flushed. */
  protected settleHolds(): boolean {
    if (this.busy) return false;
    if (this.built.definition.flush && !this.flushed) return this.agenda.ask('flush');
    return this.holdings.size + this.holdings.unburied === 0;
  }

  protected dueTimer(_order: Order): Timer | undefined {
    return undefined;
  }

  protected timerEmitted(_timer: Timer, _emission: Emission): void {}

  protected firedLastTimers(_order: Order): boolean {
    return true;
  }

  protected bury(letter: Letter): Promise<void> {
    return this.surroundings.bury(letter);
  }

  /** Whether the call that threw may be made again in place. */
  protected undo(_call: Call, _error: unknown, _stillRunning: boolean): boolean {
    return true;
  }

  protected invoke(call: Call): unknown {
    const { arrival, index, hook, timer } = call;
    const { inputs, definition } = this.built;
    if (arrival) return inputs[arrival.input(index)]!.execute!(arrival.read(index), call, this.self);
    if (timer) return definition.onTimer!({ key: timer.key, at: timer.at }, call, this.self);
    return definition[hook as PlainHook]!(call, this.self);
  }

  /** Goes on to further tuples for as long as each is done with at once, since then nothing else has come up. */
  private executeTaken(executor: Executor): void {
    const { inbox } = this;
    const { wiring, turn, rateLimit } = executor;
    const { definition } = this.built;
    const goesOn = definition.onTimer === undefined && definition.commit === undefined;
    let call: Call;
    do {
      rateLimit?.spend();
      if (this.component.taps.in) inbox.showTaken(this.id, this.component.taps);
      call = new Call(this.effects, 'execute', wiring, inbox.arrival, inbox.index, inbox.key);
      this.call(call);
      turn.spend();
    } while (goesOn && call.state === 'returned' && !call.held && executor.hasRoom && inbox.take());
  }

  private call(call: Call): void {
    let result: unknown;
    try {
      result = this.invoke(call);
    } catch (error) {
      return this.callThrew(call, error);
    }
    if (isPromise(result)) this.awaitCall(call, result);
    else this.returned(call);
  }

  private awaitCall(call: Call, result: PromiseLike<unknown>): void {
    const beganAt = this.meter.stintFrom;
    this.calls.await(call);
    this.timeouts.watch();
    this.await(
      result,
      (_, now) => {
        if (!this.calls.settled(call)) return;
        if (call.arrival) this.meter.awaitedFor(now - beganAt);
        this.returned(call);
      },
      (error) => this.calls.settled(call) && this.callThrew(call, error),
    );
  }

  private returned(call: Call): void {
    const { arrival, verdict } = call;
    call.state = 'returned';
    if (!arrival || verdict || call.held) return this.settleReturned(call);
    call.commit();
    call.wiring.ack(arrival, call.index);
    this.meter.executed++;
    this.flushed = false;
    if (call.key !== NO_KEY) this.inbox.release(call.key);
  }

  /** Any call but the usual one: an `execute` that leaves its tuple to be acked. */
  private settleReturned(call: Call): void {
    const { arrival, verdict } = call;
    if (verdict) {
      // A tuple that is failed or rejected has no output.
      call.effects = call.effects?.filter((effect) => !(effect instanceof Emission));
      call.held ??= this.effects.hold(call);
    }
    call.commit();
    if (verdict) this.holdings.judge(call.held!, verdict);
    call.held?.repay();

    if (arrival) this.meter.executed++;
    if (arrival || call.hook === 'flush') this.flushed = !arrival;
    if (call.hook === 'finish') this.finished = true;
    this.vacate(call);
  }

  private callThrew(call: Call, error: unknown, stillRunning = false): void {
    this.meter.failures[stillRunning ? 'timedOut' : 'threw']++;
    const undone = this.undo(call, error, stillRunning);
    call.abandon(error, stillRunning);
    if (undone) this.retries.follow(call, error);
  }

  private callAgain(call: Call): void {
    this.beginStint(this.clock.monotonic());
    this.call(call);
    this.endStint(this.clock.monotonic());
    this.wake();
  }

  /** Frees the place that a call and its retries took up. */
  protected vacate({ hook, key }: Call): void {
    if (key !== NO_KEY) this.inbox.release(key);
    if (hook === 'execute') return;
    this.alone = false;
    this.agenda.ended(hook);
    this.wake();
  }

  private wantsTicks(): boolean {
    if (!this.executor || !flows(this.executor.order.mode) || this.finished) return false;
    return !this.pausesTicks || this.holdings.size > 0;
  }
}
