/** What the topologies' records mean for one supervisor. No I/O. */

import type { Graph } from '../api/graph.js';
import { amountOf, demandOf, type Amount } from '../cluster/demand.js';
import { sameSlot, type Slot, type TopologyRecord } from '../cluster/stores/topology-record.js';
import type { WorkerSpec } from './host.js';
import type { Membership } from './slot.js';

/** Whether the topology has a slot on the supervisor, or is about to move to one. */
export function isAssignedTo({ workers, move }: TopologyRecord, supervisor: string): boolean {
  return [...workers, ...(move?.workers ?? [])].some((worker) => worker.supervisor === supervisor);
}

/** The topology that each of a supervisor's slots is assigned to. If two have a slot, the older gets it until Nimbus decides. */
export function assignedSlots(
  oldestFirst: readonly TopologyRecord[],
  supervisor: string,
): Map<number, TopologyRecord> {
  const assigned = new Map<number, TopologyRecord>();
  for (const record of oldestFirst.filter(({ outcome }) => !outcome)) {
    for (const worker of record.workers) {
      if (worker.supervisor === supervisor && !assigned.has(worker.slot)) assigned.set(worker.slot, record);
    }
  }
  return assigned;
}

/** The CPU and memory that the slot's executors need. */
export function neededIn({ workers }: TopologyRecord, graph: Graph | undefined, slot: Slot): Amount {
  return amountOf(workers.find((worker) => sameSlot(worker, slot))?.executors ?? [], demandOf(graph));
}

export function membershipOf(spec: WorkerSpec, record: TopologyRecord | undefined): Membership {
  const worker =
    record?.submission === spec.submission ? record.workers.find((slot) => sameSlot(slot, spec)) : undefined;
  if (!worker || record?.outcome) return 'unassigned';
  return worker.token === spec.token ? 'joined' : 'not-joined';
}

/** Whether Nimbus has taken the worker's token out of the record, so that nobody waits for it to close. */
export function wasEvicted(spec: WorkerSpec, record: TopologyRecord | undefined): boolean {
  return (
    record?.submission === spec.submission &&
    record.workers.some((worker) => sameSlot(worker, spec) && worker.token !== spec.token)
  );
}

/** The name of a bolt that has gathered a result for `finish` in memory, and would lose it with the slot's process. */
export function pinnedBolt(record: TopologyRecord, graph: Graph | undefined, slot: Slot): string | undefined {
  if (!record.started || record.outcome || record.wanted === 'killed') return undefined;
  // In a checkpointed topology, the loss of any worker reopens every task.
  const atRisk = record.workers.filter(
    (worker) => graph?.guarantee === 'exactly-once' || sameSlot(worker, slot),
  );
  const here = atRisk.flatMap(({ executors }) => executors);
  return graph?.components.find(
    ({ name, finishes }) => finishes && here.some(({ component }) => component === name),
  )?.name;
}

/** Whether the workers will give up the slot by themselves, with no more help from Nimbus. */
export function isBeingVacated({ wanted, move }: TopologyRecord, slot: Slot): boolean {
  return (
    wanted === 'killed' || (move !== undefined && !move.workers.some((worker) => sameSlot(worker, slot)))
  );
}
