import { connect } from 'nats';
import { expect, onTestFinished, test } from 'vitest';
import { RealCluster } from '../support/real-cluster.js';

/** As 0.1.0 writes them. */
const BEATS = {
  'nimbus.n': { id: 'n', host: 'old', pid: 1, leading: true },
  'supervisor.s': { id: 's', instance: 'i', host: 'old', pid: 2, slots: 1, leaving: false, workers: [] },
  'worker.w': { rssBytes: 1, counts: [], stuck: [] },
};

test('daemons wait until the last process of 0.1.0 has stopped', async () => {
  const cluster = await RealCluster.start({ nimbuses: 0, supervisors: 0 });
  onTestFinished(() => cluster.stop());
  const nats = await connect({ servers: cluster.url });
  const creator = cluster.spawn(['nimbus']);
  await creator.printed(/is ready/);
  await creator.kill();
  const store = await nats.jetstream().views.kv('natstorm-default-heartbeats');
  const alive = new Set(Object.keys(BEATS));
  const beat = () =>
    Promise.all([...alive].map((key) => store.put(key, JSON.stringify({ format: 1, ...BEATS[key] }))));
  await beat();
  const beating = setInterval(beat, 1000);
  onTestFinished(() => (clearInterval(beating), nats.close()));

  const daemons = [['nimbus'], ['supervisor', '--dir', cluster.folderOf('new')]].map((args) =>
    cluster.spawn(args),
  );
  const allPrint = (pattern) => Promise.all(daemons.map((daemon) => daemon.printed(pattern)));
  const stop = (key) => (alive.delete(key), store.delete(key));
  await allPrint(/still runs \(Nimbus on old, supervisor \\?"s\\?", 1 worker\)/);
  await Promise.all(['nimbus.n', 'supervisor.s'].map(stop));
  await allPrint(/still runs \(1 worker\)/);
  expect(daemons.map(({ stdout }) => stdout)).toEqual(['', '']);
  await stop('worker.w');
  await allPrint(/is ready/);
});
