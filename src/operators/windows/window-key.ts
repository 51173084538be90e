import { TopologyError } from '../../api/errors.js';
import { quote } from '../../api/names.js';

/** One field, or several. */
export type KeyFields<Tuple> = (keyof Tuple & string) | readonly (keyof Tuple & string)[];

/** A window's `key`: the value of its one field, or a list of the values of several. */
export type KeyOf<Tuple, Fields> = Fields extends keyof Tuple
  ? Tuple[Fields]
  : Fields extends readonly unknown[]
    ? { -readonly [Index in keyof Fields]: Tuple[Fields[Index] & keyof Tuple] }
    : undefined;

export interface WindowKey {
  /** Equal just when the values are. */
  readonly id: string;
  readonly value: unknown;
}

/** Gives a tuple's key, or the reason why it has none. */
export type KeyReader = (tuple: unknown) => WindowKey | string;

const WHOLE_TASK: WindowKey = { id: '', value: undefined };

export function keyFieldsOf(key: unknown): string[] {
  const fields: unknown[] = [key].flat();
  if (fields.length > 0 && fields.every((field) => typeof field === 'string')) return fields;
  const given =
    typeof key === 'function' ? 'a function' : Array.isArray(key) ? `[${key.join()}]` : quote(key);
  throw new TopologyError(`the window's key is ${given}: name a field, or give a list of fields`);
}

export function keyReader(key: unknown): KeyReader {
  if (key === undefined) return () => WHOLE_TASK;
  const fields = keyFieldsOf(key);
  return (input) => {
    const tuple = input as Record<string, unknown>;
    let id = '';
    for (const field of fields) {
      const value = tuple[field];
      if (typeof value === 'string') id += `${value.length}:${value}`;
      else if (value instanceof Date) id += `date ${value.getTime()};`;
      else if (typeof value !== 'object' || value === null) id += `${typeof value} ${quote(value)};`;
      else return `the key field "${field}" holds an object: use a string, number, bigint, boolean or Date`;
    }
    return { id, value: typeof key === 'string' ? tuple[key] : fields.map((field) => tuple[field]) };
  };
}
