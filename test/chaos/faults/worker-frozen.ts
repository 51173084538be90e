import { setTimeout as pause } from 'node:timers/promises';
import { signal } from '../../../src/platform/processes.js';
import { isAlive } from '../../support/cli-process.js';
import { AuditedStream } from '../audited-stream.js';
import { FLOWING, type Fault } from '../fault.js';

const FREEZE_MS = 30_000;

function frozen(name: string, claim: string, withSupervisor: boolean): Fault {
  return {
    name,
    claim,
    waits: true,
    async run({ cluster, full, pick }) {
      const stream = await AuditedStream.start(cluster);
      const { supervisor: id, pid } = pick((await stream.settled()).workers);
      const supervisor = cluster.supervisors.get(id);
      const at = Date.now();
      if (withSupervisor) supervisor.freeze();
      signal(pid, 'SIGSTOP');
      await stream.status(
        'to go on without the frozen worker',
        ({ status, workers }) => status === 'active' && workers.every((worker) => worker.pid !== pid),
      );
      await stream.flows();
      if (full) await pause(Math.max(0, at + FREEZE_MS - Date.now()));
      if (cluster.workers(id).some((worker) => worker.pid === pid)) signal(pid, 'SIGCONT');
      await stream.until('to be left by the woken worker', () => !isAlive(pid));
      supervisor.thaw();
      await stream.audit();
      return [{ what: FLOWING, ms: stream.longestPauseMs(at) }];
    },
  };
}

export const workerFrozen = frozen(
  'worker-frozen',
  'a frozen worker is replaced, and nothing is lost',
  false,
);

/** A supervisor kills a frozen worker before it can wake, unless it is frozen too. */
export const workerWoken = frozen(
  'worker-woken',
  'a worker frozen with its supervisor exits by itself when woken, and nothing is lost',
  true,
);
