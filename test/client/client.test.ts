import { describe, expect, test } from 'vitest';
import { digestOf } from '../../src/bundle/format.js';
import { every } from '../../src/platform/clock.js';
import { graph, letter, stage } from './staged-cluster.js';

const bundle = { name: 'demo', bytes: Uint8Array.of(1, 2, 3), graph };
const starting = { reached: undefined, started: false };
const nimbusBeat = { format: 1, id: 'n1', host: 'h', pid: 1 };

function supervisorBeat(workers) {
  return { format: 1, id: 'a', instance: 'i', host: 'h', pid: 1, slots: 1, leaving: false, workers };
}

describe('asking Nimbus', () => {
  test("with no Nimbus it fails within seconds, even while a dead leader's heartbeat lingers", async () => {
    const { client, cluster, track } = await stage();
    await cluster.nimbusBeats.put('n1', { ...nimbusBeat, leading: true });
    await expect(track(client.activate('demo')).result(4000)).rejects.toThrow(/^no Nimbus is running/);
  });

  test('it waits for a standby to take over', async () => {
    const { client, cluster, clock, playNimbus, track } = await stage();
    every(clock, 1000, () => void cluster.nimbusBeats.put('n1', { ...nimbusBeat, leading: false }));
    const activating = track(client.activate('demo'));
    await clock.advance(20_000);
    playNimbus();
    expect(await activating.result()).toMatchObject({ status: 'active' });
  });

  test('an unanswered request is repeated with the same id', async () => {
    const { client, cluster, write, track } = await stage();
    await cluster.nimbusBeats.put('n1', { ...nimbusBeat, leading: true });
    const ids = [];
    cluster.actors.spawn(cluster.addresses.nimbus, async ({ id }, reply) => {
      await write({ receipts: [{ id, run: 'run1' }] });
      if (ids.push(id) === 3) reply({ ok: true, result: { name: 'demo', run: 'run1' } });
    });
    await track(client.activate('demo')).result();
    expect(ids).toEqual([ids[0], ids[0], ids[0]]);
  });
});

describe('submit', () => {
  test('a small bundle rides in the message, and a large one in the object store', async () => {
    const { client, cluster, playNimbus, track } = await stage();
    const heard = playNimbus();
    const bytes = new Uint8Array(2_000_000).fill(9);
    await track(client.submitBundle(bundle)).result();
    await track(client.submitBundle({ ...bundle, bytes })).result();
    expect([...heard[0].bundle]).toEqual([1, 2, 3]);
    expect(heard[1].bundle).toMatchObject({ digest: digestOf(bytes), size: bytes.length });
    expect(digestOf(await cluster.bundles.get(heard[1].bundle.object))).toBe(digestOf(bytes));
  });

  test('it resolves only once the topology is active', async () => {
    const { client, clock, playNimbus, write, track } = await stage();
    playNimbus(starting);
    const submitting = track(client.submitBundle(bundle));
    await clock.advance(60_000);
    expect(submitting.settled).toBe(false);
    await write({ reached: { generation: 1, command: 1 } });
    expect(await submitting.result(0)).toMatchObject({ status: 'active', cannotRewind: ['words'] });
  });

  test('it says at once that there are no slots', async () => {
    const { client, playNimbus, track } = await stage();
    playNimbus({ ...starting, workers: [] });
    const { status, note } = await track(client.submitBundle(bundle)).result(0);
    expect([status, note]).toEqual(['waiting', expect.stringContaining('waiting for slots')]);
  });

  test('it bears one crash before the start, but not three', async () => {
    const { client, cluster, clock, playNimbus, track } = await stage();
    playNimbus(starting);
    const submitting = track(client.submitBundle(bundle));
    const crash = { message: 'exit code 3', crashed: true, at: 0 };
    await cluster.errors.add('run1', [{ ...crash, count: 1 }]);
    await clock.advance(5000);
    expect(submitting.settled).toBe(false);
    await cluster.errors.add('run1', [{ ...crash, count: 2 }]);
    await expect(submitting.result()).rejects.toThrow(/cannot start.*exit code 3/);
  });

  test('args too large for a message are refused before anything is stored', async () => {
    const { client, cluster } = await stage();
    const args = { text: 'x'.repeat(2_000_000) };
    await expect(client.submitBundle({ ...bundle, args })).rejects.toThrow(/args and graph.*over the limit/);
    expect(await cluster.bundles.names()).toEqual([]);
  });
});

describe('wait', () => {
  test("it outlasts an outage, and counts only its own run's dead letters", async () => {
    const { client, cluster, clock, line, write, track } = await stage();
    await write();
    await cluster.deadLetters.add(letter('a'));
    await cluster.deadLetters.add(letter('b', { run: 'earlier' }));
    const statuses = new Set();
    const waiting = track(client.wait('demo', { onProgress: ({ status }) => statuses.add(status) }));
    await clock.advance(1000);
    line.setUp(false);
    await write({ outcome: { kind: 'completed' } });
    await clock.advance(120_000);
    line.setUp(true);
    expect(await waiting.result()).toEqual({ name: 'demo', run: 'run1', deadLetters: 1 });
    expect([...statuses]).toEqual(['active', 'disconnected']);
  });

  test('a failure is one line, with passwords masked', async () => {
    const { client, write, track } = await stage();
    const error = {
      component: 'count',
      hook: 'prepare',
      message: 'no pg://u:pw@db\nat all',
      location: 'a.ts:3',
    };
    await write({ outcome: { kind: 'failed', error } });
    await expect(track(client.wait('demo')).result()).rejects.toThrow(
      'topology "demo" failed: count.prepare: no pg://u:***@db at all (a.ts:3)',
    );
  });

  test('it does not take a later run of the same name for its own', async () => {
    const { client, clock, write, track } = await stage();
    await write();
    const waiting = track(client.wait('demo'));
    await clock.advance(100);
    await write({ run: 'run2', outcome: { kind: 'completed' } });
    await expect(waiting.result()).rejects.toThrow('was killed');
  });

  test('a signal ends it at once', async () => {
    const { client, clock, write, track } = await stage();
    await write();
    const stopping = new AbortController();
    const waiting = track(client.wait('demo', { signal: stopping.signal }));
    await clock.advance(3100);
    stopping.abort(new Error('enough'));
    await expect(waiting.result(0)).rejects.toThrow('enough');
  });
});

test('kill resolves only when the record and the last process are gone', async () => {
  const { client, cluster, clock, playNimbus, write, track } = await stage();
  await write();
  await cluster.supervisorBeats.put(
    'a',
    supervisorBeat([{ slot: 0, topology: 'demo', run: 'run1', pid: 7 }]),
  );
  const heard = playNimbus({ wanted: 'killed' });
  const killing = track(client.kill('demo', { drainLimit: '30s' }));
  await clock.advance(1000);
  await cluster.topologies.erase('demo', (await cluster.topologies.get('demo')).revision);
  await clock.advance(2000);
  expect(killing.settled).toBe(false);
  await cluster.supervisorBeats.put('a', supervisorBeat([]));
  await killing.result(1000);
  expect(heard).toMatchObject([{ type: 'kill', run: 'run1', drainLimitMs: 30_000 }]);
});

test('a deactivate that a later command overrides says so', async () => {
  const { client, clock, playNimbus, write, track } = await stage();
  playNimbus({ wanted: 'inactive', command: 2 });
  const deactivating = track(client.deactivate('demo'));
  await clock.advance(1000);
  await write({ wanted: 'active', command: 3 });
  await expect(deactivating.result()).rejects.toThrow('made active again by a later command');
});

test('status shows counts, and a stuck tuple with the ways out', async () => {
  const { client, cluster, write } = await stage();
  await write({ wantedWorkers: 2 });
  await cluster.workerBeats.put('w1', {
    format: 1,
    rssBytes: 1,
    counts: [{ component: 'count', emitted: 0, executed: 12, replayed: 0 }],
    stuck: [{ component: 'count', hook: 'execute', tuple: '{ n: 1 }', message: 'no', attempts: 4, since: 0 }],
  });
  expect(await client.status('demo')).toMatchObject({
    note: expect.stringContaining('1 of the 2 workers it wants, for lack of free slots'),
    components: [{ name: 'words' }, { name: 'count', tasks: 4, executed: 12 }],
    stuck: [{ worker: 'a:0', attempts: 4, waysOut: expect.stringContaining('natstorm skip demo count') }],
  });
});

test('a name that would be a wildcard is refused', async () => {
  const { client, cluster } = await stage();
  await cluster.deadLetters.add(letter('a'));
  await expect(client.deadLetters.purge('*')).rejects.toThrow('not a legal topology name');
  expect(await client.deadLetters.list('demo')).toHaveLength(1);
});
