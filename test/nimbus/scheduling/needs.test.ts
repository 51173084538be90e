import { expect, it } from 'vitest';
import { buildBlueprint } from '../../../src/graph/blueprint.js';
import { spout, topology } from '../../../src/api/index.js';
import { GB } from '../../../src/values/size.js';
import { Client } from '../../../src/client/client.js';
import { FakeHost, Rig } from '../../support/daemon-rig.js';
import { chain } from '../../support/graphs.js';

const provision = (cpu: number, ...tags: string[]) => ({ cpu, memoryBytes: cpu * GB, tags });
const graphWith = (needs, sink = {}, source = {}) =>
  chain({ source, sink: { parallelism: 2, tasks: 8, needs, ...sink } });
const join = (rig: Rig, id: string, offer, slots = 4) =>
  rig.supervisor(id, slots, new FakeHost(rig, id), offer);
const noteOn = async (rig: Rig, name = 'top') => (await rig.run(new Client(rig.client).status(name))).note;
const sinkHosts = async (rig: Rig, name = 'top') =>
  (await rig.record(name)).workers
    .flatMap(({ supervisor, executors }) =>
      executors.filter((e) => e.component === 'sink').map(() => supervisor),
    )
    .sort()
    .join('');

async function clusterOf(offers) {
  const rig = await Rig.open();
  await rig.nimbus();
  const hosts = {};
  for (const [id, offer] of Object.entries(offers)) hosts[id] = await join(rig, id, offer);
  return { rig, hosts };
}

it('says why a topology waits, and starts it when a host suits', async () => {
  const { rig } = await clusterOf({ a: provision(4) });
  await rig.submit({ graph: graphWith(provision(1, 'gpu')) });
  expect(await rig.status()).toBe('waiting');
  expect(await noteOn(rig)).toContain('it cannot be placed: "sink" needs a supervisor tagged "gpu"');
  await join(rig, 'b', provision(1, 'gpu'));
  await rig.until(async () => (await noteOn(rig)).includes('have room for 1 of its 2'));
  await join(rig, 'c', provision(1, 'gpu'));
  await rig.untilStatus('active');
  expect([await sinkHosts(rig), await noteOn(rig)]).toEqual(['bc', undefined]);
});

it('counts what other topologies need, until they are killed', async () => {
  const { rig } = await clusterOf({ a: provision(3) });
  await rig.submit({ graph: graphWith(provision(1)) });
  await rig.submit({ name: 'second', graph: graphWith(provision(1)) });
  await rig.untilStatus('active');
  expect(await noteOn(rig, 'second')).toContain('have room for 1 of its 2');
  await rig.until(
    async () => (await rig.run(new Client(rig.client).cluster())).supervisors[0].reserved.cpu === 2,
  );
  await rig.ask({ type: 'kill' });
  await rig.untilStatus('active', 'second');
});

it('lets a rebalance give a waiting topology the workers it needs', async () => {
  const { rig } = await clusterOf({ a: provision(1), b: provision(1) });
  await rig.submit({ workers: 1, graph: graphWith(provision(1)) });
  expect(await noteOn(rig)).toContain('give it --workers 2');
  await rig.ask({ type: 'rebalance', workers: 2 });
  await rig.untilStatus('active');
  expect(await sinkHosts(rig)).toBe('ab');
});

it.each(['die', 'leave'])('moves work only to a host that suits, when its own is to %s', async (end) => {
  const { rig, hosts } = await clusterOf({ a: provision(2, 'gpu'), b: provision(9) });
  await rig.submit({ graph: graphWith(provision(1, 'gpu')) });
  await rig.untilStatus('active');
  const lose = (host) => (end === 'die' ? host.die() : rig.run(host.supervisor.leave()));
  const c = await join(rig, 'c', provision(2, 'gpu'));
  await lose(hosts.a);
  await rig.until(async () => (await sinkHosts(rig)) === 'cc' && (await rig.status()) === 'active');
  await lose(c);
  await rig.untilStatus('waiting');
  await rig.until(async () => (await noteOn(rig)).includes('tagged "gpu"'));
});

it('keeps a worker that holds a result while the rest has no place', async () => {
  const { rig, hosts } = await clusterOf({ a: provision(9), b: provision(2, 'gpu') });
  await rig.submit({ graph: chain({ source: { needs: provision(1, 'gpu') }, sink: { finishes: true } }) });
  await rig.untilStatus('active');
  const [holder] = hosts.a.host.alive;
  hosts.b.die();
  await rig.until(async () => (await noteOn(rig))?.includes('tagged "gpu"'));
  await join(rig, 'c', provision(2, 'gpu'));
  await rig.untilStatus('active');
  expect(hosts.a.host.alive).toEqual([holder]);
});

it('refuses a rebalance or an update that would not fit, and places one that does', async () => {
  const { rig } = await clusterOf({ a: provision(2), b: provision(2, 'gpu') });
  await rig.submit({ graph: graphWith(provision(1)) });
  await rig.untilStatus('active');
  const update = (needs) => rig.ask({ type: 'update', graph: graphWith(needs), bundle: Buffer.from('new') });
  await expect(rig.ask({ type: 'rebalance', parallelism: { sink: 5 } })).rejects.toThrow(
    /stays as it is.*room for 4 of its 5/,
  );
  await expect(update(provision(3))).rejects.toThrow(/stays as it is.*needs 3 CPUs and 3 GB/);
  expect([await rig.status(), await sinkHosts(rig)]).toEqual(['active', 'ab']);
  await rig.ask({ type: 'rebalance', parallelism: { sink: 4 } });
  await rig.untilStatus('active');
  expect(await sinkHosts(rig)).toBe('aabb');
  await update(provision(0.5, 'gpu'));
  await rig.until(async () => (await sinkHosts(rig)) === 'bbbb');
});

it('evens out hosts only with the workers that fit, and then rests', async () => {
  const { rig } = await clusterOf({ a: provision(9, 'gpu') });
  await rig.submit({ workers: 4, graph: graphWith(provision(1, 'gpu'), { parallelism: 3 }) });
  await rig.untilStatus('active');
  await join(rig, 'b', provision(9));
  await rig.until(
    async () => (await rig.slots()).includes('b:0') && (await rig.status()) === 'active',
    60_000,
  );
  const { generation } = await rig.record();
  await rig.clock.advance(45_000);
  expect([await sinkHosts(rig), (await rig.record()).generation]).toEqual(['aaa', generation]);
});

const needsOf = (needs) => {
  const source = spout({ fields: ['n'], nextTuple() {} });
  return buildBlueprint(
    topology('t', (t) => void t.spout('s', source, { needs })),
    {},
  ).graph.components[0].needs;
};

it('reads needs into the graph', () => {
  expect(needsOf({ cpu: 0.5, memory: '1.5GB', tags: ['gpu'] })).toEqual({
    cpu: 0.5,
    memoryBytes: 1.5 * GB,
    tags: ['gpu'],
  });
  expect(['512MB', '512Mi', '512 m'].map((memory) => needsOf({ memory }).memoryBytes)).toEqual(
    Array(3).fill(GB / 2),
  );
});

it.each([
  [{ cpus: 1 }, 'the needs of spout "s" are not understood'],
  [4, 'the needs of spout "s" are not understood'],
  [{ cpu: -1 }, 'the cpu of spout "s" is -1'],
  [{ memory: 512 }, 'the memory of spout "s" is 512: give a size'],
  [{ tags: 'gpu' }, 'the tags of spout "s" are not a list'],
  [{ tags: ['a b'] }, '"a b" is not a legal tag name'],
])('refuses the needs %j', (needs, message) => {
  expect(() => needsOf(needs)).toThrow(message);
});
