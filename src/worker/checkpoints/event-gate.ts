import type { BuiltBolt } from '../../api/blueprint.js';
import { eventTimeOf } from '../../api/event-time.js';
import { quote } from '../../api/names.js';
import { LATE_STREAM } from '../../api/state.js';
import type { Arrival } from '../executor/arrival.js';
import type { Call } from '../executor/call.js';
import type { StateTime } from '../state/store.js';
import type { Component } from '../tuples/component.js';
import { valueOf } from '../tuples/unflatten.js';
import { isBlended, REPLAYED, unblended } from './origins.js';
import type { Sighting } from './watermarks.js';

/** One task's view of event time. It lets through the tuples that are on time, and notes how far each origin has come. */
export class EventGate implements StateTime {
  watermark = -Infinity;
  /** The time of the tuple or timer being handled. */
  current: number | undefined;
  /** By origin, since the last barrier. */
  private readonly highest = new Map<number, number>();
  /** Among the blended tuples since the last barrier, leaving out late ones. */
  private lowest = Infinity;
  private readonly fields: readonly string[];
  private readonly indexes: readonly number[];
  private readonly lateIsRead: boolean;

  constructor(private readonly component: Component<BuiltBolt>) {
    this.fields = component.built.time!.fields;
    this.indexes = component.inputs.map(({ stream }, input) => stream.fields.indexOf(this.fields[input]!));
    this.lateIsRead = component.stream(LATE_STREAM).subscriptions.length > 0;
  }

  now(): number {
    return this.current ?? this.watermark;
  }

  passed(): number {
    return this.watermark;
  }

  /** What it has seen since the last barrier. */
  takeSightings(nameOrigin: (id: number) => string): Sighting[] {
    const sightings = [...this.highest].map(([origin, highest]) => ({
      component: this.component.name,
      origin: nameOrigin(unblended(origin)),
      highest,
      lowest: isBlended(origin) ? Math.min(this.lowest, highest) : undefined,
    }));
    this.highest.clear();
    this.lowest = Infinity;
    return sightings;
  }

  /** False if the tuple has been dealt with here, as late or as having no time. */
  admit(call: Call, arrival: Arrival, index: number): boolean {
    const input = arrival.input(index);
    const value = arrival.values[arrival.offset(index) + this.indexes[input]!];
    const time = eventTimeOf(value);
    if (Number.isNaN(time)) {
      call.reject(
        `the field "${this.fields[input]}" holds ${quote(valueOf(value))}, which is not a time: give epoch milliseconds, a Date or an ISO string`,
      );
      return false;
    }
    const origin = arrival.owner(index);
    if (origin !== REPLAYED && time > (this.highest.get(origin) ?? -Infinity)) this.highest.set(origin, time);
    this.current = time;
    if (time >= this.watermark) {
      if (isBlended(origin)) this.lowest = Math.min(this.lowest, time);
      return true;
    }
    if (this.lateIsRead) call.emitTo(LATE_STREAM, { tuple: arrival.read(index) });
    else
      call.reject(
        `it came ${Math.ceil(this.watermark - time)} ms behind the watermark: raise time.lag, or read the "late" stream`,
      );
    return false;
  }
}
