import { PreciseDate } from '../../api/index.js';

/** A deep copy of plain data. `structuredClone` alone is far slower, and would make a Uint8Array of a Buffer. */
export function copy<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Object.getPrototypeOf(value) === Object.prototype) {
    const members = { ...value };
    for (const name in members) members[name] = copy(members[name]);
    return members;
  }
  if (Array.isArray(value)) return value.map(copy) as T;
  if (value instanceof Map) return new Map(copy([...value])) as T;
  if (value instanceof Set) return new Set(copy([...value])) as T;
  if (value instanceof PreciseDate) return new PreciseDate(value.getTime(), value.microseconds) as T;
  return Buffer.isBuffer(value) ? (Buffer.from(value) as T) : structuredClone(value);
}
