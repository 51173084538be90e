import { describe, expect, test } from 'vitest';
import { PreciseDate } from '../../../src/values/precise-date.js';
import { DiskFault } from '../../../src/worker/state/log/folder.js';
import { Dice } from '../../simulation/dice.js';
import { range } from '../../support/local-rig.js';
import { SavedShard, TTL_MS } from './saved-shard.js';

const TASKS = [0, 1, 2];
const STORES = ['plain', 'expiring', '__timers'];
const FEW_ENTRIES = 2000;

const restored = (cacheBytes?: number) => new SavedShard(cacheBytes).restore();

async function compareWithMaps(seed: number) {
  const dice = new Dice(seed);
  const saved = new SavedShard([FEW_ENTRIES, 40_000, 2 ** 30][seed % 3]);
  const keys = range(dice.pick([3, 30, 150])).map((n) =>
    dice.pick([n, `é${n}`, BigInt(n), n % 2 === 0, -n / 7, NaN]),
  );
  const ballast = 'x'.repeat(dice.pick([0, 0, 3000]));
  const damages = seed % 2 === 1;
  const copy = (maps) =>
    new Map(TASKS.flatMap((task) => STORES.map((name) => [task + name, new Map(maps?.get(task + name))])));
  let [model, stored, saving] = [copy(), copy(), copy()];
  let tasks = TASKS;
  const storeOf = (task, name) =>
    name === '__timers' ? saved.state(task).system(name) : saved.open(name, task);
  const live = (task, name, maps = model) =>
    new Map([...maps.get(task + name)].filter(([, { until }]) => until > saved.now));
  const valuesOf = (entries) => new Map([...entries].map(([key, { value }]) => [key, value]));

  /** Returns whether it was given an object. */
  function operate(task: number) {
    const [name, key, n] = [dice.pick(STORES), dice.pick(keys), dice.int(0, 999)];
    const [store, map, entry] = [storeOf(task, name), model.get(task + name), live(task, name).get(key)];
    const kind = dice.chance(0.005) ? 'clear' : dice.pick(['set', 'set', 'delete', 'get']);
    if (dice.chance(0.5)) expect(store.has(key)).toBe(entry !== undefined);
    if (kind === 'clear') [store, map].forEach((either) => either.clear());
    if (kind === 'delete') expect([store.delete(key), map.delete(key)][0]).toBe(entry !== undefined);
    if (kind === 'set') {
      const objects = [
        { list: [n], ballast },
        { list: [], [`member${n % 50}`]: new Map([[n, { n }]]) },
      ];
      const value =
        name === '__timers'
          ? dice.pick([n - 500, n % 3, n / 3])
          : dice.pick([n, `${n}${ballast}`, undefined, null, ...objects]);
      store.set(key, structuredClone(value));
      map.set(key, { value, until: name === 'expiring' ? saved.now + TTL_MS : Infinity });
    }
    if (kind !== 'get') return false;
    const value = store.get(key);
    expect(value).toEqual(entry?.value);
    if (!value?.list) return false;
    if (dice.chance(0.7)) value.list.push(n);
    map.set(key, { ...entry, value: structuredClone(value) });
    return true;
  }

  function check(task: number) {
    const name = dice.pick(STORES);
    const [store, expected] = [storeOf(task, name), live(task, name)];
    expect(store.size).toBe(expected.size);
    const listed = [...store.keys()];
    expect([listed.length, new Set(listed)]).toEqual([expected.size, new Set(expected.keys())]);
    const committed = saved.shard.committedStateOf(task, saved.now);
    const [key, user] = [dice.pick(keys), dice.pick(['plain', 'expiring'])];
    expect(committed.find(user, key)?.value).toEqual(live(task, user, stored).get(key)?.value);
  }

  function fireTimer(task: number) {
    const [timers, map] = [storeOf(task, '__timers'), model.get(`${task}__timers`)];
    const first = timers.earliest();
    expect(first?.at ?? Infinity).toBe(Math.min(...valuesOf(map).values()));
    if (!first || dice.chance(0.5)) return;
    saved.state(task).journal.beginCall();
    expect([timers.delete(first.key), map.delete(first.key)]).toEqual([true, true]);
  }

  /** Some tasks may go on elsewhere, where they do nothing, and come back later. */
  async function rollBack() {
    tasks = dice.chance(0.7) ? tasks : dice.pick([TASKS, [0, 1], [1, 2], [0, 2]]);
    await saved.restore(tasks, dice.pick([0, 0, 0, 1]));
    model = copy(stored);
  }

  function damage() {
    const [path, bytes] = dice.pick([...saved.disk.files]) ?? [];
    if (!path) return;
    const changed = Buffer.from(bytes);
    changed[dice.int(0, bytes.length - 1)] ^= 1 << dice.int(0, 7);
    if (dice.chance(0.3)) saved.disk.remove(path);
    else
      saved.disk.write(path, dice.pick([changed, changed, bytes.subarray(0, dice.int(0, bytes.length - 1))]));
  }

  async function step() {
    const [before, task, careful] = [copy(model), dice.pick(tasks), dice.chance(0.3)];
    const { journal } = saved.state(task);
    saved.now += dice.pick([0, 0, 1, 3]);
    journal.beginCall(careful ? Infinity : undefined);
    const lent =
      range(dice.int(1, 4))
        .map(() => operate(task))
        .includes(true) && !careful;
    if (dice.chance(0.3)) saved.rest(1);
    if (dice.chance(0.1)) {
      expect(journal.reversible).toBe(!lent);
      journal.undoCall();
      if (lent) await rollBack();
      else model = before;
    }
    if (dice.chance(0.3)) fireTimer(dice.pick(tasks));
    if (dice.chance(0.05)) check(dice.pick(tasks));
    if (dice.chance(0.3) && saved.isSaving && !saved.shard.stopped) {
      saved.commit();
      stored = saving;
    }
    if (dice.chance(0.15) && !saved.isSaving && !saved.shard.stopped) {
      saved.barrier();
      saving = copy(model);
    }
    // The rig does not check a segment as it stores it, so only committed ones are damaged.
    if (damages && dice.chance(0.02)) {
      await rollBack();
      damage();
    }
    if (dice.chance(0.02) || saved.shard.stopped) await rollBack();
  }

  await saved.restore(tasks);
  for (let calls = 0; calls < 700; calls++) {
    await step().catch(async (error) => {
      if (!(error instanceof DiskFault && damages)) throw error;
      // The restore may itself come upon damage, and the next one then checks every file.
      await rollBack().catch(rollBack);
    });
  }
  if (!damages) expect(saved.faults).toEqual([]);
  saved.disk.remove('/state');
  await saved.restore(TASKS);
  for (const task of TASKS)
    for (const name of STORES)
      expect(new Map(storeOf(task, name))).toEqual(valuesOf(live(task, name, stored)));
}

test.each(range(Number(process.env.SEEDS ?? 24)))(
  'state agrees with plain Maps through spills, undos, restores, moves and damage: seed %i',
  compareWithMaps,
);

describe('checkpoints', () => {
  async function filled(keys: number, cacheBytes?: number) {
    const saved = await restored(cacheBytes);
    for (const key of range(keys)) saved.open().setForGood(key, 'x'.repeat(200));
    return { saved, whole: saved.save() };
  }

  test('write under three times the 0.1% that changed, and stay within a few times the size of the state', async () => {
    const KEYS = 20_000;
    const [dice, { saved, whole }] = [new Dice(1), await filled(KEYS)];
    const model = new Map(saved.open());
    const writes = range(3000).map((round) => {
      for (let changes = 0; changes < KEYS / 1000; changes++) {
        const [key, value] = [dice.int(0, KEYS - 1), `${round}`.padEnd(200)];
        for (const map of [saved.open(), model]) map.set(key, value);
      }
      const written = saved.save();
      if (saved.manifest.segments.length > 150 || saved.bytes > 2.5 * whole) expect.unreachable();
      return written / ((KEYS / 1000) * 208);
    });
    // By then compaction has been round the whole log.
    expect(writes.slice(1500).reduce((sum, ratio) => sum + ratio) / 1500).toBeLessThan(3);
    await saved.restore();
    expect([...saved.open()].filter(([key, value]) => model.get(key) !== value)).toEqual([]);
    expect(saved.open().size).toBe(KEYS);
  });

  /** Changes so many keys again and again until the next barrier. Returns how many were left for the barrier, and how many written. */
  function busyGap(saved, keys: number, gapMs = 1000) {
    const store = saved.open();
    for (const ms of [0, gapMs, gapMs]) {
      saved.elapsedMs += ms;
      saved.save();
    }
    const before = saved.shard.log.appended;
    for (let turn = 0; turn < gapMs / 10; turn++) {
      saved.state().journal.beginCall();
      for (let n = 0; n < 2000; n++) store.set((turn * 2000 + n) % keys, saved.elapsedMs);
      saved.elapsedMs += 10;
      saved.shard.afterTurn();
      saved.rest();
    }
    const left = saved.shard.dirtyEntries;
    saved.barrier();
    saved.commit();
    return { left, written: saved.shard.log.appended - before };
  }

  test.each([1000, 10_000])(
    'every %i ms leave a barrier little to write, and write few keys twice',
    async (gapMs) => {
      const saved = await restored();
      const { left, written } = busyGap(saved, 50_000, gapMs);
      expect(left).toBeLessThan(12_000);
      expect(written).toBeLessThan(2 * 50_000);
      const latest = new Map(saved.open());
      expect([...(await saved.restore()).open()].filter(([key, value]) => latest.get(key) !== value)).toEqual(
        [],
      );
      expect(saved.open().size).toBe(50_000);
    },
  );

  test('write a few thousand keys only at the barrier, however often they change', async () => {
    expect(busyGap(await restored(), 5000)).toEqual({ left: 5000, written: 5000 });
  });

  test('keep few segments when each adds one key for good', async () => {
    const saved = await restored();
    for (const key of range(600)) {
      saved.open().set(key, key);
      saved.save();
      expect(saved.manifest.segments.length).toBeLessThan(70);
    }
    expect((await saved.restore()).open().size).toBe(600);
  });

  test('do not pile up the deletions of keys that expire', async () => {
    const { saved, whole } = await filled(1000);
    for (; saved.now < 10_000; saved.now += 10) {
      for (const n of range(20)) saved.open('expiring').set(saved.now * 100 + n, n);
      saved.save();
      expect(saved.bytes).toBeLessThan(3 * whole);
    }
  });

  test('expire entries although one that has expired is set again before each', async () => {
    const saved = await restored();
    for (const round of range(30)) {
      for (const n of range(100)) saved.open('expiring').setForGood(100 * round + n, n, saved.now + 1);
      saved.open('expiring').setForGood('stuck', round, 0);
      saved.save();
      saved.now += 10;
    }
    expect(saved.open('expiring').live).toBe(100);
  });

  test("save changes to prepare's object after it has been deleted and stored again", async () => {
    const saved = await restored();
    const total = { n: 0 };
    await saved.state().prepare(async () => void saved.open().set('total', total), false);
    for (const call of [
      () => saved.open().clear(),
      () => saved.open().set('total', total),
      () => total.n++,
    ]) {
      saved.state().journal.beginCall();
      call();
      saved.save();
    }
    expect((await saved.restore()).open().get('total')).toEqual({ n: 1 });
  });

  test('write nothing after reads, of objects too', async () => {
    const { saved } = await filled(10);
    saved.open().set('cart', { items: [1] });
    saved.save();
    expect([...saved.open()]).toHaveLength(11);
    expect(saved.save()).toBe(0);
  });

  test('are restored from the disk, which is not even read, and fetched only where it lacks them', async () => {
    const { saved } = await filled(3000, 100_000);
    saved.save();
    await saved.restore();
    expect([saved.fetched, saved.shard.log.segments.length > 10, saved.cache.used < 1000]).toEqual([
      0,
      true,
      true,
    ]);
    saved.disk.remove(`/state/run.0/keep.0/${saved.manifest.segments[3].name}`);
    await saved.restore();
    expect(saved.fetched).toBe(1);
    // Another slot of the host takes what it needs from this one.
    await saved.restore([0], 1);
    expect([saved.fetched, [...saved.open().keys()].length]).toEqual([1, 3000]);
  });
});

describe('state that outgrows the cache', () => {
  test('keeps its entries, timers and expiries within the budget', async () => {
    const BUDGET = 200_000;
    const saved = await restored(BUDGET);
    const timers = saved.state().system('__timers');
    let most = 0;
    for (const key of range(10_000)) {
      saved.state().journal.beginCall();
      saved.open('expiring').set(key, { key });
      timers.set(key, (key * 7919) % 10_000);
      timers.earliest();
      most = Math.max(most, saved.cache.used, 200 * timers.queue.heap.size);
    }
    expect(most).toBeLessThan(1.2 * BUDGET);
    saved.save();
    await saved.restore();
    const fired = [];
    for (let timer; (timer = saved.state().system('__timers').earliest()); fired.push(timer.at)) {
      saved.state().journal.beginCall();
      saved.state().system('__timers').delete(timer.key);
    }
    expect(fired).toEqual(range(10_000));
    saved.now = TTL_MS;
    range(3).forEach(() => saved.save());
    expect([saved.open('expiring').live, saved.bytes < 1000]).toEqual([0, true]);
  });

  test('lets one call change each object as it comes to it, and refuses a change to one long passed', async () => {
    const saved = await restored(400_000);
    for (const key of range(10_000)) saved.open().setForGood(key, { n: key, tags: new Set() });
    saved.state().journal.beginCall();
    let first;
    for (const value of saved.open().values()) {
      first ??= value;
      value.n++;
    }
    expect(saved.cache.used).toBeLessThan(3 * 400_000);
    expect(() => first.n++).toThrow(TypeError);
    expect(() => first.tags.add(1)).toThrow('more state than fits in memory');
    for (const key of range(10_000)) saved.open().get(key).tags.add(1);
    saved.save();
    expect([...(await saved.restore()).open()].filter(([key, { n }]) => n !== key + 1)).toEqual([]);
  });

  test('lets a call go on changing a total, and later calls change what it has picked out', async () => {
    const saved = await restored(400_000);
    for (const key of range(10_000)) saved.open().setForGood(key, { n: key });
    const results = saved.open('results');
    saved.state().journal.beginCall();
    results.set('total', { n: 0 });
    let first;
    for (const key of range(10_000)) {
      const [total, value] = [results.get('total'), saved.open().get(key)];
      total.n += value.n;
      first ??= value;
    }
    results.set('picked', { first });
    saved.state().journal.beginCall();
    results.get('picked').first.n++;
    expect(Object.fromEntries(results)).toEqual({ total: { n: 49_995_000 }, picked: { first: { n: 1 } } });
  });

  test('lets one call go through large values within the budget', async () => {
    const saved = await restored(2_000_000);
    for (const key of range(500)) saved.open().setForGood(key, { text: 'x'.repeat(40_000) });
    saved.save();
    saved.state().journal.beginCall();
    const used = [];
    for (const _value of saved.open().values()) used.push(saved.cache.used);
    expect([used.length, Math.max(...used) < 3 * 2_000_000]).toEqual([500, true]);
  });

  test.each([
    ['the word "constructor"', (text) => ({ constructor: 1, text })],
    ['no prototype', (text) => Object.assign(Object.create(null), { text })],
    ['depth', (text) => ({ order: { items: [{ product: { details: { text } } }] } })],
  ])('is not taken for small because of %s', async (_what, valueOf) => {
    const saved = await restored();
    saved.open().set('key', valueOf('x'.repeat(50_000)));
    saved.save();
    expect(saved.cache.used).toBeGreaterThan(50_000);
  });

  test('takes less while the heap is too full, and more once it is not', async () => {
    const heap = { collections: 0, fullness: 0 };
    const saved = await new SavedShard(400_000, heap).restore();
    function usedAfter(fullness: number, collections: number) {
      for (const key of range(10_000)) {
        if (key < collections) Object.assign(heap, { fullness, collections: heap.collections + 1 });
        saved.open().setForGood(key, key);
      }
      return Math.round(saved.cache.used / 100_000);
    }
    expect([usedAfter(0.7, 1), usedAfter(0.9, 1), usedAfter(0.7, 1), usedAfter(0.3, 5)]).toEqual([
      4, 2, 2, 4,
    ]);
  });

  test('keeps every change to bytes, which cannot be frozen', async () => {
    const saved = await restored(400_000);
    for (const key of range(6000)) saved.open().setForGood(key, { bytes: Buffer.alloc(1) });
    saved.state().journal.beginCall();
    for (const { bytes } of [...saved.open().values()]) bytes[0] = 1;
    saved.save();
    expect([...(await saved.restore()).open().values()].filter(({ bytes }) => bytes[0] === 1)).toHaveLength(
      6000,
    );
  });

  test('counts what is left after a long stop without holding all that has expired', async () => {
    const saved = await restored(100_000);
    for (const key of range(5000)) saved.open('expiring').setForGood(key, 1, key < 4990 ? 10 : 1000);
    saved.save();
    await saved.restore();
    saved.now = 100;
    expect([saved.open('expiring').size, saved.open('expiring').lapsed.size < 1500]).toEqual([10, true]);
  });

  test('leaves no files of generations that committed nothing', async () => {
    const saved = await restored(100_000);
    for (const key of range(3000)) saved.open().setForGood(key, 'x'.repeat(200));
    expect(saved.disk.files.size).toBeGreaterThan(10);
    expect((await saved.restore()).disk.files.size).toBe(0);
  });

  test('names a full disk, while small state does without one', async () => {
    const saved = await restored(FEW_ENTRIES);
    saved.disk.write = saved.disk.append = () => {
      throw new Error('ENOSPC: no space left on device');
    };
    for (const key of range(300)) saved.open().setForGood(key, key);
    saved.open().set('small', 1);
    saved.save();
    expect((await saved.restore()).open().get('small')).toBe(1);
    const fill = () => range(200).forEach((key) => saved.open().setForGood(key, 'x'.repeat(2 ** 20)));
    expect(fill).toThrow(/state cannot be written to \/state\/run.0\/keep.0 \(ENOSPC.*make room/);
    expect(saved.faults).toMatchObject([{ kind: 'unwritable' }]);
  });
});

test('an object kept from an earlier call is saved when it is set again, and that call is not undone in place', async () => {
  const [saved, kept] = [await restored(), { n: 1 }];
  saved.open().set('key', kept);
  saved.save();
  saved.state().journal.beginCall();
  kept.n++;
  saved.open().set('key', kept);
  expect(saved.state().journal.reversible).toBe(false);
  saved.save();
  await saved.restore();
  expect(saved.open().get('key')).toEqual({ n: 2 });
});

test('a key that is an object is refused', async () => {
  const saved = await restored();
  expect(() => saved.open().set({}, 1)).toThrow(/a key of the state "plain" is of type object/);
});

test('size changes nothing for a call at an earlier time, as when a tick comes before a due timer', async () => {
  let [now, watermark] = [0, 0];
  const { shard } = await restored();
  const store = shard.stateOf(0, { now: () => now, passed: () => watermark }).open('seen', { ttl: '50ms' });
  store.set('a', 1);
  now = watermark = 100;
  expect(store.size).toBe(0);
  now = 40;
  expect([store.get('a'), store.size]).toEqual([1, 1]);
});

test('a ttl may be months long', async () => {
  const saved = await restored();
  const store = saved.state().open('seen', { ttl: '90d' });
  store.set('id', true);
  expect([89, 90].map((days) => ((saved.now = days * 86_400_000), store.has('id')))).toEqual([true, false]);
});

describe('undoing a call restores an object that prepare has kept', () => {
  async function undone(kept, call: () => unknown) {
    const state = (await restored()).state();
    await state.prepare(async () => void state.open('plain').set('kept', kept), false);
    state.journal.beginCall(Infinity);
    call();
    expect(state.journal.reversible).toBe(true);
    state.journal.undoCall();
    expect(state.open('plain').get('kept')).toBe(kept);
  }

  test('with each part in its old place, though the call has moved it', async () => {
    const [previous, current] = [{ total: 1 }, { total: 2 }];
    const kept = { previous, current, queue: [previous], byId: new Map([[1, current]]), tags: new Set('a') };
    const before = structuredClone(kept);
    await undone(kept, () => {
      kept.previous = kept.current;
      kept.current.total++;
      kept.queue.unshift(current);
      kept.byId.delete(1);
      kept.tags.add('b');
      Object.assign(kept, { added: true });
    });
    expect(kept).toEqual(before);
    expect(kept.previous).toBe(previous);
    expect(kept.byId.get(1)).toBe(current);
  });

  test('with its dates and bytes, and the order of its members', async () => {
    const kept = { first: 1, at: new PreciseDate(5, 123), day: new Date(7), bytes: Uint8Array.of(1, 2) };
    await undone(kept, () => [delete kept.first, kept.day.setTime(8), kept.bytes.fill(0)]);
    expect(Object.keys(kept)).toEqual(['first', 'at', 'day', 'bytes']);
    expect([kept.at.microseconds, kept.day.getTime(), ...kept.bytes]).toEqual([123, 7, 1, 2]);
  });
});
