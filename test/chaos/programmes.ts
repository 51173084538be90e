// The two ways to run the faults. Each resolves to whether every audit passed.
import { seededRandom, type Random } from '../../src/platform/random.js';
import { RealCluster } from '../support/real-cluster.js';
import { AuditedStream } from './audited-stream.js';
import type { Fault } from './fault.js';
import { reported } from './report.js';

const SIDE_BY_SIDE = 5;

/** Faults in random order, on clusters that live through them all, beside a checkpointed stream that does too. */
export async function runMix(faults: Fault[], seed: number, minutes: number) {
  const random = seededRandom(seed);
  const endAt = Date.now() + minutes * 60_000;
  const stages = new Map<unknown, { cluster: RealCluster; throughout: AuditedStream }>();
  const deck: Fault[] = [];
  try {
    do {
      if (deck.length === 0) deck.push(...faults);
      const [fault] = deck.splice(indexIn(deck, random), 1);
      const kind = fault.setUp ?? fault.needs === 'three servers';
      if (!stages.has(kind)) {
        const cluster = await clusterFor(fault);
        const throughout = await AuditedStream.start(cluster, { args: { rate: '50/s', tally: 'true' } });
        stages.set(kind, { cluster, throughout });
      }
      const { cluster, throughout } = stages.get(kind);
      const passed = await reported(fault.name, cluster, async () => {
        const figures = await inflict(fault, cluster, random);
        // Or Nimbus would even out the hosts during the next fault, and seem to evict a worker.
        await cluster.client.rebalance(throughout.name);
        await throughout.flows();
        return figures;
      });
      if (!passed) return false;
    } while (Date.now() < endAt);

    for (const { cluster, throughout } of stages.values()) {
      if (!(await reported('a count through all', cluster, () => throughout.audit().then(() => []))))
        return false;
    }
    return true;
  } finally {
    await Promise.all([...stages.values()].map(({ cluster }) => cluster.stop()));
  }
}

/** Each fault once, on a cluster of its own: alone if it has the machine busy, or else beside others. */
export async function runEach(faults: Fault[], seed: number) {
  let passed = true;
  const work = async (queue: Fault[]) => {
    for (let fault: Fault; (fault = queue.shift());) {
      const cluster = await clusterFor(fault);
      const random = seededRandom(seed);
      if (!(await reported(fault.name, cluster, () => inflict(fault, cluster, random)))) passed = false;
      await cluster.stop();
    }
  };
  await work(faults.filter(({ waits }) => !waits));
  const waiting = faults.filter(({ waits }) => waits);
  await Promise.all(Array.from({ length: SIDE_BY_SIDE }, () => work(waiting)));
  return passed;
}

function clusterFor({ needs, setUp }: Fault) {
  return RealCluster.start({ nimbuses: 2, clustered: needs === 'three servers', ...setUp });
}

function inflict(fault: Fault, cluster: RealCluster, random: Random) {
  return fault.run({ cluster, full: true, pick: (choices) => choices[indexIn(choices, random)] });
}

function indexIn(choices: readonly unknown[], random: Random) {
  return Math.floor(random.fraction() * choices.length);
}
