import { inspect } from 'node:util';

const MAX_LENGTH = 100_000;

/** What a dead letter keeps of a value that is too large for it, or is not plain data. */
export function excerptOf(value: unknown): string {
  return inspect(value, { depth: 10, breakLength: Infinity }).slice(0, MAX_LENGTH);
}
