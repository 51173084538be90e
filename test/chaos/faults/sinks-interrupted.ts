import { killWorkers } from '../../support/real-cluster.js';
import type { Fault } from '../fault.js';
import { AuditedPipeline } from '../pipeline/audited-pipeline.js';

export const sinksInterrupted: Fault = {
  name: 'sinks-interrupted',
  claim: 'through kill -9 of workers, and a kill and a resume, three sinks write each message once',
  run: ({ cluster, full, pick }) =>
    AuditedPipeline.with(cluster, async (pipeline) => {
      for (let round = 0; round < (full ? 3 : 1); round++) {
        await pipeline.settled();
        // Straight after a write, while the last checkpoint still owes that batch.
        await pipeline.flows(1);
        await killWorkers([pick(cluster.workers().filter(({ topology }) => topology === pipeline.name))]);
        await pipeline.flows();
      }
      await cluster.client.kill(pipeline.name);
      await pipeline.submit('resume');
      await pipeline.audit();
      return [];
    }),
};
