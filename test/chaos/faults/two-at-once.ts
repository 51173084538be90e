import { setTimeout as pause } from 'node:timers/promises';
import { killWorkers, type LiveWorker, type RealCluster } from '../../support/real-cluster.js';
import { FLOWING, type Fault } from '../fault.js';
import { AuditedPipeline } from '../pipeline/audited-pipeline.js';

/** Longer than the silence after which Nimbus gives a worker up. */
const OUTAGE_MS = 7000;

interface Victims {
  cluster: RealCluster;
  pipeline: AuditedPipeline;
  worker: LiveWorker;
}

/** Each does its harm, and resolves to what undoes it. */
const HARMS: Record<string, (victims: Victims) => Promise<() => unknown>> = {
  async 'a worker killed'({ worker }) {
    await killWorkers([worker]);
    return () => {};
  },
  async 'a host killed'({ cluster, worker }) {
    await cluster.killHost(worker.supervisor);
    return () => cluster.supervisors.get(worker.supervisor).restart();
  },
  async 'every Nimbus killed'({ cluster: { nimbuses } }) {
    await Promise.all(nimbuses.map((nimbus) => nimbus.kill()));
    return () => Promise.all(nimbuses.map((nimbus) => nimbus.restart()));
  },
  async 'NATS killed'({ cluster: { servers } }) {
    await servers[0].kill();
    return () => servers[0].restart();
  },
  async 'PostgreSQL crashed'({ pipeline: { postgres } }) {
    await postgres.crash();
    return () => postgres.resume();
  },
};

export const twoAtOnce: Fault = {
  name: 'two-at-once',
  claim: 'when two of a worker, a host, Nimbus, NATS and PostgreSQL die together, three sinks stay exact',
  run: ({ cluster, full, pick }) =>
    AuditedPipeline.with(cluster, async (pipeline) => {
      const figures = [];
      for (let round = 0; round < (full ? 2 : 1); round++) {
        await pipeline.settled();
        const first = pick(Object.keys(HARMS));
        const pair = [first, pick(Object.keys(HARMS).filter((name) => name !== first))];
        const worker = pick(cluster.workers().filter(({ topology }) => topology === pipeline.name));
        const cures = await Promise.all(pair.map((name) => HARMS[name]({ cluster, pipeline, worker })));
        await pause(pick([0, OUTAGE_MS]));
        await Promise.all(cures.map((cure) => cure()));
        const at = Date.now();
        await pipeline.flows();
        figures.push({ what: `${pair.join(' and ')}, ${FLOWING}`, ms: Date.now() - at });
      }
      await pipeline.audit();
      return figures;
    }),
};
