import { describe, expect, test } from 'vitest';
import { range } from '../../support/local-rig.js';
import { inAnyOrder, paced, results } from './rig.js';

const timed = (f, id, rows, lag = 0) =>
  f.from(id, { ...paced(rows, { perCall: 1000 }), finite: true }).eventTime(({ at }) => at, { lag });
const byId = ({ id }) => id;

test.each([
  [{ workers: 1, lag: undefined }],
  [{ workers: 3, lag: 500 }],
  [{ workers: 2, lag: 500, fuse: false }],
  [{ workers: 2, lag: 500, deduped: true }],
])("timers that set timers go on to the input's last time, whoever got that: %o", async (setting) => {
  const { lag, deduped, ...options } = setting;
  const rows = [...range(12).map((id) => ({ id, at: 0 })), { id: 12, at: 1000 }];
  const { values } = await results((f) => {
    const source = f.from('rows', { ...paced(rows, { perCall: 1000 }), finite: true });
    const keyed = source.eventTime(({ at }) => at, { lag }).keyBy(byId);
    return (deduped ? keyed.distinct('once', { ttl: 1 }).keyBy(byId) : keyed).process()('ticks', {
      initial: () => 0,
      onValue: (_row, cell) => cell.timer(cell.now() + 100),
      onTimer: (cell) => (cell.emit(cell.key), cell.timer(cell.now() + 100)),
    });
  }, options);
  // The last to fire is the first that lies past the input.
  expect(range(13).map((id) => values.filter((key) => key === id).length)).toEqual([
    ...Array(12).fill(11),
    1,
  ]);
});

test('timers that set timers go on to the last value, where that lies past the input', async () => {
  const { values } = await results((f) =>
    timed(f, 'rows', [{ at: 0 }, { at: 700 }])
      .keyBy(() => 0)
      .window({ length: 700 })
      .aggregate('count', (a) => ({ n: a.count() }))
      .keyBy(() => 0)
      .process()('ticks', {
      initial: () => false,
      onValue: (_total, cell) => void (cell.state ||= (cell.timer(cell.now() + 100), true)),
      onTimer: (cell) => (cell.emit(cell.now()), cell.timer(cell.now() + 100)),
    }),
  );
  expect(values.at(-1)).toBe(1499);
});

test('what a timer for the past emits is not late further on', async () => {
  const rows = range(30).map((id) => ({ id, at: 1000 + 100 * id }));
  const { values, letters } = await results((f) =>
    f
      .from('rows', paced(rows))
      .eventTime(({ at }) => at, { lag: 0 })
      .keyBy(byId)
      .process()('overdue', {
        initial: () => 0,
        onValue: (_row, cell) => cell.timer(cell.now() - 1000),
        onTimer: (cell) => cell.emit(cell.key),
      })
      .keyBy(() => 0)
      .window({ length: 100 })
      .aggregate('count', (a) => ({ n: a.count() })),
  );
  expect([values.length, letters]).toEqual([30, []]);
});

test('a value that is out of order does not shorten the ttl of its total', async () => {
  const rows = [100, 50, 120].map((at) => ({ at }));
  const { values } = await results((f) =>
    timed(f, 'rows', rows, 60)
      .keyBy(() => 0)
      .aggregate('count', (a) => ({ n: a.count() }), { ttl: 60 }),
  );
  expect(values.at(-1).n).toBe(3);
});

test.each([[['n/a', 5, 3, 90]], [[5, 'n/a', 3, 90]], [[90, 3, 5, 'n/a']]])(
  'the min and max of %o do not depend on that order',
  async (cells) => {
    const rows = cells.map((cell) => ({ cell }));
    const extremes = (a) => ({ min: a.min(({ cell }) => cell), max: a.max(({ cell }) => cell) });
    const { values } = await results((f) =>
      f
        .from('rows', paced(rows))
        .keyBy(() => 0)
        .aggregate('extremes', extremes),
    );
    expect(values.at(-1)).toMatchObject({ min: 3, max: 'n/a' });
  },
);

describe.each([
  ['joinLatest', {}],
  ['joinWithin', { before: 5, after: 5 }],
])('%s', (kind, options) => {
  async function join(lefts, rights, type) {
    const side = (f, name, ids) =>
      timed(
        f,
        name,
        ids.map((id) => ({ id, at: 10 })),
      ).keyBy(byId);
    const { values, letters } = await results((f) =>
      side(f, 'a', lefts)[kind]('join', side(f, 'b', rights), { ...options, type, tasks: 1 }),
    );
    return [inAnyOrder(values.map(({ key, right }) => [key, right?.id])), letters.map(({ tuple }) => tuple)];
  }

  test('pairs keys of mixed types, and gives those that have no match', async () => {
    expect(await join([1, 'A7', 2, 'B8'], [1, 2, 'A7'], 'left')).toEqual([
      inAnyOrder([
        [1, 1],
        [2, 2],
        ['A7', 'A7'],
        ['B8', undefined],
      ]),
      [],
    ]);
  });

  test.each(['inner', 'left'])(
    'of type %s gives up only on the value whose key cannot match',
    async (type) => {
      const [pairs, letters] = await join([1, '2', 3], [1, 2, 3], type);
      expect(pairs).toEqual([
        [1, 1],
        [3, 3],
      ]);
      // An inner join looks only at the values that came after the other side's first.
      if (kind === 'joinLatest' || type === 'left')
        expect(letters).toEqual([{ key: '2', left: { id: '2', at: 10 } }]);
    },
  );
});
