import { connect } from 'nats';
import { expect, it, onTestFinished } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { range, sorted } from '../../support/local-rig.js';
import { killWorkers, RealCluster } from '../../support/real-cluster.js';

it("copies one stream to another exactly once, from a thread, on the cluster's own server, through a kill -9", async () => {
  const cluster = await RealCluster.start({ supervisors: 1 });
  onTestFinished(() => cluster.stop());
  const client = await connect({ servers: cluster.url });
  onTestFinished(() => client.close());
  const { streams } = await client.jetstreamManager();
  for (const name of ['IN', 'OUT']) await streams.add({ name, subjects: [`${name}.>`] });
  const total = 2000;
  const dataOf = (n) => (n % 500 === 0 ? 'rubbish' : JSON.stringify({ n }));
  const publish = (ns) => Promise.all(ns.map((n) => client.jetstream().publish(`IN.${n % 5}`, dataOf(n))));
  // The rest is held back, so that the kill cannot come after the end.
  await publish(range(1500));
  const copied = async () => (await streams.info('OUT')).state.messages;

  await cluster.client.submit({ file: 'test/connectors/nats/fixtures/copy.ts' });
  await eventually('some to be copied', copied);
  await killWorkers(cluster.workers());
  await publish(range(total).slice(1500));
  await eventually('all to be copied', async () => (await copied()) >= total - 4);
  await cluster.client.kill('copy');

  const messages = await Promise.all(
    range(await copied()).map((at) => streams.getMessage('OUT', { seq: at + 1 })),
  );
  expect(sorted(messages.map((message) => message.json().n))).toEqual(
    range(total).filter((n) => n % 500 !== 0),
  );
  const letters = await cluster.client.deadLetters.list('copy');
  expect(letters.map(({ tuple }) => tuple.sequence)).toEqual([1, 501, 1001, 1501]);
});
