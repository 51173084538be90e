import { inspect } from 'node:util';
import fc from 'fast-check';
import { bolt, spout } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, numbers, range, sink } from '../support/local-rig.js';

/** Shows types, key order and -0, which equality matchers gloss over. */
const exactly = (value: unknown) =>
  inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });

/** What a reader gets for each tuple, or what `emit` threw; the emitter is in its worker or another. */
async function travel(tuples: unknown[], workers: number, fields = ['value']) {
  const outcomes = [];
  const emitter = bolt({
    fields: ['n', ...fields],
    execute({ n }, out) {
      try {
        out.emit({ n, ...tuples[n] });
      } catch (error) {
        outcomes[n] = { refused: error.message };
      }
    },
  });
  const reader = bolt({ execute: ({ n, ...tuple }) => void (outcomes[n] = tuple) });
  const rig = new LocalRig();
  await rig.complete(
    (t) => {
      const emitted = t.bolt('emitter', emitter, {
        inputs: [t.spout('n', numbers(tuples.length)).shuffle()],
      });
      t.bolt('reader', reader, { inputs: [emitted.shuffle()] });
    },
    { workers },
  );
  expect(await rig.errors()).toEqual([]);
  return outcomes;
}

const long = 'x'.repeat(300);
const UNCHANGED = {
  primitives: [
    undefined,
    null,
    true,
    '',
    NaN,
    -Infinity,
    0.1,
    2 ** 31,
    -(2 ** 31) - 1,
    2 ** 53,
    1e300,
    5e-324,
  ],
  text: ['é😀\0', '\ufeff', '\ufeffa', `\ufeff${long}`, `\ufeff${'é'.repeat(70_000)}`, '\ufffd'],
  bigints: [0n, 1n, -1n, 2n ** 63n, -(2n ** 63n) - 1n, 2n ** 64n, 10n ** 400n, -(10n ** 400n)],
  dates: [0, -1, 1500, 2 ** 32 * 1000, 2 ** 34 * 1000 + 1, 8.64e15, -8.64e15, NaN].map((ms) => new Date(ms)),
  maps: [new Map(), new Map([['a', 1]]), new Map<unknown, unknown>([[{ k: 1 }, new Map([[1n, []]])]])],
  sets: [new Set(), new Set([1, 'a', { b: new Set([null]) }])],
  bytes: [Buffer.alloc(0), Buffer.from('abc'), Uint8Array.of(1, 2), Buffer.from(long).subarray(7, 9)],
  'typed arrays': [
    ...[Int8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array].map((type) =>
      type.of(1, 7),
    ),
    Float32Array.of(-0, 1.5),
    Float64Array.of(1, 2, 3).subarray(1),
    BigInt64Array.of(-1n),
    BigUint64Array.of(),
  ],
  'awkward keys': [
    'constructor',
    'toJSON',
    'toString',
    'hasOwnProperty',
    'then',
    '',
    '0',
    '\ufeffa',
    'a"b',
    long,
  ].flatMap((key) => [{ [key]: 1 }, { [key]: undefined, z: { [key]: 'x' } }]),
  'keys that the codec looks at': [
    { constructor: 1, toJSON: 2 },
    { constructor: null },
    { constructor: {}, length: 1 },
  ],
  'many shapes': [
    range(500).map((n) => ({ [`k${n}`]: { [`j${n % 90}`]: n } })),
    range(100).map((n) => ({ a: n })),
  ],
  'wide and deep': [
    Object.fromEntries(range(20_000).map((n) => [`k${n}`, n])),
    range(99).reduce((inner, n) => ({ [`k${n}`]: inner }), {}),
  ],
};

const cycle = { self: {} };
cycle.self = cycle;

describe.each([
  ['in the same worker', 1],
  ['in another worker', 3],
])('for a reader %s', (_, workers) => {
  test.each(Object.entries(UNCHANGED))('%s arrive unchanged', async (_, values) => {
    const tuples = values.map((value) => ({ value }));
    expect((await travel(tuples, workers)).map(exactly)).toEqual(tuples.map(exactly));
  });

  test('what the wire has no form for is changed in the same way', async () => {
    const holes = Array(2);
    const value = [-0, 'a\ud800', { '\udc00': 1 }, holes, Object.assign(Object.create(null), { a: 1 })];
    expect(exactly(await travel([{ value }], workers))).toBe(
      exactly([{ value: [0, 'a\ufffd', { '\ufffd': 1 }, [undefined, undefined], { a: 1 }] }]),
    );
  });

  test('fields arrive in declared order, and one left out is undefined', async () => {
    expect(exactly(await travel([{ b: 1, a: 2 }, { b: 1 }], workers, ['a', 'b']))).toBe(
      exactly([
        { a: 2, b: 1 },
        { a: undefined, b: 1 },
      ]),
    );
  });

  test('what cannot travel is an error at emit that names component and field', async () => {
    const refusals = [
      [() => {}, 'a function'],
      [[{ deep: Symbol() }], 'a symbol'],
      [new (class Point {})(), 'an instance of Point'],
      [new Error('x'), 'an instance of Error'],
      [/x/, 'an instance of RegExp'],
      [cycle, 'a cycle'],
      [JSON.parse('{"__proto__":1}'), 'a member named __proto__'],
    ];
    const tuples = [...refusals.map(([value]) => ({ value })), { other: 1 }, { value: 'é'.repeat(500_001) }];
    expect((await travel(tuples, workers)).map(({ refused }) => refused)).toEqual([
      ...refusals.map(([, what]) =>
        expect.stringContaining(`"emitter" cannot emit the field "value", which holds ${what}`),
      ),
      expect.stringContaining('"emitter" emitted the undeclared field "other"'),
      expect.stringMatching(/"emitter" emitted a tuple of \d+ bytes, mostly in the field "value"/),
    ]);
  });

  test('tuples just under the size limit arrive', async () => {
    const values = [
      'x'.repeat(999_900),
      '€'.repeat(333_300),
      Buffer.alloc(999_900),
      Array(110_000).fill(0.5),
    ];
    const outcomes = await travel(
      values.map((value) => ({ value })),
      workers,
    );
    expect(outcomes.map(({ value }) => value.length)).toEqual(values.map(({ length }) => length));
  });

  test('no reader sees a change by the emitter, another reader or its own failed call', async () => {
    const source = spout({
      fields: ['list', 'bytes'],
      nextTuple(out) {
        const tuple = { list: [{ n: 1 }], bytes: Buffer.of(1) };
        out.emit(tuple);
        tuple.list[0].n = tuple.bytes[0] = 2;
        out.end();
      },
    });
    const seen = [];
    const vandal = bolt({
      execute({ list, bytes }) {
        seen.push([list[0].n++, bytes[0]++]);
        if (seen.length === 1) throw new Error('once');
      },
    });
    await new LocalRig().complete(
      (t) => void t.bolt('vandal', vandal, { inputs: [t.spout('source', source).all()], tasks: 2 }),
      { workers },
    );
    expect(seen).toEqual(Array(3).fill([1, 1]));
  });
});

test('any value arrives, or is refused, alike in the same worker and in another', async () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: fc.constantFrom('\ud800', '\udc00', '\ufeff', 'a', 'é'), maxLength: 100, size: 'max' }),
  );
  const anything = fc.anything({
    key: fc.oneof(
      text,
      fc.constantFrom('constructor', 'toJSON', '__proto__', 'length', '1', '-1', 'valueOf'),
    ),
    values: [
      text,
      fc.double(),
      fc.maxSafeInteger(),
      fc.bigInt(),
      fc.date(),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      fc.constantFrom(-0, null, undefined, true),
    ],
    maxDepth: 3,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withNullPrototype: true,
    withSparseArray: true,
  });
  const tuples = fc.sample(anything, { seed: 1, numRuns: 3000 }).map((value) => ({ value }));
  const [local, remote] = [await travel(tuples, 1), await travel(tuples, 3)];
  expect(local.filter((outcome) => 'value' in outcome).length).toBeGreaterThan(2000);
  for (const n of range(tuples.length)) expect(exactly(remote[n]), `value ${n}`).toBe(exactly(local[n]));
});

test.each([
  ['an undeclared stream', (out) => out.emitTo('nope', { n: 1 }), 'undeclared stream "nope"'],
  ['something that is no object', (out) => out.emit(7), 'emitted 7: emit an object with the fields "n"'],
  ['a made-up anchor', (out) => out.emit({ n: 1 }, { anchors: [{}] }), 'not a held tuple'],
])('emitting %s throws', async (_, execute, message) => {
  const rig = new LocalRig();
  await rig.chain(
    numbers(1),
    bolt({ fields: ['n'], retry: { attempts: 1 }, execute: (_, out) => execute(out) }),
  );
  await rig.wait();
  expect(await rig.deadLetters()).toMatchObject([{ error: expect.stringContaining(message) }]);
});

test('emitting after the hook has returned throws, unless anchored to a held tuple', async () => {
  const [rig, got] = [new LocalRig(), sink()];
  let spoutOut, out, held;
  const source = spout({
    fields: ['n'],
    nextTuple: (given) => ((spoutOut = given).emit({ n: 0 }), given.end()),
  });
  await rig.chain(
    source,
    bolt({ fields: ['n'], execute: (_, given) => (held = (out = given).hold()) }),
    got.bolt,
  );
  await rig.until(() => held);
  expect(() => spoutOut.emit({ n: 1 })).toThrow('"source" called out.emit() outside nextTuple');
  expect(() => out.emit({ n: 1 })).toThrow('"b1" called out.emit() after its execute had returned');
  out.emit({ n: 2 }, { anchors: [held] });
  out.ack(held);
  expect(() => out.emit({ n: 3 }, { anchors: [held] })).toThrow('anchored to a tuple it had acked');
  await rig.wait();
  expect(got.ns()).toEqual([2]);
});
