import { eventually } from '../../support/cli-process.js';
import type { RealCluster } from '../../support/real-cluster.js';
import { AuditedStream } from '../audited-stream.js';
import { PAUSE, type Fault } from '../fault.js';

export const nimbusKilled: Fault = {
  name: 'nimbus-killed',
  claim: 'after kill -9 of Nimbus, workers run on and a standby leads',
  async run({ cluster }) {
    const stream = await AuditedStream.start(cluster);
    const leader = await leaderOf(cluster);
    const at = Date.now();
    await leader.kill();
    await leaderOf(cluster);
    const ms = Date.now() - at;
    await stream.audit({ once: true, sameWorkers: true });
    await leader.restart();
    return [
      { what: 'a standby leads after', ms, targetMs: 20_000 },
      { what: PAUSE, ms: stream.longestPauseMs(at) },
    ];
  },
};

/** Waits until a running Nimbus says that it leads. */
export function leaderOf(cluster: RealCluster) {
  return eventually('a Nimbus to lead', async () => {
    const leaders = (await cluster.client.cluster()).nimbuses.filter(({ leading }) => leading);
    return cluster.nimbuses.find(
      ({ pid, process }) => process.running && leaders.some((leader) => leader.pid === pid),
    );
  });
}
