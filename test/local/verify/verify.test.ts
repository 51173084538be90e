import { bolt, flow, spout } from 'natstorm';
import { fileLines } from 'natstorm/files';
import { VerifyError, verifyTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { never, numbers } from '../../support/local-rig.js';
import { FAULTY, ORDERS, rows, save } from './gallery.js';

const copying = (source) => flow('copy', (f) => f.from('source', source).to('save', save));

test('a failure names the component, the local and the seed, which replays it', async () => {
  const [make] = FAULTY['a running sum in a local'];
  const first = await verifyTopology(make).catch((error) => error);
  expect(first).toBeInstanceOf(VerifyError);
  expect(first.message).toMatch(
    /^FAILED work likely keeps a total or the like in its locals \("totals"\).*\n.*"save" lacks \d+ rows?, such as \{ total.*an? (crash|rebalance|update).*replay it with \{ seed: \d+ \}$/s,
  );
  const { findings } = first.report;
  const replayed = await verifyTopology(make, { seed: findings[0].seed }).catch((error) => error);
  expect(replayed.report).toMatchObject({ seeds: 1, findings });
});

test.each([
  ['says so', fileLines('unread.log', { follow: true }), 'spout "source" is endless'],
  ['keeps emitting', numbers(Infinity), 'spout "source" has emitted 50 tuples'],
  ['stays quiet', numbers(3, { end: false }), 'no spout has emitted for 0.1 s'],
  ['never answers', spout({ ...numbers(3), nextTuple: never }), 'it waits for source.nextTuple'],
])('an endless spout that %s is refused', async (_how, source, why) => {
  const refusal = verifyTopology(copying(source), { spoutLimit: 50, waitLimit: '100ms' });
  await expect(refusal).rejects.toThrow(
    new RegExp(`^verify needs input that ends, .*${why}.*a list in "spouts"`),
  );
});

test('a list stands in for an endless spout', async () => {
  const endless = copying(fileLines('unread.log', { follow: true }));
  const report = await verifyTopology(endless, {
    seeds: 2,
    spouts: { source: [{ line: 'a' }, { line: 'b' }] },
  });
  expect(report).toMatchObject({ passed: true, tuples: 2, sinks: [{ name: 'save', rows: 2 }] });
});

test('a spout with ack is not opened, unless it says that it is finite', async () => {
  const queue = { ...numbers(3), ack() {}, open: () => expect.unreachable() };
  await expect(verifyTopology(copying(queue))).rejects.toThrow(/has an ack hook.*a list in "spouts"/);
  const replaced = await verifyTopology(copying(queue), { seeds: 1, spouts: { source: [{ n: 1 }] } });
  const finite = await verifyTopology(copying({ ...queue, ...numbers(3), finite: true }), { seeds: 1 });
  expect([replaced.tuples, finite.tuples]).toEqual([1, 3]);
});

test("every hook of a source gets that source's own self", async () => {
  const selves = new Set();
  const note = (result) => (self) => (selves.add(Object.keys(self).join()), result);
  const hooks = {
    finite: note(true),
    splits: note(['']),
    splitsAgeMs: note(0),
    activate: note(),
    close: note(),
  };
  const timed = flow('timed', (f) =>
    f
      .from('source', spout({ ...numbers(20), ...hooks }))
      .eventTime(({ n }) => n, { lag: 0 })
      .keyBy(({ n }) => n % 2)
      .window({ length: 5 })
      .aggregate('count', (a) => ({ n: a.count() }))
      .to('save', save),
  );
  expect(await verifyTopology(timed, { seeds: 1 })).toMatchObject({ passed: true, tuples: 20 });
  expect([...selves]).toEqual(['next,step']);
});

test('a source is not told that its tuples have been processed', async () => {
  const told = [];
  await verifyTopology(copying(rows(ORDERS, { processed: (position) => told.push(position) })), { seeds: 1 });
  expect(told).toEqual([]);
});

test('what lies behind a bolt that commits is not said to have been compared', async () => {
  const passing = bolt({ ...save, fields: ['id'], execute: ({ id }, out) => out.emit({ id }) });
  const chained = flow('chained', (f) =>
    f.from('orders', rows()).through('first', passing).to('second', save),
  );
  expect((await verifyTopology(chained, { seeds: 1 })).sinks).toEqual([
    { name: 'first', rows: ORDERS.length, comparedBy: 'rows', behind: [] },
    { name: 'second', rows: 0, comparedBy: 'nothing', behind: ['first'] },
  ]);
});

test('a run in which nothing reaches a sink does not pass', async () => {
  const refusing = rows(ORDERS, { nextTuple: (out) => (out.reject('no good', {}), out.end()) });
  await expect(verifyTopology(copying(refusing))).rejects.toThrow(
    'there is nothing to compare: 1 tuple gave 1 dead letter, and no row at any sink ("save")',
  );
});

test('a topology that fails in a clean run gives its own error', async () => {
  const broken = flow('broken', (f) =>
    f
      .from('orders', rows())
      .map(({ no }) => no.such)
      .to('save', save),
  );
  await expect(verifyTopology(broken)).rejects.toThrow(/topology "broken" failed: orders.map: Cannot read/);
});
