import { FixedOffsetZone, IANAZone, type Zone } from 'luxon';
import { quote, TopologyError } from '../../toolkit.js';

export const DAY_MS = 86_400_000;
/** Zones are looked up only between these times, since a Date cannot hold a day past the last. */
const EARLIEST = Date.UTC(1000, 0);
const LATEST = Date.UTC(9000, 0);

/** A zone's wall clock. A reading of it is given as the epoch milliseconds at which a clock in UTC reads the same. */
export class TimeZone {
  private readonly zone: Zone;

  constructor(name: unknown) {
    const text = String(name);
    const fixed = FixedOffsetZone.parseSpecifier(text.replace(/^(?=[+-]\d\d:\d\d$)/, 'UTC')) as Zone | null;
    this.zone = fixed ?? IANAZone.create(text);
    if (typeof name === 'string' && this.zone.isValid) return;
    throw new TopologyError(
      `window.timeZone is ${quote(name)}: give an IANA name such as "Europe/Berlin", or an offset such as "+05:30"`,
    );
  }

  /** How far the wall clock is ahead of UTC, in milliseconds. */
  offsetAt(time: number): number {
    return Math.round(this.zone.offset(Math.min(LATEST, Math.max(EARLIEST, time))) * 60_000);
  }

  /** The first moment at which the wall clock shows this reading, or jumps past it. */
  timeOf(reading: number): number {
    const before = this.offsetAt(reading - DAY_MS);
    if (this.offsetAt(reading - before) === before) return reading - before;
    const after = this.offsetAt(reading + DAY_MS);
    if (this.offsetAt(reading - after) === after) return reading - after;
    let [low, high] = [reading - after, reading - before];
    while (high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.offsetAt(middle) === before) low = middle;
      else high = middle;
    }
    return high;
  }
}
