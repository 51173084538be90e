import { join } from 'node:path';
import type { Cluster } from '../cluster/cluster.js';
import type { Cancel } from '../platform/clock.js';
import { LogReader } from './log-reader.js';

/** Answers those who read the logs in a supervisor's folder. The files outlast the workers that wrote them. */
export function serveLogs({ actors, addresses, clock }: Cluster, supervisor: string, folder: string): Cancel {
  const reader = new LogReader(join(folder, 'logs'), clock);
  return actors.spawn(addresses.logs(supervisor), async (request, reply) => {
    const result = await (request.type === 'slots'
      ? reader.slots(request.topology, request.lines)
      : reader.read(request.topology, request.slot, request.from));
    reply({ ok: true, result });
  }).stop;
}
