import { sleep } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import { counted } from '../values/quantities.js';
import type { Cluster } from './cluster.js';
import { HEARTBEAT_MS, PROTOCOL } from './stores/heartbeats.js';

/** Resolves once no process with another protocol is alive. Its workers could read neither our frames nor our checkpoints. */
export async function outlastOtherVersions(cluster: Cluster): Promise<void> {
  for (let told = ''; ; await sleep(cluster.clock, HEARTBEAT_MS)) {
    try {
      const others = (await otherVersions(cluster)).join(', ');
      if (others === '') return;
      if (others !== told)
        cluster.log.warn(
          `waiting, since another version of natstorm still runs (${others}), and the two cannot work together: stop those processes, or upgrade them too; "natstorm status" gives the hosts and pids of a topology's workers`,
        );
      told = others;
    } catch (error) {
      if (!hasFault(error, 'unavailable')) throw error;
    }
  }
}

async function otherVersions({ nimbusBeats, supervisorBeats, workerBeats }: Cluster): Promise<string[]> {
  const isOther = ({ value }: { value: { protocol?: number | undefined } }): boolean =>
    value.protocol !== PROTOCOL;
  const workers = (await workerBeats.all()).filter(isOther).length;
  return [
    ...(await nimbusBeats.all()).filter(isOther).map(({ value }) => `Nimbus on ${value.host}`),
    ...(await supervisorBeats.all()).filter(isOther).map(({ value }) => `supervisor "${value.id}"`),
    ...(workers > 0 ? [counted(workers, 'worker')] : []),
  ];
}
