// Whole replicas, each a Nimbus, a supervisor and a worker, on the simulated clock.
import { bolt, fatal, topology } from 'natstorm';
import { expect, test } from 'vitest';
import { Client } from '../../src/client/client.js';
import { dryRun } from '../../src/client/code-request.js';
import { LocalHost } from '../../src/local/local-host.js';
import { Definitions } from '../../src/local/testing/definitions.js';
import { Nimbus } from '../../src/nimbus/nimbus.js';
import { Replica } from '../../src/replica/replica.js';
import { Rig } from '../support/daemon-rig.js';
import { gated, keeper, shares } from '../support/update-rig.js';

async function served() {
  const rig = await Rig.open();
  const client = new Client(rig.client);
  const definitions = new Definitions();
  const gate = { upTo: 0 };

  /** The code of a version. Each number is kept with the version that got it. */
  function code(version: string, keep = keeper(version), options = {}) {
    const job = topology('top', (t) => {
      const source = t.spout('source', gated(gate));
      t.bolt('keep', keep, { inputs: [source.byFields('key')], parallelism: 'workers', tasks: 4 });
    });
    return { ...definitions.bundle(job), fingerprint: version, ...options };
  }

  async function start(id: string, code) {
    const lives = [rig.newLife()];
    const connect = async () => {
      const life = rig.newLife();
      lives.push(life);
      return { cluster: await rig.open(life), close: async () => life.kill() };
    };
    const cluster = await rig.run(rig.open(lives[0]));
    const nimbus = new Nimbus(cluster, { host: id, pid: 1 });
    const replica = new Replica(cluster, code, { id, host: new LocalHost(connect, definitions, {}) });
    await rig.run(nimbus.start());
    await rig.run(replica.start());
    return {
      problem: () => replica.problem,
      leave: () => rig.run(replica.leave().then(() => nimbus.stop())),
      crash: () => lives.forEach((life) => life.kill()),
    };
  }

  const hosts = async () => (await rig.record())?.workers.map(({ supervisor }) => supervisor).sort();
  return {
    rig,
    gate,
    client,
    code,
    start,
    /** Waits until the job is active on just these replicas, and then lets ten more numbers through. */
    async flowOn(...ids: string[]) {
      await rig.until(async () => {
        const isThere = `${await hosts()}` === `${ids}` && (await rig.record()).wantedWorkers === ids.length;
        return isThere && (await rig.status()) === 'active';
      });
      gate.upTo += 10;
      await rig.clock.advance(2500);
    },
    async kept() {
      const { entries } = await rig.run(client.state('top', 'keep'));
      return entries.flatMap(({ value }) => value).sort(([a], [b]) => a - b);
    },
  };
}

const throwing = (isDown: () => boolean) =>
  keeper('new', {
    prepare(task) {
      if (isDown()) throw new Error('no database');
      return task.state('seen');
    },
  });

test('the workers follow the replicas, through a crash and down to none', async () => {
  const { rig, client, code, start, flowOn, kept } = await served();
  const old = code('old');
  const a = await start('a', old);
  await flowOn('a');
  const [b, c] = [await start('b', old), await start('c', old)];
  await flowOn('a', 'b', 'c');
  expect((await rig.record()).parallelism).toContainEqual({ component: 'keep', executors: 3 });
  await expect(rig.run(client.rebalance('top', { workers: 1 }))).rejects.toThrow('follow its replicas');
  a.crash();
  await flowOn('b', 'c');
  await Promise.all([b.leave(), c.leave()]);
  expect(await rig.status()).toBe('waiting');
  expect((await rig.run(client.status('top'))).note).toContain('waiting for a replica');
  const d = await start('d', old);
  await flowOn('d');
  expect(d.problem()).toBeUndefined();
  expect(await kept()).toEqual(shares({ old: 40 }));
});

test('replicas beyond the executors stand by, and move nothing', async () => {
  const { rig, code, start } = await served();
  const old = code('old');
  const replicas = [];
  for (const id of 'abcdef') replicas.push(await start(id, old));
  await rig.until(async () => (await rig.slots()).length === 5 && (await rig.status()) === 'active');
  const { generation } = await rig.record();
  await rig.clock.advance(15_000);
  expect(await rig.record()).toMatchObject({ generation, wantedWorkers: 5 });
  expect(replicas.filter((replica) => replica.problem())).toEqual([]);
});

test('new code runs on the new replicas, and only a new revision brings the old back', async () => {
  const { rig, client, code, start, flowOn, kept } = await served();
  const [old, next] = [code('old'), code('new')];
  const [a, b] = [await start('a', old), await start('b', old)];
  await flowOn('a', 'b');
  const [c, d] = [await start('c', next), await start('d', next)];
  await flowOn('c', 'd');
  expect([a, b, c, d].filter((replica) => replica.problem())).toEqual([]);
  expect((await rig.record()).receipts.filter(({ action }) => action === 'update')).toHaveLength(1);

  // Even with nothing else left, an old replica runs the new code.
  for (const replica of [a, b, c, d]) await replica.leave();
  const e = await start('e', old);
  await flowOn('e');
  expect(e.problem()).toContain('a new --revision');
  const late = { update: true, release: { id: 'old', number: 1 } };
  await expect(rig.submit(late)).rejects.toThrow('release 1 is older than release 2');
  await expect(rig.run(client.updateBundle(old))).rejects.toThrow('takes its code from its replicas');
  await expect(rig.run(dryRun(client['handle'], 'update', old))).rejects.toThrow('from its replicas');
  expect(await rig.run(client.dryRun({ ...old, update: true }))).toBe('update');

  await start('f', code('back', keeper('back'), { fingerprint: 'old', revision: 'again' }));
  await flowOn('f');
  expect(await kept()).toEqual(shares({ old: 10, new: 20, back: 10 }));
});

test('code that is refused, or does not start, leaves the old running, and its replicas not ready', async () => {
  const { rig, code, start, flowOn, kept } = await served();
  const a = await start('a', code('old'));
  await flowOn('a');
  const refused = await start('b', code('stateless', bolt({ execute() {} })));
  let isDown = true;
  const next = code(
    'new',
    throwing(() => isDown),
  );
  const failing = [await start('c', next), await start('d', next)];
  await rig.until(() => failing.every((replica) => replica.problem().includes('no database')));
  await flowOn('a');
  const { generation } = await rig.record();
  await rig.clock.advance(20_000);
  expect(await rig.record()).toMatchObject({ generation });
  expect(a.problem()).toBeUndefined();
  expect(refused.problem()).toMatch(/release 2 is refused: .* --drop-state keep/);
  const errors = rig.logs.filter(({ level }) => level === 'error').map(({ message }) => message);
  expect(errors.join()).toMatch(/release 2 is refused.*release 3 failed.*no database/);

  isDown = false;
  await start('e', next);
  await flowOn('c', 'd', 'e');
  expect(failing.filter((replica) => replica.problem())).toEqual([]);
  expect(await kept()).toEqual(shares({ old: 20, new: 10 }));
});

test('a first start is tried until it works, and a kill holds until a new release', async () => {
  const { rig, client, code, start, flowOn, kept } = await served();
  let isDown = true;
  const first = code(
    'new',
    throwing(() => isDown),
  );
  const a = await start('a', first);
  await rig.until(() => a.problem().includes('no database'));
  isDown = false;
  await flowOn('a');
  await rig.run(client.kill('top'));
  await rig.clock.advance(10_000);
  expect([await rig.status(), a.problem()]).toEqual(['killed', expect.stringContaining('was killed')]);
  expect((await rig.run(client.status('top'))).note).toContain('a new --revision to go on');
  await expect(rig.run(client.activate('top'))).rejects.toThrow('a new --revision to go on');
  const b = await start('b', first);
  await rig.clock.advance(10_000);
  expect([await rig.status(), b.problem()]).toEqual(['killed', expect.stringContaining('was killed')]);
  await start('c', { ...first, revision: 'again' });
  await flowOn('c');
  expect(await kept()).toEqual(shares({ new: 20 }));
});

test('once a job is purged, neither its code nor older code comes back with a replica that restarts', async () => {
  const { rig, client, code, start, flowOn } = await served();
  const [old, next] = [code('old'), code('new')];
  await start('a', old);
  await flowOn('a');
  await start('b', next);
  await flowOn('b');
  await rig.run(client.kill('top', { purge: true }));
  const restarted = [await start('c', old), await start('d', next)];
  await rig.clock.advance(10_000);
  expect(await rig.record()).toBeUndefined();
  for (const replica of restarted) expect(replica.problem()).toContain('was killed');
  await expect(rig.run(client.submitBundle(old))).rejects.toThrow('takes its code from its replicas');
});

test.each(['fails', 'is killed'])('a job with no state that %s goes on from its positions', async (how) => {
  const { rig, client, gate, code, start, flowOn } = await served();
  const seen = [];
  let isBroken = how === 'fails';
  const write = ({ n }) => {
    if (n === 10 && isBroken) throw fatal('no such table');
    seen.push(n);
  };
  const stateless = code('old', bolt({ execute: write }));
  await start('a', stateless);
  await flowOn('a');
  await rig.clock.advance(5000);
  if (isBroken) gate.upTo++;
  else await rig.run(client.kill('top'));
  await rig.until(async () => (await rig.record()).outcome);
  expect((await rig.run(client.status('top'))).note).toContain('its positions are kept');
  [isBroken, gate.upTo] = [false, 10];
  await start('b', { ...stateless, revision: 'again' });
  await flowOn('b');
  expect(seen.sort((a, b) => a - b)).toEqual(Array.from({ length: 20 }, (_, n) => n));
});

test('a job that has completed runs again by the way that a refusal advises', async () => {
  const { rig, client, gate, code, start } = await served();
  Object.assign(gate, { upTo: 3, end: true });
  const finite = code('old');
  const completedRun = async () => {
    await rig.until(async () => (await rig.record())?.outcome?.kind === 'completed');
    return (await rig.record()).run;
  };
  await start('a', finite);
  const first = await completedRun();
  await expect(rig.run(client.activate('top'))).rejects.toThrow('a new --revision to run it again');
  await start('b', { ...finite, revision: 'again' });
  await rig.until(async () => (await rig.record()).run !== first);
  expect(await completedRun()).not.toBe(first);
});

test('the way out of a stuck tuple is new replicas, since an update is refused', async () => {
  const { rig, client, gate, code, start } = await served();
  await start('a', code('old', bolt({ execute: () => void JSON.parse('{') })));
  gate.upTo = 1;
  await rig.clock.advance(20_000);
  const { stuck } = await rig.run(client.status('top'));
  expect(stuck).toMatchObject([{ waysOut: expect.stringContaining('start replicas with corrected code') }]);
});

test('--drop-state takes effect once, though later releases still give it', async () => {
  const { code, start, flowOn, kept } = await served();
  await start('a', code('old'));
  await flowOn('a');
  for (const id of 'bc') {
    await start(id, code(id, keeper(id), { dropState: ['keep'] }));
    await flowOn(id);
  }
  expect(await kept()).toEqual(shares({ old: 10, b: 10, c: 10 }).slice(10));
});

test('--rewind takes effect once, though a rollback gives it again', async () => {
  const { code, start, flowOn, kept } = await served();
  const rewinding = code('b', keeper('b'), { rewind: ['source'] });
  const releases = { a: code('a'), b: rewinding, c: code('c'), d: { ...rewinding, revision: 'back' } };
  for (const [id, release] of Object.entries(releases)) {
    await start(id, release);
    await flowOn(id);
  }
  // Only the ten numbers from before the rewind come twice.
  expect(await kept()).toHaveLength(50);
});

test('a replica refuses a cluster that has other supervisors', async () => {
  const { rig, code, start } = await served();
  await rig.supervisor('shared');
  await expect(start('a', code('old'))).rejects.toThrow('give this job a --cluster of its own');
});
