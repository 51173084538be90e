import type { BuiltTime } from '../../graph/build-time.js';
import { fatal } from '../../values/errors.js';
import { eventTimeOf, likelyUnit } from '../../api/event-time.js';
import type { Component } from '../model/component.js';
import type { WorkerContext } from '../model/context.js';

/** Reads the times of one component's tuples. */
export class Timestamper {
  /** A recent reading of the clock, plus `maxAhead`. Few tuples pass it, so the clock is seldom read. */
  private limit = -Infinity;
  private hasWarned = false;

  constructor(
    private readonly task: { readonly id: number; readonly component: Component },
    private readonly time: BuiltTime,
    private readonly context: WorkerContext,
    /** Only a new run's first time is checked, so that one odd tuple cannot stop a run that is under way. */
    public checksUnit: boolean,
  ) {}

  /** NaN if the value is no time. */
  read(value: unknown, field: string): number {
    if (this.checksUnit) this.checkUnit(value, field);
    return eventTimeOf(value, this.time.unit);
  }

  /** Whether a time is too far ahead of the clock to be believed. */
  isAhead(time: number): boolean {
    if (time <= this.limit) return false;
    const { capsTime, platform } = this.context;
    this.limit = capsTime ? platform.clock.now() + this.time.maxAheadMs : Infinity;
    if (time > this.limit && !this.hasWarned) this.warn(time);
    return time > this.limit;
  }

  /** Logged as well as counted, since the count ends with the run, and does not say which time it was. */
  private warn(time: number): void {
    const { id, component } = this.task;
    const log = this.context.platform.log.child({ component: component.name, task: id });
    this.hasWarned = true;
    log.warn(
      `a tuple is dated ${new Date(time).toJSON()}, which is over time.maxAhead ahead of the clock: it keeps its own window, and moves no time`,
    );
  }

  private checkUnit(value: unknown, field: string): void {
    const unit = likelyUnit(value) ?? this.time.unit;
    // What is no time at all says nothing of the unit.
    if (unit === this.time.unit) return void (this.checksUnit = Number.isNaN(eventTimeOf(value, unit)));
    const date = new Date(eventTimeOf(value, unit)).toISOString();
    const { name, built } = this.task.component;
    const [found, remedy] = built.spec.steps
      ? ['eventTime gave', `give it { unit: '${unit}' }`]
      : [`the time field "${field}" of "${name}" holds`, `set time.unit to '${unit}'`];
    throw fatal(
      `${found} ${String(value)}, which is a date of this century (${date}) only in another unit: ${remedy}`,
    );
  }
}
