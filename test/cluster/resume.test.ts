import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { fatal } from '../../src/values/errors.js';
import { listLines } from '../../src/cli/display.js';
import { ORPHAN_GRACE_MS, SWEEP_INTERVAL_MS } from '../../src/nimbus/reconciler/sweeper.js';
import { NAME, sink } from '../support/local-rig.js';
import { keeper, shares, UpdateRig } from '../support/update-rig.js';

async function running(keep = keeper('old')) {
  const rig = new UpdateRig();
  const { run } = await rig.submit(rig.keeping(keep));
  await rig.flow(20);
  return { rig, run, next: rig.bundle(rig.keeping(keeper('new'))) };
}

test('kill keeps the checkpoint, and the name then asks for resume or fresh', async () => {
  const { rig, run, next } = await running();
  expect((await rig.kill()).number).toBeGreaterThan(1);
  expect(await rig.list()).toMatchObject([
    { status: 'killed', workers: 0, note: expect.stringContaining('--resume') },
  ]);
  expect(await rig.kept()).toEqual(shares({ old: 20 }));
  await expect(rig.send(next)).rejects.toThrow(/was killed.*--resume.*--fresh/);
  await expect(rig.activate()).rejects.toThrow(/was killed: submit it with --resume/);

  expect(await rig.send(next, { start: 'resume' })).toMatchObject({
    action: 'resume',
    status: 'active',
    run,
  });
  await rig.flow(30);
  expect(await rig.kept()).toEqual(shares({ old: 20, new: 10 }));
});

test('a killed topology is given no slots', async () => {
  const { rig } = await running();
  await rig.kill();
  await rig.advance(30_000);
  expect((await rig.drive(rig.cluster.topologies.get(NAME))).value.workers).toEqual([]);
});

test('a fresh start is a new run, and erases the old checkpoint', async () => {
  const { rig, run, next } = await running();
  await rig.kill();
  expect((await rig.send(next, { start: 'fresh' })).run).not.toBe(run);
  await rig.flow(30);
  expect(await rig.kept()).toEqual(shares({ new: 30 }));
  expect((await rig.blobs()).filter((key) => key.startsWith(run))).toEqual([]);
});

test.each([true, false])('a purge leaves nothing to resume from (killed first: %s)', async (killedFirst) => {
  const { rig, next } = await running();
  if (killedFirst) await rig.kill();
  expect(await rig.kill({ purge: true })).toBeUndefined();
  await rig.advance(100);
  expect([await rig.list(), await rig.blobs()]).toEqual([[], []]);
  await expect(rig.send(next, { start: 'resume' })).rejects.toThrow(/no checkpoint/);
});

test('a topology that has completed, or has no state, leaves nothing when killed', async () => {
  const { rig } = await running();
  rig.gate.end = true;
  await rig.wait();
  expect(await rig.kept()).toEqual(shares({ old: 20 }));
  expect(await rig.kill()).toBeUndefined();
  rig.gate.end = false;
  await rig.submit(rig.keeping(sink().bolt));
  expect(await rig.kill()).toBeUndefined();
  expect([await rig.list(), await rig.blobs()]).toEqual([[], []]);
});

test('a failed topology is resumed from its checkpoint', async () => {
  const before = (n) => {
    if (n === 20) throw fatal('twenty');
  };
  const { rig, next } = await running(keeper('old', { before }));
  await rig.flow(30);
  expect((await rig.status()).status).toBe('failed');
  await expect(rig.send(next)).rejects.toThrow(/failed, and its checkpoint is kept/);
  expect((await rig.send(next, { update: true })).action).toBe('resume');
  await rig.flow(30);
  expect(await rig.kept()).toEqual(shares({ old: 20, new: 10 }));
});

test('a resume that is refused, or whose code does not start, leaves the checkpoint as it was', async () => {
  const { rig, next } = await running();
  await rig.kill();
  const resume = (keep, options?) => rig.send(rig.bundle(rig.keeping(keep, options)), { start: 'resume' });
  await expect(resume(keeper('new'), { tasks: 3 })).rejects.toThrow(/task count changed from 128 to 3/);
  const prepare = () => Promise.reject(new Error('no database'));
  await expect(resume(keeper('new', { prepare }))).rejects.toThrow(/could not be resumed.*no database/);
  expect((await rig.status()).status).toBe('killed');
  await rig.send(next, { start: 'resume' });
  await rig.flow(30);
  expect(await rig.kept()).toEqual(shares({ old: 20, new: 10 }));
});

test('submitting with update does what is needed, and a dry run says what that is', async () => {
  const { rig, next } = await running();
  await rig.kill({ purge: true });
  const deploy = async (bundle) => {
    const listed = await rig.list();
    const forecast = await rig.dryRun(bundle, { update: true });
    expect(await rig.list()).toEqual(listed);
    expect((await rig.send(bundle, { update: true })).action).toBe(forecast);
    return forecast;
  };
  const other = { ...next, args: { level: '2' } };
  expect(await deploy(next)).toBe('create');
  expect(await deploy(next)).toBe('none');
  expect(await deploy({ ...next, workers: 1 })).toBe('none');
  expect(await deploy({ ...next, workers: 1, resize: true })).toBe('update');
  expect(await deploy({ ...next, folder: '/elsewhere' })).toBe('update');
  expect(await deploy(other)).toBe('update');
  await expect(deploy(rig.bundle(rig.keeping(sink().bolt)))).rejects.toThrow(/no longer stateful/);
  await rig.kill();
  expect(await deploy(other)).toBe('resume');
  rig.gate.end = true;
  await rig.wait();
  expect(await deploy(other)).toBe('none');
  expect(await deploy(next)).toBe('create');
});

test('the sweeper erases the checkpoints of a run that no record has, and spares a kept one', async () => {
  const { rig } = await running();
  await rig.kill();
  const blobs = await rig.blobs();
  await rig.drive(rig.cluster.checkpoints.put('stray.1.1.manifest.0', Buffer.from('x')));
  await rig.advance(ORPHAN_GRACE_MS / 2);
  expect(await rig.blobs()).toHaveLength(blobs.length + 1);
  await rig.advance(ORPHAN_GRACE_MS / 2 + 2 * SWEEP_INTERVAL_MS);
  expect(await rig.blobs()).toEqual(blobs);
  expect(await rig.kept()).toEqual(shares({ old: 20 }));
});

test("state shows a key given as text, and nothing deleted, expired or the runtime's own", async () => {
  const { rig } = await running(
    bolt({
      prepare: (task) => ({ task, last: task.state('last'), brief: task.state('brief', { ttl: '10s' }) }),
      execute({ n, key }, _out, { task, last, brief }) {
        if (n === 20) last.delete(key);
        else last.set(key, n);
        brief.set(key, true);
        task.timers.set(key, task.now() + 1e9);
      },
      onTimer() {},
    }),
  );
  const shown = async (key?) =>
    (await rig.state('keep', key)).entries.map((e) => `${e.state} ${e.key} ${e.value}`).sort();
  expect(await shown('3')).toEqual(['brief 3 true', 'last 3 18']);
  await rig.flow(21);
  await rig.kill();
  await rig.advance(10_000);
  expect(await shown()).toEqual(['last 1 16', 'last 2 17', 'last 3 18', 'last 4 19']);
  await expect(rig.state('source')).rejects.toThrow(/no stateful bolt "source"; it has "keep"/);
});

test('state reads the next checkpoint if its own is swept, and says so if one is missing for good', async () => {
  const { rig } = await running();
  const { checkpoints } = rig.cluster;
  const get = checkpoints.get.bind(checkpoints);
  checkpoints.get = async (key) => {
    checkpoints.get = get;
    rig.gate.upTo = 30;
    while (await get(key)) await rig.sleep(500);
    return undefined;
  };
  expect(await rig.kept()).toEqual(shares({ old: 30 }));
  await rig.kill();
  await rig.drive(checkpoints.erase('>'));
  await expect(rig.kept()).rejects.toThrow(/state of topology "test" cannot be read.*is missing/);
});

test.each([
  ['damaged', '{"format":1}'],
  ['of a later format', '{"format":99}'],
])('a topology whose record is %s is removed by a purge, with all it had stored', async (_, text) => {
  const rig = new UpdateRig();
  const cleanups = [];
  const build = rig.keeping(keeper('old', { cleanup: () => cleanups.push(1) }), { tasks: 2 });
  await rig.submit(build);
  await rig.flow(20);
  await rig.drive(rig.cluster.topologies.records.bucket.put('topology.test', Buffer.from(text)));
  await rig.advance(3000);
  await expect(rig.kill()).rejects.toThrow(/cannot be read: .*"natstorm kill test --purge"/);
  expect(cleanups).toEqual([]);

  await rig.kill({ purge: true });
  expect([cleanups.length, await rig.list()]).toEqual([2, []]);
  await rig.advance(ORPHAN_GRACE_MS + 2 * SWEEP_INTERVAL_MS);
  expect([await rig.blobs(), await rig.drive(rig.cluster.submissions.ids())]).toEqual([[], []]);
  expect((await rig.submit(build)).status).toBe('active');
});

test('a record that cannot be read is listed with the others', async () => {
  const { rig } = await running();
  await rig.drive(rig.cluster.topologies.records.bucket.put('topology.broken', Buffer.from('{"format":1}')));
  expect(listLines(await rig.list()).slice(1)).toEqual([
    expect.stringMatching(/^broken +unreadable\b/),
    expect.stringMatching(/^test +active +3\/3/),
    expect.stringMatching(/^broken: .* cannot be read: name: .*"natstorm kill broken --purge"/),
  ]);
});

test('a purge that waits on a stuck sink names --drain-limit, which ends the wait', async () => {
  const rig = new UpdateRig();
  await rig.submit(rig.keeping(bolt({ commit: () => Promise.reject(new Error('down')) })));
  await rig.flow(20);
  let stuck = [];
  const purging = rig.client.kill('test', { purge: true, onProgress: (progress) => ({ stuck } = progress) });
  await rig.advance(3000);
  expect(stuck[0].waysOut).toContain('"natstorm kill test --drain-limit 0s"');

  const began = rig.now();
  await Promise.all([rig.kill({ drainLimit: '0s' }), purging]);
  expect(rig.now() - began).toBeLessThan(10_000);
  expect([await rig.list(), await rig.blobs()]).toEqual([[], []]);
});
