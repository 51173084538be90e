import type { Log } from './log.js';
import { checkName } from '../values/names.js';

export interface ResourceHooks<T> {
  open(context: { readonly log: Log }): T | PromiseLike<T>;
  close?(value: T): unknown;
}

export interface Resource<T> extends ResourceHooks<T> {
  readonly kind: 'resource';
  readonly name: string;
}

/** Something all of a worker's tasks share, such as a pool: opened on first use, closed after the last task. */
export function resource<T>(name: string, hooks: ResourceHooks<T>): Resource<T> {
  return Object.freeze({ ...hooks, kind: 'resource', name: checkName('resource', name) });
}
