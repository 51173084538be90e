import { describe, expect, test } from 'vitest';
import { AuditedStream } from '../chaos/audited-stream.js';
import { alwaysFailing, oftenFailing } from '../chaos/faults/failing-bolt.js';
import { poisonRetried, poisonSkipped } from '../chaos/faults/poison-tuple.js';
import { blockedLoop, slowBolt } from '../chaos/faults/slow-bolt.js';
import { killWorkers } from '../support/real-cluster.js';
import { sharedCluster, survive } from './fault-cases.js';

// One host, so that Nimbus has nothing to even out as topologies come and go.
const shared = sharedCluster({ supervisors: 1, slots: 24 });

describe.concurrent('a bolt in trouble', () => {
  for (const fault of [slowBolt, blockedLoop, alwaysFailing, oftenFailing, poisonRetried, poisonSkipped])
    test(fault.claim, () => survive(fault, shared.cluster));

  test('dead letters outlive their topology, and can be listed, replayed and purged', async () => {
    const { cluster } = shared;
    const options = { name: 'picky', workers: 1 };
    const reject = async (on: number[]) => {
      const stream = await AuditedStream.start(cluster, { ...options, trouble: { kind: 'reject', on } });
      await stream.audit({ once: true, dead: on });
    };
    await reject([3, 5]);
    const letters = await cluster.json('dead-letters', 'picky');
    expect(letters.toSorted((a, b) => a.tuple.n - b.tuple.n)).toMatchObject([
      { component: 'relay', tuple: { lane: 0, n: 3 }, error: 'will not take 3' },
      { component: 'relay', tuple: { lane: 0, n: 5 }, error: 'will not take 5' },
    ]);

    const mended = await AuditedStream.start(cluster, options);
    await cluster.run('dead-letters', 'picky', '--replay');
    await mended.audit();
    const arrivals = (n: number) =>
      mended.ledger.deliveries.filter((tuple) => tuple.lane === 0 && tuple.n === n);
    expect([3, 4, 5].map((n) => arrivals(n).length)).toEqual([2, 1, 2]);

    await reject([1]);
    await cluster.run('dead-letters', 'picky', '--purge');
    expect(await cluster.client.deadLetters.list('picky')).toEqual([]);
  });
});

describe.concurrent('a tuple that kills its worker', () => {
  const deaths = [
    { kind: 'loop', error: /event loop was blocked/ },
    { kind: 'exit', error: /process\.exit\(3\)/ },
    { kind: 'uncaught', error: /uncaught error: nobody catches/ },
  ] as const;

  for (const thread of [undefined, 'true'] as const) {
    for (const { kind, error } of deaths) {
      test(`by ${kind}${thread ? ' on a thread' : ''} is named by component, and is not lost`, async () => {
        const { cluster } = shared;
        const stream = await AuditedStream.start(cluster, { workers: 1, args: { thread, timeout: '5s' } });
        stream.trouble({ kind });
        const crash = await stream.until('to report its crash', async () =>
          (await cluster.client.errors(stream.name)).find(({ crashed }) => crashed),
        );
        expect(crash).toMatchObject({ component: 'relay', message: expect.stringMatching(error) });
        stream.trouble(undefined);
        await stream.audit();
      });
    }
  }

  test('has the worker restarted ever more slowly', async () => {
    const stream = await AuditedStream.start(shared.cluster, { workers: 1 });
    stream.trouble({ kind: 'exit' });
    // A worker that is slow to reach its tuple does not die young, and then the pauses start over.
    await stream.until('to die a fifth time or more, a second after the last', () =>
      stream.ledger.events('trouble').some(({ at }, n, deaths) => n >= 4 && at - deaths[n - 1].at >= 1000),
    );
    stream.trouble(undefined);
    await stream.audit();
  });
});

describe.concurrent('thread: true', () => {
  test('gives the same results and logs, with resources of its own in each thread', async () => {
    const stream = await AuditedStream.start(shared.cluster, { workers: 1, args: { thread: 'true' } });
    await stream.audit({ once: true, sameWorkers: true });
    const threads = (type: 'resource-opened' | 'resource-closed') =>
      stream.ledger
        .events(type)
        .map(({ thread }) => thread)
        .sort();
    // The main thread, and one for each of the relay's two executors.
    expect(threads('resource-opened')).toHaveLength(3);
    expect(new Set(threads('resource-opened')).size).toBe(3);
    expect(threads('resource-closed')).toEqual(threads('resource-opened'));
    const output = shared.cluster.workerOutput(stream.name);
    for (const index of [0, 1, 2, 3]) {
      expect(output).toMatch(new RegExp(`"topology":"${stream.name}".*"relay ${index} logs"`));
      expect(output).toContain(`relay ${index} prints\n`);
    }
  });

  test("shows a throw with the user's line, and lets the tuple be skipped", async () => {
    const trouble = { kind: 'throw' as const, on: [4] };
    const stream = await AuditedStream.submit(shared.cluster, {
      workers: 1,
      trouble,
      args: { thread: 'true' },
    });
    const { stuck } = await stream.status('to be stuck', ({ stuck }) => stuck.length > 0);
    expect(stuck).toMatchObject([
      { component: 'relay', message: 'cannot digest 4', location: expect.stringMatching(/topology\.ts:\d+/) },
    ]);
    expect(await shared.cluster.client.skip(stream.name, 'relay')).toBe(1);
    await stream.audit({ once: true, sameWorkers: true, dead: [4] });
  });

  for (const tally of [undefined, 'true'] as const) {
    test(`${tally ? "keeps a stateful bolt's counts exact" : 'loses nothing'} through a rebalance and kill -9`, async () => {
      const { cluster } = shared;
      const stream = await AuditedStream.start(cluster, { args: { thread: 'true', tally } });
      await stream.flows(60);
      await cluster.client.rebalance(stream.name, { parallelism: { [tally ? 'tally' : 'relay']: 3 } });
      await stream.flows(60);
      await killWorkers(
        cluster
          .workers()
          .filter(({ topology }) => topology === stream.name)
          .slice(0, 1),
      );
      await stream.audit();
    });
  }
});
