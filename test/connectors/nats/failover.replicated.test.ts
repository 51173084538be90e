import { connect } from 'nats';
import { expect, it, onTestFinished } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { range, sorted } from '../../support/local-rig.js';
import { startNatsCluster } from '../../support/nats-server.js';
import { Reading } from './reading.js';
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

it.each([true, false])(
  'tasks read their shares through the death of the leader (ordered: %s)',
  async (ordered) => {
    const cluster = await startNatsCluster();
    onTestFinished(() => cluster.stop());
    const client = await connect({ servers: cluster.urls });
    onTestFinished(() => client.close());
    const { streams } = await client.jetstreamManager({ checkAPI: false });
    const config = { name: 'IN', subjects: ['in.*'], num_replicas: 3 };
    await eventually('the stream', () => streams.add(config).catch(() => undefined));
    const leader = async () => cluster.servers[Number((await streams.info('IN')).cluster.leader.slice(1))];
    // The other servers may not have heard of the stream's subjects yet.
    const feeder = await connect({ servers: (await leader()).url });
    onTestFinished(() => feeder.close());
    const js = feeder.jetstream({ timeout: 30_000 });
    for (let at = 0; at < 40_000; at += 1000)
      await Promise.all(range(1000).map((n) => js.publish(`in.${n % 12}`, JSON.stringify({ n: at + n }))));
    const leading = await leader();

    const options = { stream: 'IN', servers: cluster.urls, end: 'now', ordered };
    const reading = await Reading.start(options, { parallelism: 3, rate: '15000/s' });
    await reading.upTo(0);
    await leading.kill();
    await reading.client.wait('test');
    expect(sorted(reading.got.ns())).toEqual(range(40_000));
  },
);
