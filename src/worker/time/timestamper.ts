import type { BuiltTime } from '../../api/build-time.js';
import { fatal } from '../../api/errors.js';
import { eventTimeOf, likelyUnit } from '../../api/event-time.js';
import type { WorkerContext } from '../model/context.js';

/** Reads the times of one component's tuples. */
export class Timestamper {
  /** A recent reading of the clock, plus `maxAhead`. Few tuples pass it, so the clock is seldom read. */
  private limit = -Infinity;

  constructor(
    private readonly component: string,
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
    return time > this.limit;
  }

  private checkUnit(value: unknown, field: string): void {
    const unit = likelyUnit(value) ?? this.time.unit;
    if (unit === this.time.unit) return void (this.checksUnit = false);
    const date = new Date(eventTimeOf(value, unit)).toISOString();
    throw fatal(
      `the time field "${field}" of "${this.component}" holds ${String(value)}, which is a date of this century (${date}) only in another unit: set time.unit to '${unit}'`,
    );
  }
}
