import { z } from 'zod';
import { NAME_PATTERN } from '../values/names.js';

/** The version of every record that natstorm stores. */
export const FORMAT = 1;

export const format = z.literal(FORMAT);
export const name = z
  .string()
  .regex(NAME_PATTERN, 'use 1 to 64 letters, digits, "-" or "_", not starting with "__"');
export const count = z.number().int().nonnegative();

/** A parser whose error is one line, naming the first member that is wrong. */
export function parser<T>(schema: z.ZodType<T>): (value: unknown) => T {
  return (value) => {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const { path, message } = result.error.issues[0]!;
    throw new Error(path.length > 0 ? `${path.join('.')}: ${message}` : message);
  };
}
