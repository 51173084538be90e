import type { Graph } from '../api/graph.js';
import { amountOf, demandOf, type Amount } from '../cluster/demand.js';
import { sameSlot, type Slot, type TopologyRecord } from '../cluster/topology-record.js';
import type { WorkerOrder } from './host.js';
import type { Standing } from './slot.js';

/** The record that each of a supervisor's slots is assigned to. Of two claims the older wins, until Nimbus decides. */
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

export function neededIn({ workers }: TopologyRecord, graph: Graph | undefined, slot: Slot): Amount {
  return amountOf(workers.find((worker) => sameSlot(worker, slot))?.executors ?? [], demandOf(graph));
}

export function standingOf(order: WorkerOrder, record: TopologyRecord | undefined): Standing {
  const worker =
    record?.submission === order.submission
      ? record.workers.find((slot) => sameSlot(slot, order))
      : undefined;
  if (!worker || record?.outcome) return 'dismissed';
  return worker.token === order.token ? 'listed' : 'unlisted';
}

/** Whether the worker was given up as silent before its topology ended, so that nobody waits for it to close. */
export function wasEvicted(order: WorkerOrder, record: TopologyRecord | undefined): boolean {
  return (
    record?.submission === order.submission &&
    record.workers.some((worker) => sameSlot(worker, order) && worker.token !== order.token)
  );
}

/** The name of a bolt whose locals are its result, and would be lost with the slot's process. */
export function irreplaceableBolt(
  record: TopologyRecord,
  graph: Graph | undefined,
  slot: Slot,
): string | undefined {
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
