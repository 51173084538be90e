import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../src/bundle/format.js';
import { ORPHAN_GRACE_MS, SWEEP_INTERVAL_MS, TOMBSTONE_MS } from '../../../src/nimbus/reconciler/sweeper.js';
import { MAX_WAITING_REQUESTS } from '../../../src/nimbus/requests/request-handler.js';
import { Rig, runningCluster } from '../../support/daemon-rig.js';
import { chain } from '../../support/graphs.js';

const stored = (rig: Rig) => {
  const { submissions, bundles, errors } = rig.client;
  return rig.run(Promise.all([submissions.ids(), bundles.names(), errors.ids()]));
};
const addError = (rig: Rig, run: string) =>
  rig.run(rig.client.errors.add(run, [{ message: 'oops', at: 0, count: 1 }]));
const code = Buffer.from('code');
const reference = { object: 'big', digest: digestOf(code), size: code.length };

describe('submit', () => {
  it('runs the topology on interleaved slots', async () => {
    const { rig, a, b } = await runningCluster({ workers: 3 });
    expect(await rig.slots()).toEqual(['a:0', 'b:0', 'a:1']);
    expect([a.host.alive.length, b.host.alive.length]).toEqual([2, 1]);
    expect(a.host.installs).toEqual([digestOf(code)]);
    expect(rig.logs).toEqual([]);
  });

  it('takes a bundle in base64, or from the object store', async () => {
    const { rig, a } = await runningCluster({ bundle: code.toString('base64') });
    await rig.run(rig.client.bundles.put('big', code));
    await rig.submit({ name: 'second', bundle: reference });
    await rig.untilStatus('active', 'second');
    expect(a.host.installs).toEqual([digestOf(code)]);
  });

  it.each([
    ['a running name', { name: 'top' }, /"top" is already running/],
    ['a bad graph', { graph: chain({ s: { parallelism: 3, tasks: 2 } }) }, /more executors \(3\) than tasks/],
    ['no workers', { workers: 0 }, /number of workers is 0/],
    ['huge args', { args: { a: 'x'.repeat(300_000) } }, /args take 300008 bytes/],
    ['an assignment too large to store', { graph: chain({ s: { parallelism: 20_000 } }) }, /fewer executors/],
    ['a missing object', { bundle: { ...reference, object: 'none' } }, /no bundle "none"/],
    ['a wrong size', { bundle: { ...reference, size: 5 } }, /size and digest/],
    ['a wrong digest', { bundle: { ...reference, digest: '0'.repeat(64) } }, /size and digest/],
    ['an oversized bundle', { bundle: { ...reference, size: 2 ** 30 } }, /over the limit/],
  ])('refuses %s, and stores nothing', async (_, request, message) => {
    const { rig } = await runningCluster();
    await rig.run(rig.client.bundles.put('big', code));
    const before = await stored(rig);
    await expect(rig.submit({ name: 'other', ...request })).rejects.toThrow(message);
    expect(await stored(rig)).toEqual(before);
    expect(rig.logs).toEqual([]);
  });

  it('refuses what the bundle check rejects', async () => {
    const rig = await Rig.open();
    await rig.nimbus({ checkBundle: () => Promise.reject(new Error('it is not gzip')) });
    await expect(rig.submit()).rejects.toThrow('it is not gzip');
  });

  it('holds up later requests while its code is checked, but not the repair of a failure', async () => {
    const { rig, leader, b } = await runningCluster();
    await rig.run(leader.nimbus.stop());
    let finishCheck;
    await rig.nimbus({ checkBundle: () => new Promise((_, reject) => (finishCheck = reject)) });
    const { actors, addresses } = rig.client;
    const answers = [];
    const send = (request) =>
      actors.ask(addresses.nimbus, request, 60_000).then(
        () => answers.push(request.id),
        (error) => answers.push(error.message),
      );
    void send({ type: 'submit', id: 'slow', name: 'slow', graph: chain({ source: {} }), bundle: code });
    const later = Array.from({ length: MAX_WAITING_REQUESTS }, (_, n) => `later-${n}`);
    for (const id of [...later, 'one too many']) {
      void send({ type: 'log-level', id, name: 'top', level: 'warn' });
      await rig.clock.advance(1);
    }
    b.die();
    await rig.until(async () => String(await rig.slots()) === 'a:0,a:1', 8000);
    expect(answers.splice(0)).toEqual(['256 requests are waiting for Nimbus: try again later']);
    finishCheck(new Error('it is not gzip'));
    await rig.until(() => answers.length > later.length);
    expect(answers).toEqual(['it is not gzip', ...later]);
  });

  it('takes effect once when repeated, even to a new leader', async () => {
    const { rig, leader } = await runningCluster({ id: 'once' });
    await rig.run(leader.nimbus.stop());
    await rig.nimbus();
    expect(await rig.submit({ id: 'once' })).toEqual({
      action: 'create',
      name: 'top',
      run: (await rig.record()).run,
    });
    expect((await stored(rig))[0]).toHaveLength(1);
  });

  it('is accepted on a repeat when its write applied but went unanswered', async () => {
    const rig = await Rig.open();
    const { life } = await rig.nimbus();
    let lost = 0;
    let written = false;
    life.carry = ({ kind, target }, arrive) => {
      const record = target.endsWith('topology.top');
      written ||= record && kind === 'write';
      if (!(written && record && kind === 'reply' && lost++ === 0)) arrive();
    };
    const { run } = await rig.submit();
    expect(lost).toBeGreaterThan(0);
    expect((await rig.record()).run).toBe(run);
  });

  it('replaces a completed run, and clears up after it', async () => {
    const { rig } = await runningCluster({ workers: 4 });
    const old = await rig.edit(() => ({ outcome: { kind: 'completed' } }));
    await addError(rig, old.run);
    await rig.submit({ workers: 4 });
    await rig.untilStatus('active');
    const record = await rig.record();
    expect(record.run).not.toBe(old.run);
    expect(await stored(rig)).toEqual([[record.submission], [expect.any(String)], []]);
  });

  it('waits for slots, which go to the older submission first', async () => {
    const rig = await Rig.open();
    await rig.nimbus();
    await rig.submit({ name: 'older' });
    await rig.submit({ name: 'newer' });
    expect(await rig.status('older')).toBe('waiting');
    await rig.supervisor('a');
    await rig.untilStatus('active', 'older', 1000);
    expect(await rig.status('newer')).toBe('waiting');
    await rig.edit(() => ({ outcome: { kind: 'completed' } }), 'older');
    await rig.untilStatus('active', 'newer', 2000);
  });
});

describe('commands', () => {
  it('deactivate and activate, and a late repeat undoes nothing', async () => {
    const { rig } = await runningCluster();
    await rig.ask({ type: 'deactivate', id: 'off', drainLimitMs: 7 });
    await rig.untilStatus('inactive');
    await rig.ask({ type: 'activate' });
    await rig.ask({ type: 'deactivate', id: 'off' });
    expect(await rig.record()).toMatchObject({ wanted: 'active', command: 2, drainLimitMs: 7 });
  });

  it('are refused for a topology that is missing or has ended', async () => {
    const { rig } = await runningCluster();
    await expect(rig.ask({ type: 'kill', name: 'nope' })).rejects.toThrow('there is no topology "nope"');
    await rig.edit(() => ({ outcome: { kind: 'completed' } }));
    await expect(rig.ask({ type: 'activate' })).rejects.toThrow('"top" has completed');
  });
});

describe('kill', () => {
  it('leaves no process and no record, but the dead letters', async () => {
    const { rig, a, b } = await runningCluster();
    const { run } = await rig.record();
    await addError(rig, run);
    const letter = { format: 1, topology: 'top', run, id: 'x', at: 0, component: 'sink', taskIndex: 0 };
    await rig.run(rig.client.deadLetters.add(letter));
    await rig.ask({ type: 'kill', id: 'k' });
    await rig.untilStatus(undefined);
    expect([...a.host.alive, ...b.host.alive]).toEqual([]);
    await rig.until(async () => (await stored(rig)).flat().length === 0, 1000);
    expect(await rig.run(rig.client.deadLetters.count('top'))).toBe(1);
    expect(await rig.ask({ type: 'kill', id: 'k' })).toEqual({ name: 'top', run });
  });

  it('spares a newer run than the one it names', async () => {
    const { rig } = await runningCluster();
    await rig.ask({ type: 'kill', run: 'earlier' });
    expect(await rig.status()).toBe('active');
  });

  it('spares a stored bundle that another topology uses', async () => {
    const { rig } = await runningCluster();
    await rig.run(rig.client.bundles.put('big', code));
    for (const name of ['one', 'two']) await rig.submit({ name, bundle: reference });
    await rig.ask({ type: 'kill', name: 'one' });
    await rig.untilStatus(undefined, 'one');
    await rig.clock.advance(1000);
    expect((await stored(rig))[1]).toContain('big');
  });

  it('is forced when a worker is missing', async () => {
    const { rig, a } = await runningCluster();
    a.die();
    await rig.ask({ type: 'kill' });
    await rig.untilStatus(undefined, 'top', 8000);
  });

  it.each([
    [{ type: 'kill' }, undefined],
    [{ type: 'rebalance', workers: 1 }, 'recovering'],
  ])('like a move, is forced past its limits: %o', async (request, status) => {
    const { rig } = await runningCluster();
    rig.stuck = true;
    await rig.ask({ ...request, drainLimitMs: 10_000 });
    expect(await rig.untilStatus(status, 'top', 40_000)).toBeGreaterThan(30_000);
  });
});

describe('a request that is repeated after its topology is gone', () => {
  const names = (rig: Rig) => rig.run(rig.client.topologies.names());

  async function killedUnderAnotherNimbus(before = async (_rig: Rig): Promise<unknown> => undefined) {
    const { rig, leader } = await runningCluster({ id: 'start' });
    const { run } = await rig.record();
    await before(rig);
    await rig.ask({ type: 'kill', id: 'stop' });
    await rig.untilStatus(undefined);
    await rig.run(leader.nimbus.stop());
    await rig.nimbus();
    return { rig, run };
  }

  it('starts nothing, and gets its first answer', async () => {
    const unchanged = { id: 'unchanged', update: true };
    const { rig, run } = await killedUnderAnotherNimbus((rig) => rig.submit(unchanged));
    // A stored bundle goes with its topology.
    expect(await rig.submit({ id: 'start', bundle: reference })).toEqual({
      name: 'top',
      run,
      action: 'create',
    });
    expect(await rig.submit(unchanged)).toEqual({ name: 'top', run, action: 'none' });
    expect(await rig.status()).toBeUndefined();
  });

  it('leaves a later run of that name alone', async () => {
    const { rig, run } = await killedUnderAnotherNimbus();
    await rig.submit();
    await rig.untilStatus('active');
    expect(await rig.ask({ type: 'kill', id: 'stop' })).toEqual({ name: 'top', run });
    expect(await rig.submit({ id: 'start' })).toMatchObject({ run });
    expect(await rig.status()).toBe('active');
  });

  it('is known for longer than a client repeats it, and then nothing is left', async () => {
    const { rig, run } = await killedUnderAnotherNimbus();
    await rig.clock.advance(100_000);
    expect(await rig.submit({ id: 'start' })).toMatchObject({ run });
    await rig.clock.advance(TOMBSTONE_MS + SWEEP_INTERVAL_MS - 100_000);
    expect([await names(rig), rig.logs]).toEqual([[], []]);
  });

  it('is not undone by its first write, which arrives only then', async () => {
    const rig = await Rig.open();
    const { life } = await rig.nimbus();
    let late: (() => void) | undefined;
    life.carry = ({ kind, target }, arrive) => {
      if (!late && kind === 'write' && target.endsWith('topology.top')) late = arrive;
      else arrive();
    };
    await rig.submit();
    await rig.ask({ type: 'kill' });
    await rig.untilStatus(undefined);
    late();
    await rig.clock.advance(1000);
    expect(await rig.status()).toBeUndefined();
  });
});

describe('rebalance', () => {
  const finishing = { graph: chain({ source: { parallelism: 2 }, total: { finishes: true, tasks: 2 } }) };

  it('changes workers and executors through a move, and keeps the old processes', async () => {
    const { rig } = await runningCluster();
    const before = await rig.record();
    await rig.ask({ type: 'rebalance', workers: 4, parallelism: { sink: 4 } });
    expect(await rig.status()).toBe('rebalancing');
    await rig.untilStatus('active');
    const { workers } = await rig.record();
    expect(workers.map(({ executors }) => executors.filter((e) => e.component === 'sink').length)).toEqual([
      1, 1, 1, 1,
    ]);
    expect(workers.slice(0, 2).map(({ token }) => token)).toEqual(before.workers.map(({ token }) => token));
  });

  it("spreads over today's hosts, and then has nothing to move", async () => {
    const { rig } = await runningCluster({ workers: 3 });
    await rig.supervisor('c');
    await rig.ask({ type: 'rebalance' });
    await rig.untilStatus('active');
    expect(await rig.slots()).toEqual(['a:0', 'b:0', 'c:0']);
    await rig.ask({ type: 'rebalance' });
    expect(await rig.status()).toBe('active');
  });

  it.each([
    [{ parallelism: { nope: 2 } }, /no component "nope"; it has "source", "total"/],
    [{ parallelism: { total: 3 } }, /more executors \(3\) than tasks \(2\)/],
    [{ parallelism: { total: 2 } }, undefined],
    [{ workers: 1.5 }, /number of workers is 1.5/],
  ])('judges %o', async (request, message) => {
    const { rig } = await runningCluster(finishing);
    const answer = expect(rig.ask({ type: 'rebalance', ...request }));
    await (message ? answer.rejects.toThrow(message) : answer.resolves.toMatchObject({ name: 'top' }));
  });

  it('refuses to move a finishing bolt that has started', async () => {
    const { rig } = await runningCluster({
      graph: chain({ source: {}, total: { finishes: true, parallelism: 2 } }),
    });
    await expect(rig.ask({ type: 'rebalance', workers: 1 })).rejects.toThrow(/would move bolt "total"/);
    expect(await rig.record()).toMatchObject({ wantedWorkers: 2 });
  });

  it('refuses to deal the tasks of a finishing bolt among other threads', async () => {
    const { rig } = await runningCluster({
      graph: chain({ source: {}, total: { finishes: true, thread: true, tasks: 2 } }),
    });
    const rebalance = (total: number) => rig.ask({ type: 'rebalance', parallelism: { total } });
    await expect(rebalance(2)).rejects.toThrow(/bolt "total" between threads/);
    await expect(rebalance(1)).resolves.toMatchObject({ name: 'top' });
  });

  it('refuses while a move is under way, and that move survives a crash of Nimbus', async () => {
    const { rig, leader } = await runningCluster();
    rig.stuck = true;
    await rig.ask({ type: 'rebalance', workers: 4 });
    await expect(rig.ask({ type: 'rebalance' })).rejects.toThrow(/already being rebalanced/);
    leader.life.kill();
    rig.stuck = false;
    await rig.untilStatus('active');
    expect(await rig.slots()).toHaveLength(4);
  });
});

it('sweeps what nothing points to, after a grace period', async () => {
  const rig = await Rig.open();
  await rig.nimbus();
  await rig.submit();
  const needed = await stored(rig);
  await rig.run(rig.client.bundles.put('orphan', code));
  await addError(rig, 'orphan');
  await rig.clock.advance(ORPHAN_GRACE_MS - 1000);
  expect((await stored(rig)).flat().filter((id) => id === 'orphan')).toHaveLength(2);
  await rig.clock.advance(130_000);
  expect(await stored(rig)).toEqual(needed);
});
