import type { ErrorReport } from '../cluster/error-report.js';
import type { Launch } from '../cluster/launch.js';
import {
  reverted,
  sameSlot,
  type TopologyRecord,
  type WorkerAssignment,
} from '../cluster/topology-record.js';

/** Enters a process in its slot, in place of any before it. Undefined if it is there already, or has no slot. */
export function joined(
  record: TopologyRecord | undefined,
  launch: Launch,
  pid: number,
): TopologyRecord | undefined {
  if (record?.submission !== launch.submission || record.outcome || placeOf(record, launch)) return undefined;
  if (!record.workers.some((worker) => sameSlot(worker, launch))) return undefined;
  const workers = record.workers.map((worker) =>
    sameSlot(worker, launch) ? { ...worker, token: launch.token, pid } : worker,
  );
  return { ...record, workers, generation: record.generation + 1 };
}

/** Only a listed process can fail a topology, or an update that has yet to start. */
export function failed(
  record: TopologyRecord | undefined,
  launch: Launch,
  error: ErrorReport,
): TopologyRecord | undefined {
  if (!record || record.outcome || !placeOf(record, launch)) return undefined;
  return record.fallback ? reverted(record, error) : { ...record, outcome: { kind: 'failed', error } };
}

export function placeOf(record: TopologyRecord, { run, token }: Launch): WorkerAssignment | undefined {
  return record.run === run ? record.workers.find((worker) => worker.token === token) : undefined;
}
