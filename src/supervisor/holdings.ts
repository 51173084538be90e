import type { Catalog } from '../cluster/catalog.js';
import { submissionsOf, type TopologyRecord } from '../cluster/topology-record.js';
import type { Holdings, WorkerOrder } from './host.js';

/** Whether the topology has a slot on the supervisor, or is about to move to one. */
export function isOn({ workers, move }: TopologyRecord, supervisor: string): boolean {
  return [...workers, ...(move?.workers ?? [])].some((worker) => worker.supervisor === supervisor);
}

/** Each answer is as of the moment of asking. `running` gives the orders of the processes that are alive. */
export function holdingsOf(catalog: Catalog, supervisor: string, running: () => WorkerOrder[]): Holdings {
  const assigned = (): TopologyRecord[] =>
    catalog.records.filter((record) => !record.outcome && isOn(record, supervisor));
  return {
    runsCode: (digest) =>
      running().some((order) => order.digest === digest) ||
      assigned()
        .flatMap(submissionsOf)
        .some((submission) => catalog.submissionOf({ submission })?.bundle.digest === digest),
    runsTopology: (name) =>
      running().some(({ topology }) => topology === name) ||
      assigned().some((record) => record.name === name),
    isListed: (name) => catalog.get(name) !== undefined || catalog.unreadable.has(name),
  };
}
