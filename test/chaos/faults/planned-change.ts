import type { RealCluster } from '../../support/real-cluster.js';
import { AuditedStream, TOPOLOGY } from '../audited-stream.js';
import { PAUSE, type Fault } from '../fault.js';

function planned(
  name: string,
  change: (client: RealCluster['client'], topology: string) => Promise<unknown>,
): Fault {
  return {
    name,
    claim: `a topology that is ${name} loses nothing and repeats nothing`,
    async run({ cluster }) {
      const stream = await AuditedStream.start(cluster, { args: { tally: 'true' } });
      const at = Date.now();
      await change(cluster.client, stream.name);
      await stream.audit({ once: true });
      return [{ what: PAUSE, ms: stream.longestPauseMs(at), targetMs: 2000 }];
    },
  };
}

export const rebalanced = planned('rebalanced', (client, name) =>
  client.rebalance(name, { workers: 3, parallelism: { tally: 4 } }),
);
export const updated = planned('updated', (client, name) =>
  client.update(name, { file: TOPOLOGY, args: { rate: '120/s' } }),
);
