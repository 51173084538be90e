import { bolt, flow, windowedBolt } from 'natstorm';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Checkpoints } from '../../src/cluster/stores/checkpoints.js';
import { LocalRig, NAME, numbers, range } from '../support/local-rig.js';

/** Numbers go by n % 10 to a bolt that opens these stores. It counts them in the first, as `change` says. */
function counting(stores, { upTo = 100, change = (old = 0) => old + 1, name = 'count', key = 'digit' } = {}) {
  return (t) => {
    const digits = bolt({ fields: ['digit', 'n'], execute: ({ n }, out) => out.emit({ digit: n % 10, n }) });
    const count = bolt({
      stateful: true,
      prepare: (task) => Object.entries(stores).map(([store, options]) => task.state(store, options)),
      execute: ({ digit }, _out, [first]) => void first.set(digit, change(first.get(digit))),
    });
    const source = t.bolt('digits', digits, {
      inputs: [t.spout('numbers', numbers(upTo, { end: false })).shuffle()],
    });
    t.bolt(name, count, { inputs: [source.byFields(key)], parallelism: 2, tasks: 4 });
  };
}

describe.each([
  ['in memory', undefined],
  ['on disk', 1000],
])('with state %s', (_where, stateCacheBytes) => {
  async function running(build = counting({ counts: {} })) {
    const rig = new LocalRig({ stateCacheBytes });
    await rig.submit(build, { workers: 2 });
    const get = async (key, options?, component = 'count') => {
      await rig.advance(2500);
      return rig.drive(rig.client.get(NAME, component, key, options));
    };
    await rig.advance(2500);
    return { rig, get };
  }
  const toObjects = { version: 2, migrate: (old, from) => ({ n: old, from }) };
  const addToObject = (old) => ({ ...old, n: old.n + 1 });

  test('an update migrates each value once, through crashes and further updates', async () => {
    const { rig, get } = await running();
    await rig.update(counting({ counts: toObjects }, { upTo: 200, change: addToObject }));
    rig.crashAll();
    expect(await get(3)).toEqual({ n: 20, from: 1 });
    await rig.update(counting({ counts: { version: 2 } }, { upTo: 300, change: addToObject }));
    expect(await get(7)).toEqual({ n: 30, from: 1 });
    await expect(rig.update(counting({ counts: {} }))).rejects.toThrow(
      'is stored at version 2, and the code has version 1: give it version 2, or version 3 and a migrate function that converts back',
    );
  });

  test.each([
    [(old) => (old > 0 ? JSON.parse('{') : old), /migrate failed on \d of the state "counts": .*JSON/],
    [() => {}, 'it returned nothing'],
    [async (old) => old, 'it is async'],
    [() => new URL('http://a'), 'cannot be saved'],
    [undefined, 'give it a migrate function, or let go of it with --drop-state count/counts'],
  ])('a migration that fails leaves the old code and state running: %s', async (migrate, message) => {
    const { rig, get } = await running();
    await expect(rig.update(counting({ counts: { version: 2, migrate } }, { upTo: 200 }))).rejects.toThrow(
      message,
    );
    expect([await get(3), (await rig.status()).status]).toEqual([10, 'active']);
  });

  test('a renamed store is refused until it is dropped, and then it is gone for good', async () => {
    const { rig, get } = await running();
    const renamed = counting({ tallies: {} }, { upTo: 150 });
    await expect(rig.update(renamed)).rejects.toThrow(
      /does not open the state "counts".*--drop-state count\/counts$/,
    );
    await expect(rig.update(renamed, { dropState: ['cuonts'] })).rejects.toThrow(
      'there is "count", "count/counts"',
    );
    await rig.update(renamed, { dropState: ['counts'] });
    rig.crashAll();
    await rig.advance(3000);
    await rig.update(counting({ tallies: {}, counts: {} }, { upTo: 150 }));
    expect([await get(3, { store: 'tallies' }), await get(3, { store: 'counts' })]).toEqual([5, undefined]);
    await expect(get(3)).rejects.toThrow('name one of them with { store }');
  });

  test('a lookup need not name the one store that a drop has left', async () => {
    const { rig, get } = await running(counting({ counts: {}, tallies: {} }));
    await rig.update(counting({ tallies: {} }, { upTo: 150 }), { dropState: ['counts'] });
    expect(await get(3)).toBe(5);
    await rig.kill();
    expect(await get(3)).toBe(5);
  });

  test('totals and rows that are live in event time stay when an update removes their ttl', async () => {
    const joined = [];
    const job = (upTo, ttl) =>
      flow(NAME, (f) => {
        const timed = (id, count) =>
          f
            .from(id, numbers(count, { end: false }))
            .eventTime(({ n }) => n * 1000, { lag: 0, idleAfter: id === 'table' ? 100 : undefined })
            .keyBy(() => 0);
        const values = timed('values', upTo);
        values.aggregate('count', (a) => ({ n: a.count() }), { ttl, tasks: 2 }).tap(() => {});
        values
          .joinLatest('join', timed('table', 1), { ttl, tasks: 2 })
          .tap(({ left }) => joined.push(left.n));
      });
    const { rig, get } = await running(job(5, '10s'));
    await rig.update(job(20, undefined));
    expect(await get(0)).toEqual({ n: 20 });
    await rig.update(job(30, undefined));
    await rig.advance(2500);
    expect(joined).toContain(25);
  });

  test('a total is not handed to an aggregate of a kind that cannot take it', async () => {
    const job = (kind, options?) =>
      flow(NAME, (f) =>
        f
          .from('numbers', numbers(5, { end: false }))
          .keyBy(() => 0)
          .aggregate('count', (a) => ({ n: a[kind](({ n }) => n) }), { tasks: 2, ...options })
          .tap(() => {}),
      );
    const { rig, get } = await running(job('sum'));
    await expect(rig.update(job('mean', { version: 2, migrate: (old) => old }))).rejects.toThrow(
      '"n" was a sum, whose total means nothing to a mean',
    );
    expect(await get(0)).toEqual({ n: 10 });
  });

  test('a paused topology stores what an update has migrated', async () => {
    const { rig, get } = await running();
    await rig.deactivate();
    await rig.update(counting({ counts: toObjects }));
    expect(await get(3)).toEqual({ n: 10, from: 1 });
  });

  test('state is not dropped by an update that fails', async () => {
    const { rig, get } = await running();
    await expect(rig.update(counting({ 'not a name': {} }), { dropState: ['count'] })).rejects.toThrow(
      'goes back',
    );
    rig.crashAll();
    expect(await get(3)).toBe(10);
  });

  test("a component's key may change, or it may go, once its state is dropped", async () => {
    const { rig, get } = await running();
    const rekeyed = counting({ counts: {} }, { key: 'n', upTo: 101 });
    await expect(rig.update(rekeyed)).rejects.toThrow('--drop-state count');
    await rig.update(rekeyed, { dropState: ['count'] });
    expect([await get(0), await get(1)]).toEqual([1, undefined]);
    await rig.update(counting({ counts: {} }, { name: 'other', upTo: 102 }), { dropState: ['count'] });
    expect([await get(0, {}, 'other'), await get(1, {}, 'other')]).toEqual([undefined, 1]);
  });

  test('a ttl that an update adds counts from the update, and one that it removes no longer holds', async () => {
    const { rig, get } = await running();
    await rig.advance(60_000);
    await rig.update(counting({ counts: { ttl: '30s' } }));
    await rig.advance(20_000);
    expect(await get(3)).toBe(10);
    await rig.advance(10_000);
    expect(await get(3)).toBeUndefined();
    await rig.update(counting({ counts: { ttl: '30s' } }, { upTo: 110 }));
    await rig.advance(2500);
    await rig.update(counting({ counts: {} }, { upTo: 110 }));
    await rig.advance(60_000);
    expect(await get(3)).toBe(1);
  });

  test.each([{ length: '1d' }, { gap: '1d' }, { count: 1000 }])(
    "an aggregate's value gains a member: %o",
    async (window) => {
      const windowed = (aggregate, upTo) => (t) => {
        const keyed = bolt({
          fields: ['odd', 'n'],
          execute: ({ n }, out) => out.emit({ odd: n % 2 === 1, n }),
        });
        const source = t.bolt('odd', keyed, {
          inputs: [t.spout('numbers', numbers(upTo, { end: false })).shuffle()],
        });
        const merge = (a) => a;
        const count = windowedBolt({ window, key: 'odd', aggregate: { ...aggregate, merge }, execute() {} });
        t.bolt('count', count, { inputs: [source.byFields('odd')], tasks: 2 });
      };
      const { rig, get } = await running(windowed({ initial: () => ({ n: 0 }), add: addToObject }, 10));
      const add = (value, { n }) => (value.seen.push(n), addToObject(value));
      const migrate = (old) => ({ ...old, seen: [] });
      const broken = windowed({ initial: () => ({}), add, version: 2, migrate() {} }, 10);
      await expect(rig.update(broken)).rejects.toThrow('migrate failed on a window: it returned nothing');
      await rig.update(windowed({ initial: () => ({ n: 0, seen: [] }), add, version: 2, migrate }, 14));
      expect(await get(true)).toMatchObject([{ value: { n: 7, seen: [11, 13] } }]);
    },
  );

  test('a flow migrates its aggregates by name, and the state of scan, process and joinLatest', async () => {
    const job = (upTo, isNew) =>
      flow(NAME, (f) => {
        const keyed = f.from('numbers', numbers(upTo, { end: false })).keyBy(({ n }) => ['digit', n % 10]);
        const next = (migrate) => ({ tasks: 2, ...(isNew && { version: 2, migrate }) });
        const aggregates = (a) => ({
          ...(isNew && { top: a.max(({ n }) => n) }),
          n: a.count(),
          mean: a.mean(({ n }) => n),
        });
        const step = (state) => (isNew ? `${state}+` : state + 1);
        const streams = [
          keyed.aggregate(
            'count',
            aggregates,
            next(({ n, mean }) => ({ n: n * 100, mean })),
          ),
          keyed.scan(
            'scan',
            () => 0,
            (state) => [step(state)],
            next(String),
          ),
          keyed.process()('process', {
            initial: () => 0,
            onValue: (_value, cell) => (cell.state = step(cell.state)),
            ...next(String),
          }),
          f
            .from('none', numbers(0, { end: false }))
            .keyBy(({ n }) => ['digit', n])
            .joinLatest(
              'join',
              keyed,
              next(() => 'moved'),
            ),
        ];
        for (const stream of streams) stream.tap(() => {});
      });
    const { rig, get } = await running(job(20, false));
    await rig.update(job(24, true));
    expect(await get(['digit', 3])).toEqual({ top: 23, n: 201, mean: 13 });
    expect([await get(['digit', 3], {}, 'scan'), await get(['digit', 3], {}, 'process')]).toEqual([
      '2+',
      '2+',
    ]);
    expect(await get(['digit', 5], {}, 'join')).toBe('moved');
  });

  test('each key is still there after rebalances, and none is fetched from JetStream on one host', async () => {
    const { rig, get } = await running();
    const reads = vi.spyOn(Checkpoints.prototype, 'segment');
    onTestFinished(() => reads.mockRestore());
    for (const workers of [4, 1, 3]) {
      await rig.rebalance({ workers, parallelism: { count: workers } });
      rig.crashAll();
      await rig.advance(3000);
      for (const digit of range(10)) expect(await get(digit)).toBe(10);
    }
    expect(reads).not.toHaveBeenCalled();
    rig.disk.files.clear();
    rig.crashAll();
    expect([await get(0), reads.mock.calls.length > 0]).toEqual([10, true]);
  });
});
