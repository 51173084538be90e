import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { STALE_READ_MS } from '../../../src/cluster/stores/lost-writes.js';
import { MemoryServer } from '../../../src/transport/memory/server.js';
import { runningCluster, type Rig } from '../../support/daemon-rig.js';
import { keeper, shares, UpdateRig } from '../../support/update-rig.js';

const WENT_BACK = /store went back in time/;

/** Copies every bucket, and returns what puts the copy back. */
function backUp(server: MemoryServer) {
  const copies = Array.from(server['buckets'].values(), (bucket) => ({
    bucket,
    copy: { ...bucket, entries: new Map(bucket['entries']) },
  }));
  return () => copies.forEach(({ bucket, copy }) => Object.assign(bucket, copy));
}

const stored = async (rig: Rig) => (await rig.run(rig.open(rig.newLife()))).topologies;
const checkpoint = (number: number) => () => ({ checkpoint: { stamp: [number, 1] as const, at: 0 } });
const alive = (...hosts) => hosts.flatMap(({ host }) => host.alive);

describe('when the store goes back in time', () => {
  test('workers end without their hooks, and new ones go on from the stored checkpoint', async () => {
    const connect = vi.spyOn(MemoryServer.prototype, 'connect');
    onTestFinished(() => connect.mockRestore());
    const rig = new UpdateRig();
    const cleanup = vi.fn();
    await rig.submit(rig.keeping(keeper('one', { cleanup })));
    await rig.flow(20);
    const { stamp } = (await rig.drive(rig.cluster.topologies.get('test'))).value.checkpoint;
    const restore = backUp(connect.mock.contexts[0] as MemoryServer);
    await rig.flow(40);
    restore();
    await rig.flow(60);
    await rig.advance(10_000);
    expect(await rig.kept()).toEqual(shares({ one: 60 }));
    expect(cleanup).not.toHaveBeenCalled();
    expect(await rig.errors()).toMatchObject([
      { message: expect.stringContaining(`start again from checkpoint ${stamp[0]};`), count: 1 },
    ]);
  });

  test.each([false, true])(
    'each worker is replaced once, and Nimbus serves (clustered: %s)',
    async (clustered) => {
      const { rig, a, b } = await runningCluster({}, clustered);
      const standby = await rig.nimbus();
      await rig.edit(checkpoint(1));
      const restore = backUp(rig.server);
      await rig.clock.advance(60_000);
      await rig.edit(checkpoint(2));
      await rig.clock.advance(3000);
      const ahead = alive(a, b);
      restore();
      await rig.until(async () => (await rig.record()).checkpoint.stamp[0] === 1);
      await rig.clock.advance(20_000);
      expect(ahead.map(({ exit }) => exit?.orderly)).toEqual([true, true]);
      expect([a.host.workers.length + b.host.workers.length, await rig.status()]).toEqual([4, 'active']);
      expect(await rig.errors()).toMatchObject([{ message: expect.stringMatching(WENT_BACK), count: 1 }]);
      expect(standby.nimbus.leading).toBe(false);
      await rig.ask({ type: 'kill', run: (await rig.record()).run });
      await rig.untilStatus('killed', 'top', 5000);
    },
  );

  test('a standby leads if the leader is gone too', async () => {
    const { rig, leader } = await runningCluster();
    const standby = await rig.nimbus();
    const restore = backUp(rig.server);
    await rig.clock.advance(60_000);
    leader.life.kill();
    restore();
    await rig.until(() => standby.nimbus.leading, 12_000);
  });

  test('a record that has been written again, at a higher revision, is still known for older', async () => {
    const { rig, a, b } = await runningCluster();
    await rig.edit(checkpoint(1));
    const restore = backUp(rig.server);
    await rig.edit(checkpoint(2));
    await rig.clock.advance(3000);
    const ahead = alive(a, b);
    const lives = [...rig.lives];
    for (const life of lives) life.kill();
    await rig.clock.advance(0);
    restore();
    const topologies = await stored(rig);
    for (let writes = 0; writes < 20; writes++) await rig.run(topologies.change('top', (record) => record));
    for (const life of lives) life.recover();
    await rig.until(() => ahead.every(({ exit }) => exit));
    await rig.untilStatus('active');
    expect(await rig.errors()).toMatchObject([{ message: expect.stringMatching(WENT_BACK) }]);
  });

  test('a topology whose kill is lost runs again, and says why', async () => {
    const { rig, a, b } = await runningCluster();
    const restore = backUp(rig.server);
    await rig.ask({ type: 'kill', run: (await rig.record()).run });
    await rig.untilStatus(undefined);
    restore();
    await rig.until(() => alive(a, b).length === 2);
    await rig.untilStatus('active');
    expect(await rig.errors()).toMatchObject([{ message: expect.stringMatching(WENT_BACK) }]);
  });

  test('a topology whose submit is lost ends, and can be submitted again', async () => {
    const { rig, a, b } = await runningCluster();
    const restore = backUp(rig.server);
    await rig.clock.advance(60_000);
    await rig.submit({ name: 'lost' });
    await rig.untilStatus('active', 'lost');
    restore();
    await rig.until(() => alive(a, b).length === 2);
    await rig.submit({ name: 'lost' });
    await rig.untilStatus('active', 'lost');
    expect(await rig.errors('lost')).toEqual([]);
  });

  test('a client that cannot write believes the older record once no read can be stale', async () => {
    const { rig, leader, a, b } = await runningCluster();
    leader.life.kill();
    for (const host of [a, b]) host.die();
    const restore = backUp(rig.server);
    await rig.edit(() => ({ logLevel: 'debug' }));
    restore();
    expect((await rig.record()).logLevel).toBe('debug');
    await rig.clock.advance(STALE_READ_MS);
    expect((await rig.record()).logLevel).toBeUndefined();
  });
});

test('stale reads, however long they last, replace no worker', async () => {
  const { rig, a, b } = await runningCluster({}, true);
  const { read } = rig;
  let old;
  rig.read = (_bucket, key, current) => (key === 'topology.top' ? (old ??= current) : current);
  await rig.clock.advance(1000);
  rig.read = read;
  await rig.edit(checkpoint(1));
  await rig.clock.advance(3000);
  rig.read = (_bucket, key, current) => (key === 'topology.top' ? old : current);
  await rig.clock.advance(3 * STALE_READ_MS);
  rig.read = read;
  expect([a.host.workers.length + b.host.workers.length, alive(a, b).length]).toEqual([2, 2]);
  expect([(await rig.record()).checkpoint.stamp[0], await rig.errors()]).toEqual([1, []]);
});
