import { toJson } from '../values/json.js';

export function jsonLines(value: unknown): string[] {
  return toJson(value, 2).split('\n');
}
