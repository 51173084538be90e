import { AuditedStream } from '../audited-stream.js';
import { FLOWING, type Fault } from '../fault.js';

export const hostKilled: Fault = {
  name: 'host-killed',
  claim: 'kill -9 of a supervisor and its workers loses nothing',
  async run({ cluster, pick }) {
    const stream = await AuditedStream.start(cluster);
    const { supervisor } = pick((await stream.settled()).workers);
    const at = Date.now();
    await cluster.killHost(supervisor);
    await stream.audit();
    await cluster.supervisors.get(supervisor).restart();
    return [{ what: FLOWING, ms: stream.longestPauseMs(at), targetMs: 8000 }];
  },
};
