import assert from 'node:assert/strict';
import { repeated } from '../audit.js';
import { AuditedStream } from '../audited-stream.js';
import { FLOWING, type Fault } from '../fault.js';

export const everythingKilled: Fault = {
  name: 'everything-killed',
  claim: 'after kill -9 of everything, a topology resumes from its positions',
  async run({ cluster }) {
    const stream = await AuditedStream.start(cluster);
    // Enough for several positions to have been stored.
    await stream.flows(200);
    await cluster.killAll();
    const at = Date.now();
    await cluster.restartAll();
    await stream.audit();
    const firsts = repeated(stream.ledger.deliveries.filter(({ n }) => n === 0));
    assert.deepEqual(firsts, [], 'a spout began again from nothing');
    return [{ what: `from the restart, ${FLOWING}`, ms: stream.longestPauseMs(at) }];
  },
};
