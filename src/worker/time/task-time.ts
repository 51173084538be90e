import type { BuiltBolt } from '../../graph/blueprint.js';
import { MAX_TIME } from '../../api/event-time.js';
import { quote } from '../../values/names.js';
import type { StateKey, Timer } from '../../api/state.js';
import type { TimeReading } from '../../cluster/messages/watch.js';
import type { Cancel } from '../../platform/clock.js';
import type { Emission } from '../codec/stream-codec.js';
import { valueOf } from '../codec/flat.js';
import type { InboundBatch } from '../links/inbox.js';
import type { TaskMeter } from '../metrics/task-meter.js';
import type { Component } from '../model/component.js';
import type { WorkerContext } from '../model/context.js';
import type { TaskState } from '../state/task-state.js';
import { BatchedTuples, mayBatch } from './batched-tuples.js';
import type { EventClock } from './event-clock.js';
import { isOfKnownSplit, Lineages, NO_LINEAGE, type Lineage } from './lineages.js';
import type { Route } from './routes.js';
import { STRAGGLERS_MS } from './source-route.js';
import { TaskTimers, type TaskClock } from './task-timers.js';
import { Timestamper } from './timestamper.js';
import type { WatermarkValve } from './watermarks.js';

/** A timer by the clock that is further off than this is looked at again then, in case the clock has been set. */
const LONGEST_SLEEP_MS = 60_000;

export interface TimedTask {
  readonly id: number;
  readonly component: Component<BuiltBolt>;
  readonly meter: TaskMeter;
  readonly self: unknown;
  readonly busy: boolean;
  readonly drained: boolean;
  wake(): void;
}

interface TupleRef {
  readonly batch: InboundBatch;
  readonly index: number;
}

/** One bolt task's part in time: when its timers are due, what time its tuples have, and how far it holds time back. */
export class TaskTime {
  readonly timers: TaskTimers;
  /** Whether a timer has been set that may be due already. */
  timerMayBeDue = false;
  /** Set if it lies between a source and a timed bolt. */
  private readonly lineages: Lineages | undefined;
  /** Whether, besides, its hooks may pass earlier tuples on. */
  readonly batches: boolean;
  private readonly batched: BatchedTuples;
  private readonly wasRestored: boolean;
  private readonly changedTimers = new Set<StateKey>();
  /** Only in a timed bolt. `timeFields` says, for each input, where the time is among a tuple's values. */
  private readonly timestamper: Timestamper | undefined;
  private readonly timeFields: readonly { readonly field: string; readonly at: number }[];
  private readonly lagMs: number;
  private valve: WatermarkValve | undefined;
  private eventClock: EventClock | undefined;
  private lastHold = -Infinity;
  private alarm: { readonly at: number; readonly cancel: Cancel } | undefined;
  /** At the end of input, the timers up to this time fire. One that keeps setting itself later ends there. */
  private horizon: number | undefined;

  constructor(
    readonly task: TimedTask,
    readonly clock: TaskClock,
    state: TaskState,
    routes: readonly Route[],
    start: { readonly isNewRun: boolean; readonly reachMs: number },
    private readonly context: WorkerContext,
  ) {
    const { component } = task;
    const { time, definition } = component.built;
    const through = routes.filter(({ via }) => via.has(component));
    const hook = (['flush', 'tick'] as const).find((name) => definition[name] !== undefined);
    this.lineages = through.length > 0 ? new Lineages(through) : undefined;
    this.batched = new BatchedTuples(hook);
    this.wasRestored = [...state.stores.values()].some(({ live }) => live > 0);
    this.batches = through.length > 0 && mayBatch(component);
    this.timestamper = time && new Timestamper(task, time, context, start.isNewRun);
    this.timeFields =
      time?.fields.map((field, input) => ({
        field,
        at: component.inputs[input]!.stream.fields.indexOf(field),
      })) ?? [];
    // On live input, the wait for stragglers is worth as much lag, and stating a lag takes that wait away.
    const lags = routes.map(({ bolt, lagMs = STRAGGLERS_MS }) => (bolt === component ? lagMs : 0));
    this.lagMs = Math.max(0, ...lags);
    const declaresHold = definition.holdTime !== undefined || time?.holdMs !== undefined;
    const keepsHolds = !declaresHold && routes.some(({ source }) => source === component);
    this.timers = new TaskTimers(state, clock, keepsHolds, start.reachMs, (key, at) => {
      if (this.batches) this.changedTimers.add(key);
      if (at === Infinity || (clock.eventTime && at > clock.watermark)) return;
      this.timerMayBeDue = true;
      task.wake();
    });
  }

  close(): void {
    this.alarm?.cancel();
  }

  attach(valve: WatermarkValve | undefined, eventClock: EventClock | undefined): void {
    this.valve = valve;
    this.eventClock = eventClock;
    if (!this.batches) return;
    // Its state may hold tuples from before the restore.
    for (const [key, at] of this.timers.pending)
      if ((at as number) <= MAX_TIME) this.batched.timerSet(key, valve!.epoch);
    this.batched.keep(valve!.epoch);
    if (this.wasRestored) this.batched.keepUnknown();
  }

  /** Call when the executor's watermark has moved. */
  advance(): void {
    if (this.task.busy || this.dueTimer()) this.task.wake();
  }

  /** Call only between calls. */
  dueTimer(): Timer | undefined {
    const { clock } = this;
    if (this.eventClock) clock.watermark = this.eventClock.watermark;
    clock.current = undefined;
    this.timerMayBeDue = false;
    const timer = this.timers.pending.earliest();
    if (!timer || timer.at <= (this.horizon ?? clock.passed())) return timer;
    if (!clock.eventTime) this.setAlarm(timer.at);
    return undefined;
  }

  /** Makes all its timers due. */
  endInput(): void {
    const { clock } = this;
    clock.ended = true;
    if (clock.eventTime) clock.endedAt = this.valve!.endedAt;
    this.horizon = Math.max(this.timers.latest(), clock.endedAt ?? -Infinity);
    this.task.wake();
  }

  /** In a timed bolt: makes the tuple's time the current one. If it has none, returns why. */
  enter(batch: InboundBatch, index: number): string | undefined {
    const input = batch.input(index);
    const { field, at } = this.timeFields[input]!;
    const value = batch.values[batch.offset(index) + at];
    const time = this.timestamper!.read(value, field);
    if (Number.isNaN(time)) return notATime(field, value, this.task.component.built.time!.unit);
    this.clock.current = time;
    const source = batch.source(index);
    if (source <= 0) return undefined;
    if (!this.timestamper!.isAhead(time)) this.eventClock!.saw(source, batch.serial(index), time);
    else if (this.eventClock!.timestamps(source)) this.task.meter.lateness.ahead++;
    return undefined;
  }

  /** Counts the current tuple as late, and returns the reason for its dead letter. */
  countLate(batch: InboundBatch, index: number): string {
    const { lateness } = this.task.meter;
    const behindMs = Math.ceil(Math.max(0, this.clock.watermark - this.clock.current!));
    const disorderMs = this.eventClock!.disorderOf(
      batch.source(index),
      batch.serial(index),
      this.clock.current!,
    );
    const neededMs = Math.max(this.lagMs + behindMs, Math.ceil(disorderMs));
    lateness.late++;
    lateness.neededLagMs = Math.max(lateness.neededLagMs, neededMs);
    return `it came ${behindMs} ms behind the watermark: raise time.lag to ${neededMs} ms, or read the "late" stream`;
  }

  /** In a bolt that `batches`: call as each of its calls begins. */
  calling({ batch, index }: { batch: InboundBatch | undefined; index: number }): void {
    this.lineages!.mayBeUnknown = this.batched.hasUnknown;
    if (batch) this.lineages!.note(batch, index);
  }

  /** In a bolt that `batches`: call as each of its calls returns. */
  returned(
    call: { hook: string; batch: InboundBatch | undefined; index: number; timer: Timer | undefined },
    held: boolean,
  ): void {
    const { batched } = this;
    if (call.timer) batched.timerGone(call.timer.key);
    for (const key of this.changedTimers) {
      if ((this.timers.get(key) ?? Infinity) > MAX_TIME) batched.timerGone(key);
      else batched.timerSet(key, call.batch?.epoch);
    }
    this.changedTimers.clear();
    if (!call.batch) return batched.hookReturned(call.hook);
    if (!held) batched.keep(call.batch.epoch);
    if (!isOfKnownSplit(call.batch, call.index)) batched.keepUnknown();
  }

  /** For output that has these anchors, or that has none and may come of any earlier tuple. */
  lineageOf(emission: Emission, anchors: readonly TupleRef[]): Lineage {
    const lineages = anchors.map(({ batch, index }) => ({
      source: batch.source(index),
      serial: batch.serial(index),
    }));
    const [first] = lineages;
    if (!this.lineages) return NO_LINEAGE;
    if (first && lineages.every(({ source, serial }) => source === first.source && serial === first.serial))
      return first;
    for (const { batch, index } of anchors) this.lineages.note(batch, index);
    return this.lineages.of(emission);
  }

  /** In a timed bolt: the earliest time that it may yet emit. */
  holdTime(): number {
    const { task, timers } = this;
    if (task.busy) return this.lastHold;
    const { definition, time } = task.component.built;
    this.dueTimer();
    const hold = definition.holdTime
      ? definition.holdTime(timers.firedThrough(), task.self)
      : timers.holdTime(time!.holdMs);
    return (this.lastHold = Number.isNaN(hold) ? -Infinity : hold);
  }

  /** Undefined if it has none, or is in a call. */
  nextTimer(): number | undefined {
    const at = this.task.busy ? undefined : this.timers.pending.earliest()?.at;
    // One that is past all times only waits for the end of input.
    return at !== undefined && at <= MAX_TIME ? at : undefined;
  }

  reading(): TimeReading | undefined {
    const { valve, eventClock } = this;
    if (!valve) return undefined;
    const now = this.context.platform.clock.monotonic();
    const holdingMs = now - (valve.waitingSince ?? now);
    if (!eventClock) return { ahead: 0, holdingMs };
    const { waitsFor, movedAt } = eventClock;
    return {
      ...this.task.meter.lateness,
      holdingMs,
      waitsFor,
      stillMs: now - movedAt,
      nextTimer: this.nextTimer(),
      lagMs: this.lagMs,
    };
  }

  private setAlarm(at: number): void {
    const { clock } = this.context.platform;
    if (this.alarm && this.alarm.at <= at) return;
    this.alarm?.cancel();
    const cancel = clock.after(Math.min(LONGEST_SLEEP_MS, at - clock.now()), () => {
      this.alarm = undefined;
      this.task.wake();
    });
    this.alarm = { at, cancel };
  }
}

function notATime(field: string, value: unknown, unit: string): string {
  return `the field "${field}" holds ${quote(valueOf(value))}, which is not a time: give an epoch time in ${unit}, a Date or an ISO string`;
}
