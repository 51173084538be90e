import { toJson } from '../../toolkit.js';
import { PreciseDate } from '../../api/index.js';
import { timeText } from './time.js';
import type { ValueType } from './value-type.js';

/** A value in the text form that PostgreSQL reads for this type. */
export function textOf(value: unknown, type: ValueType): string | null {
  if (value === null || value === undefined) return null;
  const { kind, isArray } = type;
  if (kind === 'json' && !isArray) return toJson(value);
  if (typeof value === 'string') return value;
  if (kind === 'time' && (typeof value === 'number' || typeof value === 'bigint'))
    return timeText(Number(value));
  // eslint-disable-next-line @typescript-eslint/no-base-to-string -- a number, a bigint or a boolean
  if (typeof value !== 'object') return String(value);
  if (value instanceof PreciseDate) return timeText(value.getTime(), value.microseconds);
  if (value instanceof Date) return timeText(value.getTime());
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`;
  if (Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value)) {
    const itemType = { kind, isArray: false };
    const items = Array.from(value as Iterable<unknown>, (item) => {
      const text = textOf(item, itemType);
      const isDimension = Array.isArray(item) && kind !== 'json';
      return isDimension ? text : elementOf(text);
    });
    return `{${items.join()}}`;
  }
  const { x, y, radius } = value as Record<'x' | 'y' | 'radius', number>;
  if (kind === 'point') return `(${x},${y})`;
  if (kind === 'circle') return `<(${x},${y}),${radius}>`;
  return toJson(value);
}

/** One member of an array's text form. */
export function elementOf(text: string | null): string {
  return text === null ? 'NULL' : `"${text.replace(/["\\]/g, '\\$&')}"`;
}
