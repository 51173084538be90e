import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { MB } from '../values/size.js';

/** What a worker takes before any of the user's data, with room to spare. */
export const WORKER_OVERHEAD_BYTES = 256 * MB;
const LEAST_DEFAULT_BYTES = 512 * MB;
/** The rest is for the daemons and the system. */
const WORKERS_SHARE = 0.9;
const LOG_TAIL_BYTES = 64 * 1024;

/** A worker's limit, chosen so that a full host stays within its memory, unless its slots are too many for that. */
export function defaultWorkerMemory(hostBytes: number, slots: number): number {
  return Math.max(LEAST_DEFAULT_BYTES, Math.floor((hostBytes * WORKERS_SHARE) / slots / MB) * MB);
}

/** Left to its own limit, V8 would let garbage carry the process over ours. */
export function heapLimitFlag(limitBytes: number): string {
  const heapBytes = Math.max(limitBytes - WORKER_OVERHEAD_BYTES, limitBytes / 2);
  return `--max-old-space-size=${Math.floor(heapBytes / MB)}`;
}

/** V8 aborts when its heap is full, and says so only on standard error. */
export function ranOutOfHeap(logFile: string, pid: number): boolean {
  const file = openSync(logFile, 'r');
  try {
    const tail = Buffer.alloc(LOG_TAIL_BYTES);
    readSync(file, tail, { position: Math.max(0, fstatSync(file).size - tail.length) });
    const lastCollection = tail.lastIndexOf(`[${pid}:`);
    return lastCollection >= 0 && tail.includes('JavaScript heap out of memory', lastCollection);
  } finally {
    closeSync(file);
  }
}
