import { compileFunction } from 'node:vm';
import { copyOf } from './snapshot.js';

/** Makes a tuple of the values that start at `offset`. Each call gives a private copy. */
export type TupleReader = (values: readonly unknown[], offset: number) => Record<string, unknown>;

/** Compiled, because an object literal is several times faster than assigning fields by name in a loop. */
export function tupleReader(fields: readonly string[]): TupleReader {
  const members = fields.map((field, index) => `${JSON.stringify(field)}: copyOf(values[offset + ${index}])`);
  const make = compileFunction(`return (values, offset) => ({ ${members.join(', ')} });`, ['copyOf']);
  return (make as (copy: typeof copyOf) => TupleReader)(copyOf);
}
