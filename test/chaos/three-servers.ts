import { connect, RequestStrategy, type NatsConnection } from 'nats';
import { setTimeout as pause } from 'node:timers/promises';
import { eventually } from '../support/cli-process.js';
import type { RealCluster } from '../support/real-cluster.js';

const streamOf = (bucket: string) => `KV_natstorm-default-${bucket}`;

/** The server that a worker is connected to, once it has been made to lead the bucket too. */
export function keyServer(cluster: RealCluster, worker: string, bucket: string) {
  return connected(cluster, async (nats) => {
    const name = await eventually(`the server of ${worker}`, () =>
      serverOf(nats, `natstorm worker ${worker}`),
    );
    await eventually(`${name} to lead ${bucket}`, async () => {
      if ((await leaderOf(nats, bucket)) === name) return true;
      const wish = JSON.stringify({ placement: { preferred: name } });
      await nats.request(`$JS.API.STREAM.LEADER.STEPDOWN.${streamOf(bucket)}`, wish);
      await pause(500);
    });
    return cluster.servers.find((_, index) => name === `n${index}`);
  });
}

/** Waits until all three servers have caught up. */
export function replicated(cluster: RealCluster) {
  return connected(cluster, (nats) =>
    Promise.all(['heartbeats', 'state'].map((bucket) => leaderOf(nats, bucket))),
  );
}

async function serverOf(nats: NatsConnection, client: string): Promise<string | undefined> {
  const options = { strategy: RequestStrategy.Count, maxMessages: 3, maxWait: 2000 };
  for await (const reply of await nats.requestMany('$SYS.REQ.ACCOUNT.PING.CONNZ', '', options)) {
    const { server, data } = JSON.parse(reply.string());
    if (data.connections.some(({ name }) => name === client)) return server.name;
  }
}

async function leaderOf(nats: NatsConnection, bucket: string) {
  const { streams } = await nats.jetstreamManager({ checkAPI: false });
  return eventually(`three current replicas of ${bucket}`, async () => {
    // It fails during an election.
    const info = await streams.info(streamOf(bucket)).catch(() => undefined);
    const { leader, replicas = [] } = info?.cluster ?? {};
    return replicas.filter(({ current }) => current).length === 2 && leader;
  });
}

async function connected<T>({ servers }: RealCluster, use: (nats: NatsConnection) => Promise<T>) {
  const nats = await connect({ servers: servers.map(({ url }) => url) });
  try {
    return await use(nats);
  } finally {
    await nats.close();
  }
}
