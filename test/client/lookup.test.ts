import { bolt, flow, spout, windowedBolt, windowedJoin } from 'natstorm';
import { expect, test, vi } from 'vitest';
import { LogReader } from '../../src/worker/state/log/log-reader.js';
import { LocalRig, NAME, numbers, range } from '../support/local-rig.js';

const HOUR = 3_600_000;
const VISITS = [
  { user: 'ada', page: 1, at: 0 },
  { user: 'bob', page: 1, at: 10 },
  { user: 'ada', page: 2, at: HOUR / 2 },
];
const visits = spout({
  fields: ['user', 'page', 'at'],
  open: (task) => ({ next: task.position ?? 0 }),
  nextTuple: (out, self) => VISITS[self.next] && out.emit(VISITS[self.next++]),
  position: (self) => self.next,
});

/** Asks the owner, and then the checkpoint of the killed run. Both must agree. */
async function askedBothWays(build, ask) {
  const rig = new LocalRig({ capsTime: false });
  await rig.submit(build, { workers: 2 });
  await rig.advance(3000);
  const live = await rig.drive(ask(rig.client));
  await rig.kill();
  expect(await rig.drive(ask(rig.client))).toEqual(live);
  return live;
}

const time = { field: 'at', lag: '1d' };
const counted = { initial: () => 0, add: (n) => n + 1, merge: (a, b) => a + b };
const [first, , second] = VISITS;

test.each([
  [{ window: { length: '1h' }, time }, 'ada', [{ start: 0, end: HOUR, tuples: [first, second] }]],
  [
    { window: { length: '1h', slide: '20m' }, time, aggregate: counted },
    'ada',
    [0, HOUR / 3].map((start) => ({ start, end: start + HOUR / 3, value: 1 })),
  ],
  [{ window: { gap: '1h' }, time, aggregate: counted }, 'ada', [{ start: 0, end: 1.5 * HOUR, value: 2 }]],
  [{ window: { count: 5 } }, 'ada', [{ tuples: [first, second] }]],
  [{ window: { length: '1h' }, time, key: ['user', 'page'] }, '["ada",2]', [{ tuples: [second] }]],
])('a windowed bolt shows the open windows of a key: %o', async (settings, key, value) => {
  const build = (t) =>
    t.bolt('w', windowedBolt({ key: 'user', ...settings, execute() {} }), {
      inputs: [t.spout('visits', visits).byFields('user')],
      parallelism: 2,
      tasks: 4,
    });
  const ask = async (client) => [
    (await client.state(NAME, 'w', key)).entries,
    (await client.state(NAME, 'w')).entries,
  ];
  const [own, all] = await askedBothWays(build, ask);
  expect(own).toMatchObject([{ state: 'windows', key, value }]);
  expect(all).toContainEqual(own[0]);
  expect(all.map((entry) => entry.key).join()).not.toMatch(/\d:/);
});

test('so does a join', async () => {
  const build = (t) => {
    const keyed = t.spout('visits', visits).byFields('user');
    const join = windowedJoin({ window: { length: '1h' }, key: 'user', time, execute() {} });
    t.bolt('w', join, { inputs: { left: keyed, right: keyed }, tasks: 2 });
  };
  const [{ tuples }] = await askedBothWays(build, (client) => client.get(NAME, 'w', 'bob'));
  expect(tuples.map(([side]) => side).sort()).toEqual(['left', 'right']);
});

test("a flow's windows give their results so far", async () => {
  const job = flow(NAME, (f) =>
    f
      .from('visits', visits)
      .eventTime(({ at }) => at, { lag: '1d' })
      .keyBy(({ user }) => user)
      .window({ length: '1h' })
      .aggregate('hourly', (a) => ({ n: a.count(), pages: a.countDistinct(({ page }) => page) }))
      .tap(() => {}),
  );
  const ask = (client) => Promise.all(['ada', 'eve'].map((user) => client.get(NAME, 'hourly', user)));
  expect(await askedBothWays(job, ask)).toEqual([
    [{ start: 0, end: HOUR, value: { n: 2, pages: 2 } }],
    undefined,
  ]);
});

test('get tells keys of unlike types apart, refuses to choose among tasks, and brings a large value whole', async () => {
  const keep = bolt({
    stateful: true,
    prepare(task) {
      const kept = task.state('kept').set('own', task.index);
      if (task.index === 1)
        kept
          .set(7, 'number')
          .set('7', 'text')
          .set('large', 'x'.repeat(2 ** 21));
    },
    execute() {},
  });
  const build = (t) =>
    t.bolt('keep', keep, { inputs: [t.spout('visits', visits).byFields('user')], tasks: 2 });
  const found = await askedBothWays(build, async (client) => [
    ...(await Promise.all([7, '7', 7n].map((key) => client.get(NAME, 'keep', key)))),
    (await client.get(NAME, 'keep', 'large')).length,
    ...(await Promise.all(
      ['own', {}].map((key) => client.get(NAME, 'keep', key).catch(({ message }) => message)),
    )),
  ]);
  expect(found).toEqual([
    'number',
    'text',
    undefined,
    2 ** 21,
    expect.stringMatching(/^2 tasks of "keep"/),
    expect.stringMatching(/^the key is/),
  ]);
});

test('a lookup gives what is committed, though later changes have been spilled, and status counts the state', async () => {
  const [rig, source] = [new LocalRig({ stateCacheBytes: 1000 }), numbers(2000, { end: false })];
  let upTo = 1000;
  const count = bolt({
    stateful: true,
    prepare: (task) => task.state('last'),
    execute: ({ n }, _out, last) => void last.set(n % 100, n),
  });
  const gated = { ...source, nextTuple: (out, self) => self.next < upTo && source.nextTuple(out, self) };
  await rig.submit((t) => t.bolt('count', count, { inputs: [t.spout('numbers', gated).shuffle()] }), {
    checkpointEvery: '10s',
  });
  await rig.advance(11_000);
  upTo = 2000;
  await rig.advance(2000);
  const all = () => rig.drive(Promise.all(range(100).map((key) => rig.client.get(NAME, 'count', key))));
  expect(await all()).toEqual(range(100).map((key) => 900 + key));
  await rig.advance(10_000);
  expect(await all()).toEqual(range(100).map((key) => 1900 + key));
  const { state } = (await rig.drive(rig.client.metrics(NAME))).components.find(
    ({ name }) => name === 'count',
  );
  expect([state.keys, state.memoryBytes < 2000, state.diskBytes > 2000]).toEqual([100, true, true]);
});

test.each([
  ['aggregate', (keyed) => keyed.aggregate('count', (a) => ({ n: a.count() }))],
  ['distinct', (keyed) => keyed.distinct('count', { ttl: '1h' })],
  [
    'process',
    (keyed) => keyed.process()('count', { initial: () => 0, onValue: (_, cell) => void cell.state++ }),
  ],
])("the keys of a flow's %s are counted without what each task stores for itself", async (_, operator) => {
  const rig = new LocalRig();
  const counting = flow(NAME, (f) => {
    const timed = f.from('numbers', numbers(100, { end: false })).eventTime(({ n }) => n, { lag: '1h' });
    operator(timed.keyBy(({ n }) => n % 17)).tap(() => {});
  });
  await rig.submit(counting);
  await rig.advance(3000);
  const { components } = await rig.drive(rig.client.metrics(NAME));
  expect(components.find(({ name }) => name === 'count').state.keys).toBe(17);
});

test('a key is found in the checkpoint when its local file is damaged', async () => {
  const rig = new LocalRig();
  const last = bolt({
    stateful: true,
    prepare: (task) => task.state('pages'),
    execute: ({ user, page }, _out, pages) => void pages.set(user, page),
  });
  await rig.submit((t) =>
    t.bolt('last', last, { inputs: [t.spout('visits', visits).byFields('user')], tasks: 2 }),
  );
  await rig.advance(3000);
  expect(rig.disk.files.size).toBeGreaterThan(0);
  for (const [path, bytes] of rig.disk.files) rig.disk.files.set(path, bytes.subarray(0, 10));
  expect(await rig.drive(rig.client.get(NAME, 'last', 'ada'))).toBe(2);
});

test('a distinct in event time gives the times of the values that it has kept', async () => {
  const job = flow(NAME, (f) =>
    f
      .from('visits', visits)
      .eventTime(({ at }) => at, { lag: '1d' })
      .keyBy(({ user }) => user)
      .distinct('once', { ttl: '10m' })
      .tap(() => {}),
  );
  expect(await askedBothWays(job, (client) => client.get(NAME, 'once', 'ada'))).toEqual([0, HOUR / 2]);
  const all = await askedBothWays(job, async (client) => (await client.state(NAME, 'once')).entries);
  expect(Object.fromEntries(all.map(({ key, value }) => [key, value]))).toEqual({
    ada: [0, HOUR / 2],
    bob: [10],
  });
});

test('a lookup in a distinct does not go through its other keys', async () => {
  const job = flow(NAME, (f) =>
    f
      .from('visits', visits)
      .flatMap(({ user, at }) => range(5000).map((n) => ({ id: `${user}-${n}`, at })))
      .eventTime(({ at }) => at, { lag: '1d' })
      .keyBy(({ id }) => id)
      .distinct('once', { ttl: '10m', tasks: 2 })
      .tap(() => {}),
  );
  const rig = new LocalRig({ capsTime: false });
  await rig.submit(job);
  await rig.advance(3000);
  const { keysOf } = LogReader.prototype;
  const listed = [];
  const scans = vi.spyOn(LogReader.prototype, 'keysOf').mockImplementation(function (...args) {
    const keys = [...keysOf.apply(this, args)];
    listed.push(...keys);
    return keys;
  });
  expect(await rig.drive(rig.client.get(NAME, 'once', 'ada-7'))).toEqual([0, HOUR / 2]);
  scans.mockRestore();
  expect(listed.sort(), "each task's two spans").toEqual([0, 0, 3, 3]);
});
