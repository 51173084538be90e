import type { Cluster } from '../cluster/cluster.js';
import type { NimbusBeat, SupervisorBeat } from '../cluster/stores/heartbeats.js';
import type { StorageReport } from '../cluster/stores/storage-report.js';
import { readStorage } from './reading.js';

export type NimbusReport = Omit<NimbusBeat, 'format'>;
export type SupervisorReport = Omit<SupervisorBeat, 'format' | 'instance'>;

/** The daemons heard from in the last few seconds. */
export interface ClusterReport {
  readonly name: string;
  readonly nimbuses: readonly NimbusReport[];
  readonly supervisors: readonly SupervisorReport[];
  /** Absent while JetStream cannot say. */
  readonly storage?: StorageReport | undefined;
}

export async function readClusterReport(cluster: Cluster): Promise<ClusterReport> {
  const [nimbuses, supervisors, storage] = await Promise.all([
    cluster.nimbusBeats.all(),
    cluster.supervisorBeats.all(),
    readStorage(cluster),
  ]);
  return {
    name: cluster.name,
    nimbuses: nimbuses.map(({ value: { id, host, pid, leading } }) => ({ id, host, pid, leading })),
    supervisors: supervisors.map(
      ({ value: { id, slots, offer, reserved, host, pid, leaving, workers } }) => ({
        id,
        slots,
        offer,
        reserved,
        host,
        pid,
        leaving,
        workers,
      }),
    ),
    storage,
  };
}
