import { killWorkers } from '../../support/real-cluster.js';
import { AuditedStream } from '../audited-stream.js';
import { FLOWING, type Fault } from '../fault.js';

function killed(name: string, whose: string, hasSpout: boolean): Fault {
  return {
    name,
    claim: `kill -9 of ${whose} loses nothing`,
    async run({ cluster, pick }) {
      // The spout has two executors, so one of three workers has none.
      const stream = await AuditedStream.start(cluster, { workers: 3 });
      const { workers } = await stream.settled();
      const { pid } = pick(
        workers.filter(
          ({ executors }) => executors.some(({ component }) => component === 'numbers') === hasSpout,
        ),
      );
      const at = Date.now();
      await killWorkers(cluster.workers().filter((worker) => worker.pid === pid));
      await stream.audit();
      return [{ what: FLOWING, ms: stream.longestPauseMs(at), targetMs: 2000 }];
    },
  };
}

export const workerKilled = killed('worker-killed', 'a worker that has only bolts', false);
export const spoutKilled = killed('spout-killed', "a spout's worker", true);
