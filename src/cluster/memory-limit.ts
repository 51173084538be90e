import { showSize } from '../values/size.js';

/** Said by a worker that finds itself too large, and by its supervisor when V8 found so first. */
export function overMemoryLimit(limitBytes: number, cause: string): string {
  return `the worker ran out of memory, as ${cause}; its limit is ${showSize(limitBytes)}: look for a leak, or raise the component's needs.memory or the supervisor's --worker-memory`;
}
