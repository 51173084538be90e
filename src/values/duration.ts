import { TopologyError } from './errors.js';
import { MAX_DURATION_MS } from './limits.js';
import { quote } from './names.js';

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
type Unit = keyof typeof UNIT_MS;

/** Milliseconds, or a number with a unit: `'250ms'`, `'1.5s'`, `'10m'`. */
export type Duration = number | `${number}${Unit}`;
/** Tuples in a unit of time: `'100/s'`, `'30/m'`. */
export type Rate = `${number}/${Unit}`;

/** `what` names the setting, for the error. */
export function parseDuration(duration: Duration | string, what: string, limitMs = MAX_DURATION_MS): number {
  const [, amount, unit] = /^([\d.]+)(ms|s|m|h|d)$/.exec(String(duration)) ?? [];
  const ms = typeof duration === 'number' ? duration : Number(amount) * UNIT_MS[unit as Unit];
  if (ms > 0 && ms <= limitMs) return ms;
  throw new TopologyError(
    `${what} is ${quote(duration)}: give a duration above 0 and up to ${limitMs / UNIT_MS.d} days, such as "500ms", "10s" or "5m"`,
  );
}

export function parseDurationOrZero(duration: Duration | string, what: string, limitMs?: number): number {
  return /^0(\.0+)?(ms|s|m|h|d)?$/.test(String(duration)) ? 0 : parseDuration(duration, what, limitMs);
}

/** In tuples per second. */
export function parseRate(rate: Rate, what: string): number {
  const [, amount, unit] = /^([\d.]+)\/(ms|s|m|h|d)$/.exec(rate) ?? [];
  const perSecond = (Number(amount) * 1000) / UNIT_MS[unit as Unit];
  if (perSecond > 0) return perSecond;
  throw new TopologyError(`${what} is ${quote(rate)}: give a rate above 0, such as "100/s" or "30/m"`);
}
