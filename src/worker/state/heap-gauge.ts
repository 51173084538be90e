import { constants, PerformanceObserver, type NodeGCPerformanceDetail } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { MB } from '../../values/size.js';

/** The young generation, and what a worker's own code keeps on the heap. */
const OTHER_HEAP_BYTES = 100 * MB;

/** What the latest full collection left alive. */
export interface HeapGauge {
  readonly collections: number;
  /** As a part of `heapRoom`. */
  readonly fullness: number;
}

let gauge: { collections: number; fullness: number } | undefined;

export function heapRoom(): number {
  return Math.max(48 * MB, getHeapStatistics().heap_size_limit - OTHER_HEAP_BYTES);
}

/** This thread's. Between collections the heap holds garbage too, so its size then says little. */
export function heapGauge(): HeapGauge {
  if (gauge) return gauge;
  const reading = (gauge = { collections: 0, fullness: 0 });
  new PerformanceObserver((list) => {
    const kinds = list
      .getEntries()
      .map((entry) => (entry as { detail?: NodeGCPerformanceDetail }).detail?.kind);
    if (!kinds.includes(constants.NODE_PERFORMANCE_GC_MAJOR)) return;
    reading.collections++;
    reading.fullness = getHeapStatistics().used_heap_size / heapRoom();
  }).observe({ entryTypes: ['gc'] });
  return reading;
}
