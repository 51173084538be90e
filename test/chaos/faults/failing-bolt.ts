import { setTimeout as pause } from 'node:timers/promises';
import { AuditedStream } from '../audited-stream.js';
import { FLOWING, type Fault } from '../fault.js';

function failing(name: string, share: string, oneIn: number): Fault {
  return {
    name,
    claim: `a bolt that fails on ${share} for a while catches up, with no dead letter and no repeat`,
    waits: true,
    async run({ cluster, full }) {
      const stream = await AuditedStream.start(cluster, { workers: full ? 2 : 1 });
      stream.trouble({ kind: 'fail', oneIn });
      await stream.until('to fail', () => stream.ledger.events('trouble').length > 0);
      await pause(full ? 60_000 : 6000);
      const at = Date.now();
      stream.trouble(undefined);
      await stream.audit({ once: true, sameWorkers: true });
      return [{ what: `from the mending, ${FLOWING}`, ms: stream.longestPauseMs(at) }];
    },
  };
}

export const alwaysFailing = failing('always-failing', 'everything', 1);
export const oftenFailing = failing('often-failing', 'a third of its calls', 3);
