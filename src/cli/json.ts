import { toJson } from '../api/json.js';

export { toJson };

export function jsonLines(value: unknown): string[] {
  return toJson(value, 2).split('\n');
}
