import { setTimeout as pause } from 'node:timers/promises';
import { AuditedStream } from '../audited-stream.js';
import { FarHost } from '../far-host.js';
import { FLOWING, type Fault } from '../fault.js';

export const hostCutOff: Fault = {
  name: 'host-cut-off',
  claim: 'a host cut off and rejoined loses nothing, and leaves one owner for each task',
  needs: 'namespaces',
  waits: true,
  async run({ cluster, pick }) {
    const host = await FarHost.join(cluster);
    try {
      const stream = await AuditedStream.start(cluster, { workers: cluster.supervisors.size });
      const isFar = ({ supervisor }) => supervisor === host.id;
      await stream.status('to have a worker on the far host', ({ workers }) => workers.some(isFar));
      const at = Date.now();
      host.cutOff();
      await stream.status(
        'to go on without the far host',
        ({ status, workers }) => status === 'active' && !workers.some(isFar),
      );
      await stream.flows();
      await pause(pick([0, 5000, 20_000]));
      host.rejoin();
      await stream.until('to see the far host again', async () =>
        (await cluster.client.cluster()).supervisors.some(({ id }) => id === host.id),
      );
      await stream.audit();
      await host.leave();
      return [{ what: FLOWING, ms: stream.longestPauseMs(at) }];
    } finally {
      await host.remove();
    }
  },
};
