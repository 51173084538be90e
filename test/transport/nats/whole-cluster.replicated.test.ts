import { setTimeout as pause } from 'node:timers/promises';
import { connect } from 'nats';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { range, sorted } from '../../support/local-rig.js';
import { startNatsCluster } from '../../support/nats-server.js';
import { reservePort } from '../../support/ports.js';
import { RealCluster } from '../../support/real-cluster.js';
import { Secrets } from '../../support/secrets.js';
import { eventually as retried } from '../contract.js';
import { hubConfig, leafOptions } from './fixtures.js';

const RELAY = 'test/transport/nats/topologies/relay.ts';

async function relayStreams(servers: string[]) {
  const client = await connect({ servers, noRandomize: true, reconnectTimeWait: 100 });
  onTestFinished(() => client.close());
  const js = client.jetstream();
  const { streams } = await retried(() => client.jetstreamManager());
  const subjects = { IN: 'in', STORED: 'out.stored', PLAIN: 'out.plain', KV_latest: '$KV.latest.>' };
  for (const [name, subject] of Object.entries(subjects))
    await retried(() => streams.add({ name, subjects: [subject], num_replicas: 3 }));
  const count = (name) => retried(async () => (await streams.info(name)).state.messages);
  return {
    client,
    streams,
    store: (n) => retried(() => js.publish('in', JSON.stringify({ n }), { msgID: `${n}` })),
    async holds(name, total) {
      await eventually(`${total} in ${name}`, async () => (await count(name)) >= total);
      const read = (at) => retried(async () => (await streams.getMessage(name, { seq: at + 1 })).json().n);
      expect(sorted(await Promise.all(range(await count(name)).map(read)))).toEqual(range(total));
    },
  };
}

test('a cluster runs from a context, on a leaf node with TLS first, with its stores in a hub of three', async () => {
  const secrets = new Secrets('127.0.0.1');
  onTestFinished(() => secrets.remove());
  const leafPorts = await Promise.all(range(3).map(reservePort));
  const hub = await startNatsCluster((index) => hubConfig(leafPorts[index]));
  onTestFinished(() => hub.stop());
  const relay = await relayStreams(hub.urls);
  const leaf = { ...leafOptions(leafPorts[0]), port: await reservePort() };
  leaf.config += `
    authorization { user: ann, password: hunter2, timeout: 30 }
    tls {
      cert_file: "${secrets.path('127.0.0.1', 'server.pem')}"
      key_file: "${secrets.path('127.0.0.1', 'server.key')}"
      handshake_first: true
      timeout: 30
    }`;
  const login = { user: 'ann', password: 'hunter2', ca: secrets.path('ca.pem') };
  const context = secrets.write(
    'edge.json',
    JSON.stringify({ url: `127.0.0.1:${leaf.port}`, ...login, jetstream_domain: 'hub' }),
  );
  const cluster = await RealCluster.start({
    supervisors: 1,
    server: leaf,
    daemonArgs: ['--context', context],
    access: { context },
  });
  onTestFinished(() => cluster.stop());

  const submit = cluster.spawn(['submit', RELAY], { env: { NATS_URL: '', NATS_CONTEXT: context } });
  expect(await submit.exited).toMatchObject({ code: 0, stderr: '' });
  await Promise.all(range(100).map(relay.store));
  await relay.holds('STORED', 100);
  await relay.holds('KV_latest', 100);
  expect((await relay.streams.info('KV_natstorm-default-state')).config.num_replicas).toBe(3);
  expect(cluster.workerOutput('relay').match(/a worker has started/g)).toHaveLength(1);
});

test('a cluster loses nothing while its three servers are restarted one by one', async () => {
  const server = { config: 'lame_duck_grace_period: 1s, lame_duck_duration: 30s' };
  const cluster = await RealCluster.start({ supervisors: 1, clustered: true, server });
  onTestFinished(() => cluster.stop());
  const relay = await relayStreams(cluster.url.split(','));
  await cluster.run('submit', RELAY);

  let [sent, restarting] = [0, true];
  const sending = (async () => {
    while (restarting) await relay.store(sent++).then(() => pause(20));
  })();
  for (const each of cluster.servers) {
    await each.retire();
    await each.restart();
    await retried(async () => {
      for await (const { cluster: peers } of relay.streams.list())
        expect(peers.replicas.map(({ current }) => current)).toEqual([true, true]);
    });
  }
  restarting = false;
  await sending;
  await relay.holds('STORED', sent);
  await relay.holds('KV_latest', sent);
  expect(cluster.workerOutput('relay').match(/a worker has started/g)).toHaveLength(1);
});
