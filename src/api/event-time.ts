import { TopologyError } from '../values/errors.js';
import { parseTime } from './parse-time.js';

/** The latest time that a Date can hold. */
export const MAX_TIME = 8.64e15;

export const TIME_UNITS = ['s', 'ms', 'us', 'ns'] as const;
export type TimeUnit = (typeof TIME_UNITS)[number];

/** A number as text, as JSON needs for nanoseconds, and as PostgreSQL and CSV give one. */
const DIGITS = /^\d{9,19}(?:\.\d+)?$/;
const CENTURY = { from: Date.UTC(2000, 0), to: Date.UTC(2100, 0) };

/** The one unit in which a number is a date of this century, if there is one. */
export function likelyUnit(value: unknown): TimeUnit | undefined {
  if (typeof value === 'string' && DIGITS.test(value)) return likelyUnit(numberIn(value));
  if (typeof value !== 'number' && typeof value !== 'bigint') return undefined;
  return TIME_UNITS.find((unit) => {
    const time = eventTimeOf(value, unit);
    return time >= CENTURY.from && time < CENTURY.to;
  });
}

/** As `eventTimeOf`, where no unit can be given. It refuses what `date +%s` prints, which would be a time in 1970. */
export function millisecondsOf(what: string, value: unknown): number {
  const unit = likelyUnit(value) ?? 'ms';
  if (unit === 'ms') return eventTimeOf(value);
  throw new TopologyError(
    `${what} is ${String(value)}, which is not a date of this century in epoch milliseconds: give "${new Date(eventTimeOf(value, unit)).toISOString()}", if that is meant`,
  );
}

/** Epoch milliseconds, or NaN. Text with no offset is in UTC, so that the host's zone changes nothing. */
export function eventTimeOf(value: unknown, unit: TimeUnit = 'ms'): number {
  if (typeof value === 'number') {
    const time = unit === 'ms' ? value : unit === 's' ? value * 1000 : value / (unit === 'us' ? 1e3 : 1e6);
    return Math.abs(time) <= MAX_TIME ? time : NaN;
  }
  if (typeof value === 'bigint') {
    // Nanoseconds have more digits than a number holds.
    return unit === 'ns' ? eventTimeOf(Number(value / 1000n), 'us') : eventTimeOf(Number(value), unit);
  }
  if (value instanceof Date) return value.getTime();
  if (typeof value !== 'string') return NaN;
  return likelyUnit(value) ? eventTimeOf(numberIn(value), unit) : parseTime(value.trim());
}

function numberIn(digits: string): number | bigint {
  return digits.includes('.') ? Number(digits) : BigInt(digits);
}
