import { availableParallelism, totalmem } from 'node:os';
import { parseDurationOrZero } from '../values/duration.js';
import type { Provision } from '../api/needs.js';
import { MB, parseSize } from '../values/size.js';
import { cpuQuota } from '../platform/cpu-quota.js';
import type { ProcessHostOptions } from '../supervisor/process-host.js';
import { defaultWorkerMemory } from '../supervisor/worker-memory.js';

/** Below this a worker cannot even start. */
const LEAST_WORKER_MB = 192;

export interface ResourceFlags {
  readonly slots: number;
  readonly cpu?: number | undefined;
  readonly memory?: string | undefined;
  readonly tag?: readonly string[] | undefined;
  readonly workerMemory?: string | undefined;
  readonly disk?: string | undefined;
  readonly keepLogs?: string | undefined;
}

export function offerOf({ cpu, memory, tag = [] }: ResourceFlags): Provision {
  const memoryBytes = memory
    ? parseSize(memory, '--memory')
    : Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { cpu: cpu ?? Math.min(availableParallelism(), cpuQuota()), memoryBytes, tags: [...new Set(tag)] };
}

export function limitsOf(
  flags: ResourceFlags,
): Pick<ProcessHostOptions, 'workerMemoryBytes' | 'diskBytes' | 'logsKeptMs'> {
  const { workerMemory, disk, keepLogs, slots } = flags;
  const workerMemoryBytes = workerMemory
    ? parseSize(workerMemory, '--worker-memory')
    : defaultWorkerMemory(offerOf(flags).memoryBytes, slots);
  if (workerMemoryBytes < LEAST_WORKER_MB * MB)
    throw new Error(`--worker-memory is too little for a worker to start: give ${LEAST_WORKER_MB}MB or more`);
  return {
    workerMemoryBytes,
    diskBytes: disk ? parseSize(disk, '--disk') : undefined,
    logsKeptMs: keepLogs ? parseDurationOrZero(keepLogs, '--keep-logs') : undefined,
  };
}
