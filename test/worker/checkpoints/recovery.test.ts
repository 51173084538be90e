import { bolt, spout } from 'natstorm';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Checkpoints } from '../../../src/cluster/stores/checkpoints.js';
import { warningsOf } from '../../../src/graph/validate.js';
import { buildBlueprint } from '../../../src/graph/blueprint.js';
import { topology } from '../../../src/api/topology.js';
import { Topologies } from '../../../src/cluster/stores/topologies.js';
import { Nimbus } from '../../../src/nimbus/nimbus.js';
import { LocalRig, NAME, never, numbers, range, sorted } from '../../support/local-rig.js';
import { counted, counter, paced, table } from './stages.js';

const blobs = (rig) => rig.drive(rig.cluster.checkpoints.keys('>'));

describe('state', () => {
  test.each([false, true])(
    'follows its task through crashes, moves and a rebalance (in place: %s)',
    async (inPlace) => {
      const [rig, out] = [new LocalRig(), table()];
      await rig.submit((t) => {
        const source = t.spout('source', paced(rig, numbers(900)));
        const inputs = [source.custom(({ n }, tasks) => n % tasks)];
        const count = t.bolt('count', counter({ keys: 4, inPlace }), { inputs, tasks: 4 });
        t.bolt('sink', out.bolt, { inputs: [count.global()] });
      });
      for (const upset of [
        () => rig.crash('count'),
        () => rig.rebalance({ workers: 4, parallelism: { count: 3 } }),
        () => rig.crash('source'),
        () => rig.rebalance({ workers: 1 }),
        () => rig.crash('sink'),
      ]) {
        const written = out.rows.length;
        await rig.until(() => out.rows.length > written);
        await rig.advance(300);
        await upset();
      }
      expect(out.rows.length).toBeLessThan(900);
      await rig.wait();
      const expected = range(900).map((n) => ({ n, count: Math.floor(n / 4) + 1 }));
      expect(out.rows.toSorted((a, b) => a.n - b.n)).toEqual(expected);
    },
  );

  test('includes later changes to an object that prepare has kept', async () => {
    const [rig, out] = [new LocalRig(), table()];
    let thrown = false;
    const keeper = bolt({
      fields: ['n', 'count'],
      stateful: true,
      prepare(task) {
        const state = task.state('totals');
        return state.get('all') ?? state.set('all', { count: 0 }).get('all');
      },
      execute({ n }, out, totals) {
        out.emit({ n, count: ++totals.count });
        if (n === 350 && !thrown && (thrown = true)) throw new Error('once');
      },
    });
    await rig.chain(paced(rig, numbers(400)), keeper, out.bolt);
    await rig.advance(2500);
    await rig.crash('b1');
    await rig.wait();
    expect(out.rows).toEqual(counted(400));
  });

  test('keeps its expiry times through a crash', async () => {
    const rig = new LocalRig();
    let seen;
    const remember = bolt({
      stateful: true,
      prepare: (task) => (seen = task.state('seen', { ttl: '10s' })),
      execute: ({ n }, _out, state) => state.set(n, true),
    });
    await rig.chain(numbers(5, { end: false }), remember);
    await rig.advance(5000);
    seen = undefined;
    await rig.crash('b1');
    await rig.advance(4000);
    expect(seen.size).toBe(5);
    await rig.advance(1500);
    expect(seen.size).toBe(0);
  });

  test('that cannot be saved fails the topology, which names store, key and cause', async () => {
    const rig = new LocalRig();
    const hoarder = bolt({
      stateful: true,
      prepare: (task) => task.state('links'),
      execute: (_tuple, _out, links) => links.set('home', new URL('file:///')),
    });
    await rig.chain(numbers(1), hoarder);
    await expect(rig.wait()).rejects.toThrow(
      /b1.*"links" cannot be saved, as "home" holds an instance of URL/,
    );
  });

  test('with shuffled input and several tasks draws a warning', () => {
    const warnings = (group, tasks) => {
      const build = (t) =>
        t.bolt('count', counter(), { inputs: [t.spout('source', numbers(1))[group]('n')], tasks });
      return warningsOf(buildBlueprint(topology(NAME, build), {}).graph);
    };
    expect(warnings('shuffle', 2)).toEqual([expect.stringMatching(/"count" is stateful.*byFields/)]);
    expect([...warnings('shuffle', 1), ...warnings('byFields', 2)]).toEqual([]);
  });
});

describe('a barrier', () => {
  const holder = () =>
    bolt({
      fields: ['n'],
      prepare: () => [],
      execute: ({ n }, out, held) => held.push({ n, anchor: out.hold() }),
      flush(out, held) {
        for (const { n, anchor } of held.splice(0)) {
          out.emit({ n }, { anchors: [anchor] });
          out.ack(anchor);
        }
      },
    });
  const juggler = (rig) =>
    bolt({
      fields: ['n'],
      concurrency: 8,
      execute: ({ n }, out) => rig.sleep((n * 37) % 100).then(() => out.emit({ n })),
    });

  test.each([
    ['held tuples', holder],
    ['concurrent calls', juggler],
  ])('waits for %s, so a crash loses and repeats none', async (_what, between) => {
    const [rig, out] = [new LocalRig(), table()];
    await rig.chain(paced(rig, numbers(300)), between(rig), counter(), out.bolt);
    await rig.until(() => out.rows.length > 0);
    await rig.advance(500);
    await rig.crash('b1');
    await rig.wait();
    expect(sorted(out.rows.map(({ n }) => n))).toEqual(range(300));
    expect(out.rows.map(({ count }) => count - 1)).toEqual(range(300));
  });

  test('passes a nextTuple that awaits a quiet source, with the position from before it', async () => {
    const [rig, out] = [new LocalRig(), table()];
    const quiet = {
      ...numbers(Infinity),
      nextTuple(out, self) {
        out.emit({ n: self.next++ });
        if (self.next > 3) return never();
      },
    };
    await rig.chain(quiet, counter(), out.bolt);
    await rig.advance(2000);
    expect(await rig.positions()).toEqual([3]);
    expect(out.rows).toEqual(counted(3));
  });

  test('waits for a nextTuple that has called ready, even past the bound on unacked tuples', async () => {
    const rig = new LocalRig();
    const acked = [];
    const bulk = spout({
      fields: ['n', 'text'],
      async nextTuple(out) {
        for (const n of range(200)) {
          out.emit({ n, text: 'x'.repeat(200_000) }, { id: n });
          await out.ready();
        }
        out.end();
      },
      position: () => 0,
      ack: (id) => acked.push(id),
    });
    await rig.complete((t) => t.bolt('count', counter(), { inputs: [t.spout('source', bulk).shuffle()] }), {
      workers: 1,
    });
    expect(acked).toEqual(range(200));
  });
});

describe('checkpoints', () => {
  test('go on with Nimbus down and one spout ended', async () => {
    const starts = vi.spyOn(Nimbus.prototype, 'start');
    onTestFinished(() => starts.mockRestore());
    const [rig, out] = [new LocalRig(), table()];
    await rig.submit((t) => {
      const sources = [t.spout('short', numbers(5)), t.spout('long', paced(rig, numbers(Infinity)))];
      t.bolt('sink', out.bolt, { inputs: sources.map((source) => source.shuffle()) });
    });
    await rig.drive(starts.mock.contexts[0].stop());
    await rig.advance(5500);
    expect(out.rows.length).toBeGreaterThan(400);
    expect(sorted(await rig.positions())).toEqual([5, out.rows.length - 5]);
  });

  test('go on after a stale read finds no record', async () => {
    const [rig, out] = [new LocalRig(), table()];
    await rig.chain(paced(rig, numbers(400)), counter(), out.bolt);
    const { change } = Topologies.prototype;
    let misses = 0;
    // Only a checkpoint's write is quiet.
    const spy = vi
      .spyOn(Topologies.prototype, 'change')
      .mockImplementation(async function (name, how, options) {
        return options?.quiet && misses++ === 0 ? undefined : change.call(this, name, how, options);
      });
    onTestFinished(() => spy.mockRestore());
    await rig.wait();
    expect(misses).toBeGreaterThan(1);
    expect(out.rows).toEqual(counted(400));
  });

  test('are swept when old, and an idle topology writes none', async () => {
    const rig = new LocalRig();
    await rig.chain(paced(rig, numbers(300, { end: false })), counter(), table().bolt);
    await rig.advance(15_000);
    const stored = async () => [
      await blobs(rig),
      (await rig.drive(rig.cluster.topologies.get(NAME))).revision,
    ];
    const before = await stored();
    const { checkpoint, run } = (await rig.drive(rig.cluster.topologies.get(NAME))).value;
    const { segments } = await rig.drive(
      new Checkpoints(rig.cluster.checkpoints, run).manifest(checkpoint.stamp),
    );
    expect([before[0].length, segments.length <= 3]).toEqual([segments.length + 1, true]);
    await rig.advance(15_000);
    expect(await stored()).toEqual(before);

    // A write that had timed out lands after the sweep.
    await rig.drive(rig.cluster.checkpoints.put(`${run}.1.1.manifest.0`, new Uint8Array(1)));
    await rig.advance(15_000);
    expect(await stored()).toEqual(before);
  });

  const flip = async (bucket, key) => {
    const { value } = await bucket.get(key);
    await bucket.put(key, value.with(-1, value.at(-1) ^ 1));
  };
  const erase = (bucket, key) => bucket.erase(key);

  test.each([
    ['segment', 'damaged', flip],
    ['segment', 'missing', erase],
    ['manifest', 'damaged', flip],
    ['manifest', 'missing', erase],
  ])('fail the topology when a %s blob is %s', async (kind, cause, spoil) => {
    const rig = new LocalRig();
    await rig.chain(numbers(5, { end: false }), counter());
    await rig.advance(2000);
    for (const key of await blobs(rig))
      if (key.includes(kind)) await rig.drive(spoil(rig.cluster.checkpoints, key));
    rig.disk.files.clear();
    await rig.crash('b1');
    await expect(rig.wait()).rejects.toThrow(
      new RegExp(`cannot be restored, as \\S+${kind}\\S* is ${cause}: .*--fresh`),
    );
  });
});

describe('a spout', () => {
  const forgetful = { ...numbers(5, { end: false }), position: undefined };

  test('with no position is refused', async () => {
    await expect(new LocalRig().chain(forgetful, counter())).rejects.toThrow(
      /"source" has no position.*rewindable: false/,
    );
  });

  test('that says it cannot rewind is accepted, and named in status', async () => {
    const [rig, out] = [new LocalRig(), table()];
    await rig.chain({ ...forgetful, rewindable: false }, counter(), out.bolt);
    await rig.advance(2000);
    expect(out.rows).toEqual(counted(5));
    expect(await rig.status()).toMatchObject({ guarantee: 'exactly-once', cannotRewind: ['source'] });
  });

  test('that throws after emitting is opened again at its checkpoint', async () => {
    const [rig, out, source] = [new LocalRig(), table(), numbers(200)];
    let thrown = false;
    function nextTuple(out, self) {
      source.nextTuple(out, self);
      if (self.next === 150 && !thrown && (thrown = true)) throw new Error('once');
    }
    await rig.chain(paced(rig, { ...source, nextTuple }), counter(), out.bolt);
    await rig.wait();
    expect(out.rows).toEqual(counted(200));
  });
});

test('a lookup that names a checkpoint which was never taken changes nothing', async () => {
  const rig = new LocalRig();
  const source = spout({
    fields: ['n'],
    open: (task) => ({ n: task.position ?? 0 }),
    nextTuple: async (out, self) => (await rig.sleep(200), out.emit({ n: self.n++ })),
    position: ({ n }) => n,
  });
  const latest = bolt({
    stateful: true,
    prepare: (task) => task.state('latest'),
    execute: ({ n }, _out, state) => void state.set('n', n),
  });
  await rig.submit(
    (t) => t.bolt('latest', latest, { inputs: [t.spout('source', source).global()], tasks: 1 }),
    {
      workers: 1,
    },
  );
  await rig.advance(5000);
  const { actors, addresses, topologies } = rig.cluster;
  const { generation, workers } = (await rig.drive(topologies.get(NAME))).value;
  const request = { type: 'lookup', component: 'latest', keys: ['n'], generation, checkpoint: 1e9 };
  await rig.drive(actors.ask(addresses.watch(workers[0].token), request, 1000));
  await rig.advance(30_000);
  // Each of those 30 commits has still removed the segment that it replaced.
  expect(rig.disk.files.size).toBeLessThan(10);
});
