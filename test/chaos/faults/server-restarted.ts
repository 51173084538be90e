import { setTimeout as pause } from 'node:timers/promises';
import { AuditedStream } from '../audited-stream.js';
import { FLOWING, type Fault } from '../fault.js';

/** Longer than the silence after which Nimbus gives a worker up. */
const OUTAGE_MS = 7000;

export const serverRestarted: Fault = {
  name: 'server-restarted',
  claim: 'a killed and restarted nats-server loses nothing, repeats nothing and restarts no worker',
  async run({ cluster }) {
    const stream = await AuditedStream.start(cluster);
    const [server] = cluster.servers;
    await server.kill();
    await pause(OUTAGE_MS);
    const at = Date.now();
    await server.restart();
    // Long enough for Nimbus to evict a worker, if it were going to.
    await stream.flows(300);
    await stream.audit({ once: true, sameWorkers: true });
    return [{ what: `from the restart, ${FLOWING}`, ms: stream.longestPauseMs(at) }];
  },
};
