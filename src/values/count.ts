import { TopologyError } from './errors.js';
import { quote } from './names.js';

/** `what` names the setting, for the error. */
export function checkCount(what: string, count: unknown, limit: number): number {
  if (typeof count === 'number' && Number.isInteger(count) && count >= 1 && count <= limit) return count;
  throw new TopologyError(`${what} is ${quote(count)}: give a whole number from 1 to ${limit}`);
}
