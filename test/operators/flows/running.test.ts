import { bolt, flow, iterableSpout, resource, spout } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { LocalRig, NAME, numbers, range, sink } from '../../support/local-rig.js';
import { gated, UpdateRig } from '../../support/update-rig.js';
import { inAnyOrder, nowhere, paced, results } from './rig.js';

const buildOf = (build, options?) => flow(NAME, build, options).build;
const listed = () => iterableSpout({ open: () => [], position: () => 0 });
const words = (f, source, out) =>
  f
    .from('source', source)
    .flatMap(({ n }) => [`w${n % 3}`, 'the'])
    .keyBy((word) => word)
    .aggregate('count', (a) => ({ n: a.count() }))
    .to('out', out.bolt);

test('keyed operators use every worker, through a rebalance; sources and sinks have one task', async () => {
  const rig = new UpdateRig();
  const executors = async () =>
    (await rig.status()).components.map(({ name, executors, tasks }) => [name, executors, tasks > 1]);
  const out = sink();
  await rig.submit(
    buildOf((f) => words(f, gated(rig.gate), out)),
    { workers: 3 },
  );
  expect(await executors()).toEqual([
    ['source', 1, false],
    ['count', 3, true],
    ['out', 1, false],
  ]);
  await rig.flow(30);
  await rig.rebalance({ workers: 7 });
  expect([(await executors())[1], (await rig.status()).workers.length]).toEqual([['count', 7, true], 7]);
  await rig.flow(60);
  expect(out.tuples.findLast(({ key }) => key === 'the').n).toBe(60);
});

test('values are folded before the shuffle, and metrics still count each step', async () => {
  const rig = new LocalRig();
  await rig.submit(buildOf((f) => words(f, numbers(3000, { end: false }), sink())));
  await rig.advance(3000);
  const [source, count] = (await rig.drive(rig.client.metrics(NAME))).components;
  expect([source.emitted, source.steps.map(({ name, emitted }) => [name, emitted])]).toEqual([
    3000,
    [
      ['flatMap', 6000],
      ['keyBy', 6000],
      ['to-count', 6000],
    ],
  ]);
  expect(count.executed).toBeLessThan(20);
});

test('a tap shows what a step gives', async () => {
  const rig = new LocalRig();
  await rig.submit(
    buildOf((f) =>
      words(
        f,
        paced(
          range(999).map((n) => ({ n })),
          { perCall: 1 },
        ),
        sink(),
      ),
    ),
  );
  const first = async (target) => (await rig.drive(rig.client.tap(NAME, target).next())).value.tuple;
  expect(await first('source')).toEqual({ n: expect.any(Number) });
  expect(await first('source.flatMap')).toEqual({ value: expect.stringMatching(/^w\d$/) });
  expect(await first('count')).toEqual({ key: expect.any(String), n: expect.any(Number) });
  await expect(first('source.map')).rejects.toThrow(
    '"source" has no step "map"; it has "flatMap", "keyBy", "to-count"',
  );
});

test('a spout may use one object again and again, and a step may change what it is given', async () => {
  const row = { n: 0 };
  const reusing = spout({
    fields: ['n'],
    nextTuple(out) {
      for (row.n = 0; row.n < 3; row.n++) out.emit(row);
      out.end();
    },
    position: () => 0,
  });
  const { values } = await results((f) =>
    f
      .from('source', reusing)
      .tap((value) => (value.n += 10))
      .keyBy(() => 0)
      .aggregate('all', (a) => ({ all: a.collect() })),
  );
  expect(values.at(-1).all).toEqual([{ n: 10 }, { n: 11 }, { n: 12 }]);
});

test('a step that changes a result does not change the state that it came of', async () => {
  const { values } = await results((f) =>
    f
      .from(
        'source',
        paced(
          range(3).map((n) => ({ n })),
          { perCall: 1 },
        ),
      )
      .keyBy(() => 0)
      .aggregate('first', (a) => ({ first: a.first() }))
      .map(({ first }) => ++first.n),
  );
  expect(values).toEqual([1, 1, 1]);
});

test('a step is retried on the value as it was, and changes no object that another result has', async () => {
  let throws = 2;
  const { values } = await results(
    (f) =>
      f
        .from('source', paced([{ order: { n: 1 } }]))
        .flatMap(({ order }) => [{ order }, { order }])
        .map(({ order }) => {
          order.n *= 100;
          if (throws-- > 0) throw new Error('not yet');
          return order.n;
        }),
    { retries: true },
  );
  expect(values).toEqual([100, 100]);
});

test('event time does not wait for a quiet table that is joined by arrival', async () => {
  const rig = new LocalRig();
  const out = sink();
  const live = (f, id, count) => f.from(id, numbers(count, { end: false }));
  await rig.submit(
    buildOf((f) =>
      live(f, 'clicks', 25)
        .eventTime(({ n }) => n, { lag: 0 })
        .keyBy(({ n }) => n)
        .joinLatest(
          'join',
          live(f, 'users', 1).keyBy(({ n }) => n),
          { type: 'left' },
        )
        .keyBy(() => 'all')
        .window({ length: 10 })
        .aggregate('count', (a) => ({ n: a.count() }))
        .to('late', out.bolt),
    ),
  );
  await rig.advance(3000);
  expect(out.ns()).toEqual([10, 10]);
});

test('a spout that emits for ever in one call has its steps run at each ready', async () => {
  const rig = new LocalRig();
  const out = sink();
  const endless = spout({
    fields: ['n'],
    async nextTuple(output) {
      for (let n = 0; ; n++) {
        output.emit({ n });
        await output.ready();
        await rig.sleep(100);
      }
    },
    position: () => 0,
  });
  await rig.submit(
    buildOf((f) =>
      f
        .from('source', endless)
        .map(({ n }) => ({ n: -n - 1 }))
        .to('out', out.bolt),
    ),
  );
  await rig.until(() => out.tuples.length === 3);
  expect(out.ns()).toEqual([-1, -2, -3]);
});

test('a spout with ack hears of each tuple once all that came of it is done', async () => {
  const acked = [];
  const acking = spout({
    fields: ['n'],
    open: () => ({ n: 0 }),
    nextTuple: (out, self) => (self.n < 3 ? out.emit({ n: self.n }, { id: self.n++ }) : out.end()),
    ack: (id) => acked.push(id),
  });
  const out = sink();
  await new LocalRig().complete(
    buildOf((f) =>
      f
        .from('source', acking)
        .flatMap(({ n }) => range(n).map((n) => ({ n })))
        .to('out', out.bolt),
    ),
  );
  expect([acked.toSorted(), out.ns()]).toEqual([
    [0, 1, 2],
    [0, 0, 1],
  ]);
});

test('mapAsync keeps to its concurrency and its rate, has its resource, and keeps the order through retries', async () => {
  const rig = new LocalRig();
  const out = sink();
  const seen = { now: 0, most: 0, calls: 0, failed: false };
  const offset = resource('offset', { open: () => 100 });
  const slow = async ({ n }, _signal, added) => {
    seen.calls++;
    seen.most = Math.max(seen.most, ++seen.now);
    await rig.sleep(1000 - 40 * n);
    seen.now--;
    if (n === 1 && !seen.failed) throw ((seen.failed = true), new Error('once'));
    return { n: n + added };
  };
  await rig.submit(
    buildOf((f) =>
      f
        .from('source', numbers(20))
        .mapAsync('slow', slow, { concurrency: 4, rate: '10/s', use: offset })
        .to('out', out.bolt),
    ),
  );
  await rig.advance(150);
  expect(seen.calls).toBeLessThan(4);
  await rig.wait();
  expect([out.ns(), seen.most]).toEqual([range(20).map((n) => n + 100), 4]);
});

test('a value that mapAsync gives up on lets those behind it pass', async () => {
  const rig = new LocalRig();
  const out = sink();
  const hangsOnOne = (value) => (value.n === 1 ? new Promise(() => {}) : Promise.resolve(value));
  await rig.complete(
    buildOf((f) =>
      f
        .from('source', numbers(4))
        .mapAsync('slow', hangsOnOne, { timeout: '1s', retry: { attempts: 2 } })
        .to('out', out.bolt),
    ),
  );
  expect([out.ns(), (await rig.deadLetters()).map(({ tuple }) => tuple)]).toEqual([
    [0, 2, 3],
    [{ value: { n: 1 } }],
  ]);
});

async function live(build) {
  const job = flow('job', (f) =>
    build(f.from('in', listed()), f)
      .map((value) => ({ value }))
      .to('out', nowhere),
  );
  return testTopology(job, { spouts: { in: [] } });
}

test('early results come by the clock, for the windows that have changed', async () => {
  const run = await live((s) =>
    s
      .eventTime(({ at }) => at, { lag: '1m' })
      .keyBy(({ key }) => key)
      .window({ length: 20, slide: 10 })
      .aggregate('n', (a) => ({ n: a.count() }), { early: '5s' }),
  );
  const early = () =>
    run
      .output('n')
      .map(({ key, end, n, final }) => `${key} ${end} ${n} ${final}`)
      .sort();
  await run.send('in', [
    { key: 'a', at: 1 },
    { key: 'a', at: 12 },
  ]);
  await run.advance('1m');
  expect(early()).toEqual(['a 10 1 false', 'a 20 2 false', 'a 30 1 false']);
  await run.send('in', { key: 'a', at: 25 });
  await run.advance('6s');
  expect(early().filter((line) => !/a [12]0/.test(line))).toEqual([
    'a 30 1 false',
    'a 30 2 false',
    'a 40 1 false',
  ]);
  await run.stop();
});

test('without event time, distinct, a ttl and timers go by the clock, and joinLatest by arrival', async () => {
  const run = await live((s) => {
    const [rows, asked] = s.split(({ row }) => row !== undefined);
    return asked
      .keyBy(({ id }) => id)
      .distinct('once', { ttl: '1m' })
      .keyBy(({ key }) => key)
      .joinLatest(
        'join',
        rows.keyBy(({ key }) => key),
        { type: 'left', ttl: '1h' },
      )
      .keyBy(({ key }) => key)
      .process()('silence', {
      initial: () => [],
      onValue: ({ right }, cell) => (cell.state.push(right?.row ?? null), cell.timer(cell.now() + 7_200_000)),
      onTimer: (cell) => (cell.emit(cell.state), cell.clear()),
    });
  });
  await run.send('in', { key: 'k', id: 1 });
  await run.send('in', { key: 'k', row: 'new' });
  for (const wait of ['40s', '40s', '1h']) {
    await run.advance(wait);
    await run.send('in', { key: 'k', id: 1 });
  }
  await run.advance('119m');
  expect(run.output('silence')).toEqual([]);
  await run.advance('2m');
  expect(run.output('silence')).toEqual([[null, 'new', null]]);
  await run.stop();
});

test('a join of unlike keys names both types', async () => {
  const join = (f) =>
    f
      .from('a', paced([{ id: 0 }, { id: 7 }], { perCall: 1 }))
      .keyBy(({ id }) => id)
      .joinLatest(
        'join',
        f.from('b', paced([{ id: '7' }])).keyBy(({ id }) => id),
      );
  expect((await results(join)).letters.at(-1)).toMatchObject({
    tuple: { key: 7, left: { id: 7 } },
    error: expect.stringContaining('left key is of type number here, but its right key is of type string'),
  });
});

test('updates keep their order through a join by arrival, whatever their times', async () => {
  const { values } = await results((f) =>
    f
      .from('clicks', paced([{ at: 10 }, { at: 8 }], { perCall: 1 }))
      .eventTime(({ at }) => at, { lag: 5 })
      .keyBy(() => 0)
      .aggregate('count', (a) => ({ n: a.count() }))
      .keyBy(({ key }) => key)
      .joinLatest(
        'join',
        f.from('users', paced([{ id: 0 }])).keyBy(({ id }) => id),
        { type: 'left' },
      )
      .map(({ left }) => left.n),
  );
  expect(values).toEqual([1, 2]);
});

test("an operator that is named like a join's side gets only its own values", async () => {
  const { values } = await results((f) => {
    const all = f.from('source', paced([{ at: 1 }, { at: 2 }])).eventTime(({ at }) => at);
    const only = (time) => all.filter(({ at }) => at === time).keyBy(() => 0);
    const pairs = only(1).joinWithin('join', only(2), { after: 1 });
    return pairs.merge(only(2).distinct('join-left', { ttl: 1 }));
  });
  expect(inAnyOrder(values)).toEqual([{ at: 2 }, { key: 0, left: { at: 1 }, right: { at: 2 } }]);
});

test.each([
  ['numbers', [9, 10]],
  ['Dates', [new Date(999), new Date(1000)]],
  ['lists', [['a'], ['a', 9], ['a', 10], ['b']]],
])('top ranks equal keys that are %s from the lowest', async (_, keys) => {
  const { values } = await results((f) =>
    f
      .from('source', paced(keys.toReversed().map((key) => ({ key }))))
      .eventTime(() => 0)
      .keyBy(({ key }) => key)
      .window({ length: 10 })
      .top('top', 5, undefined, { tasks: 2 }),
  );
  expect(values[0].top.map(({ key }) => key)).toEqual(keys);
});

test('a window join sends its many pairs on in lots', async () => {
  const list = range(60).map((at) => ({ at }));
  const side = (f, id) =>
    f
      .from(id, paced(list, { perCall: 60 }))
      .eventTime(({ at }) => at)
      .keyBy(() => 0);
  const { values } = await results((f) =>
    side(f, 'a')
      .window({ length: 100 })
      .join('pairs', side(f, 'b'))
      .keyBy(() => 0)
      .aggregate('n', (a) => ({ n: a.count() })),
  );
  expect(values.at(-1).n).toBe(3600);
});

test('times in seconds stop the run, and the message names the setting', () => {
  const counts = (f) =>
    f
      .from('a', paced([{ at: 1_700_000_000 }]))
      .eventTime(({ at }) => at)
      .keyBy(() => 0)
      .distinct('d', { ttl: 1 });
  return expect(results(counts)).rejects.toThrow(/eventTime gave 1700000000, .* give it \{ unit: 's' \}/);
});

const ignore = bolt({ execute() {} });
const counted = (s) => s.keyBy(() => 0).aggregate('count', (a) => ({ n: a.count() }));
const timed = (s) => s.eventTime(() => 0);

test.each([
  [
    (s) => s.map(async (value) => value).print(),
    'the function of map is async, and nothing would wait for it: do that work in mapAsync',
  ],
  [(s) => s.map((value) => Promise.resolve(value)).print(), 'the function of map is async'],
  [(s) => s.filter((value) => Promise.resolve(value)).print(), 'the function of filter is async'],
  [(s) => s.flatMap(() => 'text').print(), 'flatMap returned "text": return a list'],
  [(s) => s.map((value) => value), 'the stream from map goes nowhere: end it with to() or print()'],
  [(s) => counted(s), 'the stream from "count" goes nowhere'],
  [
    (s) => s.split(() => true)[0].print(),
    'the stream from split goes nowhere: read both halves, or use filter',
  ],
  [(s) => s.to('source', ignore), 'the id "source" is used twice'],
  [(s) => s.to('no good', ignore), '"no good" is not a legal id name'],
  [
    (s) =>
      timed(s)
        .keyBy(() => 0)
        .distinct('d', { ttl: 1 })
        .eventTime(() => 0)
        .print(),
    'eventTime comes after "d"',
  ],
  [(s) => s.to('out', () => {}), '"out" is given something other than a bolt with one input'],
  [
    (s) =>
      s
        .keyBy(() => 0)
        .window({ length: '1m' })
        .top('top', 1)
        .print(),
    '"top" goes by event time, and its input has none',
  ],
  [
    (s) =>
      counted(s)
        .keyBy(() => 0)
        .aggregate('sum', (a) => ({ n: a.count() }))
        .print(),
    '"sum" would count each update of "count" as a new value',
  ],
  [
    (s) =>
      counted(
        timed(s)
          .keyBy(() => 0)
          .window({ gap: 1 })
          .aggregate('w', (a) => ({ n: a.count() }), { early: '1s' }),
      ).print(),
    'each update of "w"',
  ],
  [
    (s) =>
      counted(s)
        .keyBy(() => 0)
        .distinct('d', { ttl: 1 })
        .print(),
    '"d" would count each update of "count"',
  ],
  [
    (s) =>
      timed(s)
        .keyBy(() => 0)
        .joinLatest(
          'j',
          counted(timed(s)).keyBy(() => 0),
        )
        .print(),
    '"j" cannot tell which update of "count"',
  ],
  [
    (s) =>
      counted(timed(s))
        .keyBy(() => 0)
        .joinLatest(
          'j',
          timed(s).keyBy(() => 0),
        )
        .print(),
    '"j" could change the order of the updates of "count": give it a table with no eventTime()',
  ],
  [
    (s) =>
      counted(s)
        .mapAsync('m', async (update) => update, { ordered: false })
        .print(),
    '"m" could change the order of the updates of "count": leave out "ordered: false"',
  ],
  [(s) => timed(s).merge(s).print(), 'only one of two merged streams has event time'],
  [
    (s) =>
      s
        .keyBy(() => 0)
        .aggregate('a', (a) => ({ key: a.count() }))
        .print(),
    '"a" cannot have an aggregate named "key"',
  ],
  [
    (s) =>
      s
        .keyBy(() => 0)
        .aggregate('a', (a) => a.count())
        .print(),
    'the aggregates of "a" are not understood',
  ],
  [
    (s) =>
      s
        .keyBy(() => 0)
        .distinct('d', {})
        .print(),
    '"d" would remember every key for ever',
  ],
  [
    (s) =>
      timed(s)
        .keyBy(() => 0)
        .window({ gap: 1 })
        .aggregate('w', (a) => ({ n: a.fold({ initial: () => 0, add: (n) => n }) }))
        .print(),
    'give its fold a merge',
  ],
  [
    (s) =>
      s
        .keyBy(() => 0)
        .joinLatest('j', s)
        .print(),
    'call keyBy() on that',
  ],
])('a mistake is one clear line, with the place in the flow: %#', async (build, message) => {
  const running = testTopology(flow('job', (f) => build(f.from('source', numbers(1))))).then((run) =>
    run.end().finally(() => run.stop()),
  );
  const error = await running.catch((error) => error);
  expect(error.message).toContain(message);
  expect(error.stack).toContain('running.test.ts');
});
