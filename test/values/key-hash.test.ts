import { expect, test } from 'vitest';
import { hashKey, rehash } from '../../src/values/key-hash.js';

const hash = (...key: unknown[]) => hashKey(key, 0, [...key.keys()]);

// Never update these: a different hash sends keys to tasks that do not hold their state.
test('hashes are the same in every release', () => {
  expect({
    empty: hash(''),
    word: hash('storm'),
    astral: hash('é😀'),
    zero: hash(0),
    negative: hash(-1),
    fraction: hash(1.5),
    large: hash(2 ** 40),
    bigint: hash(10n ** 20n),
    boolean: hash(true),
    null: hash(null),
    undefined: hash(undefined),
    date: hash(new Date(1e12)),
    bytes: hash(Uint8Array.of(1, 2, 3)),
    array: hash([1, 'a']),
    object: hash({ a: 1, b: [2] }),
    map: hash(new Map([['a', 1]])),
    set: hash(new Set([1, 2])),
    pair: hash('user', 42),
    second: rehash(hash('storm')),
  }).toEqual({
    empty: 22948550,
    word: 266406867,
    astral: 216590458,
    zero: 522392050,
    negative: 935726073,
    fraction: 987322554,
    large: 248695293,
    bigint: 602550848,
    boolean: 959374484,
    null: 1016898199,
    undefined: 377731679,
    date: 94035747,
    bytes: 446732548,
    array: 721345021,
    object: 1045893689,
    map: 153352068,
    set: 255947316,
    pair: 231671887,
    second: 778312973,
  });
});

test.each([
  [0, -0],
  [
    { a: 1, b: 2 },
    { b: 2, a: 1 },
  ],
  [new Set([1, 2]), new Set([2, 1])],
  [Buffer.of(1, 2), Uint8Array.of(1, 2)],
])('%o and %o are the same key', (a, b) => {
  expect(hash(a)).toBe(hash(b));
});

test('only the key fields of the tuple at the offset count, in order', () => {
  expect(hashKey(['x', 'y', 'z', 'a', 'other', 'b'], 3, [0, 2])).toBe(hash('a', 'b'));
  expect(hash('a', 'b')).not.toBe(hash('b', 'a'));
  expect(hash('ab', 'c')).not.toBe(hash('a', 'bc'));
});

test.each<[string, (i: number) => number]>([
  ['counting numbers', (i) => hash(i)],
  ['multiples of 1024', (i) => hash(i * 1024)],
  ['timestamps', (i) => hash(1.7e12 + i * 1000)],
  ['similar strings', (i) => hash(`user-${i}`)],
  ['pairs', (i) => hash(i % 200, Math.floor(i / 200))],
  ['objects', (i) => hash({ id: i })],
  ['second choices of keys with the same first', (i) => rehash(i * 32 * 3 * 5)],
])('%s spread evenly over tasks', (_, hashOf) => {
  const hashes = Array.from({ length: 64_000 }, (_, i) => hashOf(i));
  for (const tasks of [2, 3, 10, 32]) {
    const loads = new Array<number>(tasks).fill(0);
    for (const hash of hashes) loads[hash % tasks]!++;
    const mean = hashes.length / tasks;
    for (const load of loads) expect(Math.abs(load - mean)).toBeLessThan(4 * Math.sqrt(mean));
  }
});
