import { AuditedStream } from '../audited-stream.js';
import { PAUSE, type Fault } from '../fault.js';

export const supervisorKilled: Fault = {
  name: 'supervisor-killed',
  claim: 'after kill -9 of a supervisor alone, its workers run on and are adopted',
  async run({ cluster, pick }) {
    const stream = await AuditedStream.start(cluster);
    const { supervisor: id, pid } = pick((await stream.settled()).workers);
    const supervisor = cluster.supervisors.get(id);
    const at = Date.now();
    await supervisor.kill();
    await stream.until('to see the supervisor given up', async () =>
      (await cluster.client.cluster()).supervisors.every((listed) => listed.id !== id),
    );
    await supervisor.restart();
    await stream.until('to have its worker adopted', async () =>
      (await cluster.client.cluster()).supervisors.some(
        (listed) => listed.pid === supervisor.pid && listed.workers.some((worker) => worker.pid === pid),
      ),
    );
    await stream.audit({ once: true, sameWorkers: true });
    return [{ what: PAUSE, ms: stream.longestPauseMs(at) }];
  },
};
