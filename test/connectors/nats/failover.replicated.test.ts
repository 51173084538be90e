import { connect } from 'nats';
import { expect, it, onTestFinished } from 'vitest';
import { startNatsCluster } from '../../support/nats-server.js';
import { startRoundTrip } from './round-trip.js';

it("every connector works on three servers, through an election and the death of the source's leader", async () => {
  const cluster = await startNatsCluster();
  onTestFinished(() => cluster.stop());
  const client = await connect({ servers: cluster.urls, maxReconnectAttempts: -1, reconnectTimeWait: 100 });
  onTestFinished(() => client.close());
  const trip = await startRoundTrip(client, { servers: cluster.urls }, 3);
  await trip.send(100);
  await trip.check();
  expect((await trip.streams.info('KV_natstorm-sinks')).config.num_replicas).toBe(3);

  const { leader } = (await trip.streams.info('IN')).cluster;
  await trip.send(100);
  await client.request('$JS.API.STREAM.LEADER.STEPDOWN.OUT', '', { timeout: 30_000 });
  await trip.send(100);
  await cluster.servers[Number(leader.slice(1))].kill();
  await trip.send(100);
  await trip.check();
});
