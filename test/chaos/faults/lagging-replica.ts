import { setTimeout as pause } from 'node:timers/promises';
import { FLOWING, type Fault } from '../fault.js';
import { AuditedPipeline } from '../pipeline/audited-pipeline.js';
import { persist } from '../pipeline/streams.js';
import { SERVER_NAMES, SlowRoutes } from '../slow-routes.js';
import { replicated } from '../three-servers.js';

/** Too short for an election, and long enough for a reader of the replica to think that it has read all. */
const LAG_MS = 3500;

const routes = new SlowRoutes();

export const laggingReplica: Fault = {
  name: 'lagging-replica',
  claim: 'a replica of the source that falls behind and then dies costs three sinks no gap and no repeat',
  needs: 'three servers',
  setUp: { startServers: () => routes.startServers() },
  run: ({ cluster, pick }) =>
    AuditedPipeline.with(cluster, async (pipeline) => {
      const { nats, manager, input } = pipeline.streams;
      // The worst replica to lag is one that serves a consumer.
      const { leader, follower } = await persist(async () => {
        const { leader } = (await manager.streams.info(input)).cluster;
        const hosts = (await manager.consumers.list(input).next()).map(({ cluster }) => cluster?.leader);
        const followers = SERVER_NAMES.filter((name) => name !== leader);
        const serving = followers.filter((name) => hosts.length === 0 || hosts.includes(name));
        if (leader && serving.length > 0) return { leader, follower: pick(serving) };
        await nats.request(`$JS.API.STREAM.LEADER.STEPDOWN.${input}`);
        await pause(1000);
      });
      await pipeline.flows();
      const server = cluster.servers[SERVER_NAMES.indexOf(follower)];
      const release = routes.hold(leader, follower);
      await pause(LAG_MS);
      await server.kill();
      release();
      const at = Date.now();
      await pipeline.flows();
      const ms = Date.now() - at;
      await server.restart();
      await replicated(cluster);
      await pipeline.audit();
      return [{ what: FLOWING, ms }];
    }),
};
