import { bolt, spout, stuckOn } from 'natstorm';
import { expect, test } from 'vitest';
import { statusLines } from '../../src/cli/display.js';
import { LocalRig, NAME, range, sorted } from '../support/local-rig.js';
import { gated, UpdateRig } from '../support/update-rig.js';

/** Each of eight tasks is stuck on the first of its numbers that `bad` has. */
async function stuckTasks(bad: Set<number>) {
  const rig = new LocalRig();
  const picky = bolt({
    execute({ n }) {
      if (bad.has(n)) throw new Error(n === 0 ? 'the service is down' : `order ${n} has no "sku${n}"`);
    },
  });
  const dealer = spout({
    fields: ['n'],
    open: () => ({ n: 0 }),
    nextTuple(out, self) {
      if (self.n < 16) out.emit({ n: self.n }, { task: 2 + (self.n++ % 8) });
    },
  });
  await rig.submit(
    (t) => void t.bolt('picky', picky, { inputs: [t.spout('source', dealer).direct()], parallelism: 8 }),
  );
  await rig.advance(5000);
  const idOf = async (n) => (await rig.status()).stuck.find(({ tuple }) => tuple === `{ n: ${n} }`).id;
  const skip = (...ids) => rig.drive(rig.client.skip(NAME, 'picky', { ids }));
  const letters = async () => (
    await rig.advance(3000),
    (await rig.deadLetters()).map(({ tuple }) => tuple.n)
  );
  return { rig, idOf, skip, letters };
}

test('skip gives up only on the tuples that it is given', async () => {
  const { rig, idOf, skip, letters } = await stuckTasks(new Set([1, 2, 3]));
  expect(await skip()).toBe(0);
  expect(await skip(await idOf(2))).toBe(1);
  expect([await letters(), (await rig.status()).stuck.length]).toEqual([[2], 2]);
});

test('a tuple that heals after it was shown does not get the next one skipped', async () => {
  const bad = new Set([1, 9]);
  const { rig, idOf, skip, letters } = await stuckTasks(bad);
  const shown = await idOf(1);
  bad.delete(1);
  await rig.advance(5000);
  expect([await skip(shown), await letters()]).toEqual([0, []]);
  expect([await skip(await idOf(9)), await letters()]).toEqual([1, [9]]);
});

test('status groups like failures, and its skip command names just the tuples that it lists', async () => {
  const { rig } = await stuckTasks(new Set(range(8)));
  const lines = statusLines(await rig.status());
  expect(lines.filter((line) => line.startsWith('stuck:')).sort()).toEqual([
    expect.stringMatching(/order \d has no .*, and 6 more like it$/),
    expect.stringContaining('the service is down'),
  ]);
  const text = lines.join('\n');
  const listed = [...text.matchAll(/tuple: .* \[(\w{8})/g)].map(([, id]) => id);
  expect([listed.length, text]).toEqual([6, expect.stringContaining('and 2 more tuples')]);
  expect(
    [...text.matchAll(/natstorm skip test picky ([\w ]+)"/g)].flatMap(([, ids]) => ids.split(' ')),
  ).toEqual(listed);
});

test.each([true, false])(
  'a spout that names a gap goes on after skip (checkpoints: %s)',
  async (checkpointed) => {
    const rig = new LocalRig();
    const trimmed = spout({
      fields: ['n'],
      open: (task) => ({ next: task.position ?? 0, skipped: false }),
      nextTuple(out, self) {
        if (self.next === 3) {
          const gap = { from: 3, to: 6 };
          if (!self.skipped) throw stuckOn(gap, 'they were trimmed', () => (self.skipped = true));
          out.reject('trimmed', gap);
          self.next = 7;
        } else if (self.next < 10) out.emit({ n: self.next++ });
        else out.end();
      },
      position: (self) => self.next,
    });
    const written = [];
    const commit = ({ tuples }) => void written.push(...tuples.map(({ n }) => n));
    await rig.chain(trimmed, bolt(checkpointed ? { commit } : { execute: ({ n }) => void written.push(n) }));
    await rig.advance(10_000);
    expect((await rig.status()).stuck).toMatchObject([
      {
        hook: 'nextTuple',
        tuple: '{ from: 3, to: 6 }',
        waysOut: expect.stringContaining('go on from there'),
      },
    ]);
    expect(written).toEqual([0, 1, 2]);
    expect(await rig.skip('source')).toBe(1);
    await rig.wait();
    expect(written).toEqual([0, 1, 2, 7, 8, 9]);
    expect(await rig.deadLetters()).toMatchObject([{ component: 'source', tuple: { from: 3, to: 6 } }]);
  },
);

test('a sink that is ahead of its checkpoint stops, and after skip gets ids that it has not seen', async () => {
  const rig = new UpdateRig();
  const table = { last: undefined, rows: [] };
  const save = bolt({
    lastCommitted: () => table.last,
    commit({ id, tuples }) {
      if (id.checkpoint <= table.last) return;
      table.last = id.checkpoint;
      table.rows.push(...tuples.map(({ n }) => n));
    },
  });
  const build = (t) => void t.bolt('save', save, { inputs: [t.spout('source', gated(rig.gate)).shuffle()] });
  await rig.submit(build);
  await rig.flow(10);
  await rig.kill();
  table.last = 500;
  await rig.send(rig.bundle(build), { start: 'resume' });
  await rig.flow(20);
  expect((await rig.status()).stuck).toMatchObject([
    { hook: 'lastCommitted', message: expect.stringContaining('written up to checkpoint 500') },
  ]);
  expect(await rig.skip('save')).toBe(1);
  await rig.advance(10_000);
  expect(table.rows).toEqual(range(20));

  await rig.crash('save');
  await rig.flow(30);
  await rig.advance(10_000);
  expect([sorted(table.rows), (await rig.status()).stuck]).toEqual([range(30), []]);
});

test('a sink whose destination went back while it was down stops, and after skip goes on', async () => {
  const rig = new UpdateRig();
  const batches = [];
  const save = bolt({
    lastCommitted: () => batches.at(-1)?.id.checkpoint,
    commit: ({ id, tuples }) => void batches.push({ id, tuples }),
  });
  const build = (t) => void t.bolt('save', save, { inputs: [t.spout('source', gated(rig.gate)).shuffle()] });
  await rig.submit(build);
  await rig.flow(10);
  await rig.flow(20);
  await rig.kill();
  batches.pop();
  await rig.send(rig.bundle(build), { start: 'resume' });
  await rig.flow(30);
  expect((await rig.status()).stuck).toMatchObject([
    { hook: 'lastCommitted', message: expect.stringContaining('go on with that gap') },
  ]);
  expect(await rig.skip('save')).toBe(1);
  await rig.advance(10_000);
  expect([batches.at(-1).tuples.at(-1).n, (await rig.status()).stuck]).toEqual([29, []]);
});
