import { describe, expect, test } from 'vitest';
import { decode } from '../../../src/transport/codec.js';
import { TaskState } from '../../../src/worker/state/task-state.js';
import { Dice } from '../../simulation/dice.js';
import { range } from '../../support/local-rig.js';

const TTL_MS = 50;

/** One task's state, and the segments that its last checkpoint needs. */
class Saved {
  now = 0;
  state = this.empty();
  segments = new Map<number, Uint8Array>();
  private checkpoint = 0;

  get bytes() {
    return [...this.segments.values()].reduce((sum, { length }) => sum + length, 0);
  }

  open(name = 'plain') {
    return this.state.open(name, name === 'expiring' ? { ttl: `${TTL_MS}ms` } : {});
  }

  /** Returns the bytes written. */
  save() {
    const segment = this.state.save([++this.checkpoint, 0]);
    const all = this.segments.set(this.checkpoint, segment);
    this.segments = new Map(this.state.stamps.map(([number]) => [number, all.get(number)]));
    return segment?.length ?? 0;
  }

  async restore() {
    const segments = [...this.segments].map(([number, bytes]) => ({
      stamp: [number, 0],
      segment: decode(bytes),
    }));
    this.state = this.empty();
    await this.state.restore({ segments: () => segments }, undefined);
  }

  private empty() {
    return new TaskState({ now: () => this.now, passed: () => this.now });
  }
}

async function compareWithMaps(seed: number) {
  const [dice, saved] = [new Dice(seed), new Saved()];
  const keys = range(dice.pick([3, 30, 150])).map((n) => dice.pick([n, `${n}`, BigInt(n), n % 2 === 0]));
  // Heavy values make compaction stop part of the way through a segment.
  const ballast = 'x'.repeat(dice.pick([0, 0, 3000]));
  const copy = (maps) => ({ plain: new Map(maps.plain), expiring: new Map(maps.expiring) });
  let model = copy({});
  let stored = copy({});
  const live = (name) => [...model[name]].filter(([, { until }]) => until > saved.now);

  /** Returns whether it was given an object. */
  function operate() {
    const [name, key, n] = [dice.pick(['plain', 'expiring']), dice.pick(keys), dice.int(0, 999)];
    const [store, entry] = [saved.open(name), new Map(live(name)).get(key)];
    const kind = dice.chance(0.005) ? 'clear' : dice.pick(['set', 'set', 'delete', 'get']);
    expect(store.has(key)).toBe(entry !== undefined);
    if (kind === 'clear') [store, model[name]].forEach((map) => map.clear());
    if (kind === 'delete') expect([store.delete(key), model[name].delete(key)][0]).toBe(entry !== undefined);
    if (kind === 'set') {
      const value = dice.pick([n, `${n}${ballast}`, undefined, null, { list: [n], ballast }]);
      store.set(key, structuredClone(value));
      model[name].set(key, { value, until: name === 'plain' ? Infinity : saved.now + TTL_MS });
    }
    if (kind !== 'get') return false;
    const value = store.get(key);
    expect(value).toEqual(entry?.value);
    if (!value?.list) return false;
    value.list.push(n);
    model[name].set(key, { ...entry, value: structuredClone(value) });
    return true;
  }

  async function rollBack() {
    await saved.restore();
    model = copy(stored);
  }

  for (let calls = 0; calls < 300; calls++) {
    const before = copy(model);
    saved.now += dice.pick([0, 0, 1, 3]);
    const careful = dice.chance(0.3);
    saved.state.journal.beginCall(careful ? Infinity : undefined);
    const lent = range(dice.int(1, 4)).map(operate).includes(true) && !careful;
    if (dice.chance(0.1)) {
      expect(saved.state.journal.reversible).toBe(!lent);
      saved.state.journal.undoCall();
      if (lent) await rollBack();
      else model = before;
    }
    if (dice.chance(0.2)) {
      saved.save();
      stored = copy(model);
    }
    if (!dice.chance(0.04)) continue;
    await rollBack();
    for (const name of ['plain', 'expiring']) {
      expect(saved.open(name).size).toBe(live(name).length);
      expect(new Set(saved.open(name).keys())).toEqual(new Set(live(name).map(([key]) => key)));
    }
  }
  await rollBack();
  for (const name of ['plain', 'expiring'])
    expect(new Map(saved.open(name))).toEqual(new Map(live(name).map(([key, { value }]) => [key, value])));
}

test.each(range(12))(
  'state agrees with plain Maps through undos, saves and restores: seed %i',
  compareWithMaps,
);

describe('checkpoints', () => {
  function filled(keys: number) {
    const saved = new Saved();
    for (const key of range(keys)) saved.open().set(key, 'x'.repeat(100));
    return { saved, whole: saved.save() };
  }

  test('write about the 1% that changed, and keep the chain and its size bounded', async () => {
    const [dice, { saved, whole }] = [new Dice(1), filled(20_000)];
    const model = new Map(saved.open());
    const writes = range(400).map((round) => {
      for (let changes = 0; changes < 200; changes++) {
        const [key, value] = [dice.int(0, 19_999), `${round}`.padEnd(100)];
        for (const map of [saved.open(), model]) map.set(key, value);
      }
      const written = saved.save();
      expect(saved.segments.size).toBeLessThan(135);
      expect(saved.bytes).toBeLessThan(3 * whole);
      return written / whole;
    });
    expect(Math.max(...writes.slice(0, 50))).toBeLessThan(0.011);
    expect(writes.reduce((sum, share) => sum + share) / writes.length).toBeLessThan(0.025);
    expect(Math.max(...writes)).toBeLessThan(0.06);
    await saved.restore();
    expect([...saved.open()].filter(([key, value]) => model.get(key) !== value)).toEqual([]);
    expect(saved.open().size).toBe(model.size);
  });

  test('keep a short chain when each adds one key for good', async () => {
    const saved = new Saved();
    for (const key of range(600)) {
      saved.open().set(key, key);
      saved.save();
      expect(saved.segments.size).toBeLessThan(135);
    }
    await saved.restore();
    expect(saved.open().size).toBe(600);
  });

  test('do not pile up the deletions of keys that expire', () => {
    const { saved, whole } = filled(100);
    for (; saved.now < 5000; saved.now += 10) {
      for (const n of range(20)) saved.open('expiring').set(saved.now * 100 + n, n);
      saved.save();
      expect(saved.bytes).toBeLessThan(3 * whole);
    }
  });

  test('write nothing after reads of primitives', () => {
    const { saved } = filled(10);
    expect([...saved.open()]).toHaveLength(10);
    expect(saved.save()).toBe(0);
  });
});

test('an object kept from an earlier call is saved when it is set again, and that call is not undone in place', async () => {
  const [saved, kept] = [new Saved(), { n: 1 }];
  saved.open().set('key', kept);
  saved.save();
  saved.state.journal.beginCall();
  kept.n++;
  saved.open().set('key', kept);
  expect(saved.state.journal.reversible).toBe(false);
  saved.save();
  await saved.restore();
  expect(saved.open().get('key')).toEqual({ n: 2 });
});

test('a key that is an object is refused', () => {
  expect(() => new Saved().open().set({}, 1)).toThrow(/a key of the state "plain" is of type object/);
});

test('size changes nothing for a call at an earlier time, as when a tick comes before a due timer', () => {
  let [now, watermark] = [0, 0];
  const store = new TaskState({ now: () => now, passed: () => watermark }).open('seen', { ttl: '50ms' });
  store.set('a', 1);
  now = watermark = 100;
  expect(store.size).toBe(0);
  now = 40;
  expect([store.get('a'), store.size]).toEqual([1, 1]);
});

test('a ttl may be months long', () => {
  const DAY_MS = 86_400_000;
  let now = 0;
  const store = new TaskState({ now: () => now, passed: () => now }).open('seen', { ttl: '90d' });
  store.set('id', true);
  const alive = [89, 90].map((days) => ((now = days * DAY_MS), store.has('id')));
  expect(alive).toEqual([true, false]);
});
