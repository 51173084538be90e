import fc from 'fast-check';
import { bolt, topology, windowedBolt, windowedJoin } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { timedSpout } from '../../support/timed-spout.js';
import { countWindows, timeWindows } from './reference.js';

const FIELDS = ['id', 'key', 'at'];
const int = (min, max) => fc.integer({ min, max });
const stride = (name) => int(1, 12).chain((n) => fc.record({ [name]: fc.constant(n), slide: int(1, n) }));
const timeShapes = {
  tumbling: fc.record({ length: int(1, 200) }),
  sliding: stride('length'),
  session: fc.record({ gap: int(1, 8) }),
};

/** Each spout task has its own pace and backlog, and is out of order by no more than the lag. */
const step = fc.record({ rise: int(0, 5), back: int(0, 4), key: fc.constantFrom('a', 'b', 1, '1') });
const task = fc.record({
  from: int(-40, 40),
  paceMs: fc.constantFrom(0, 3, 15),
  backlogMs: fc.constantFrom(0, 0, 700),
  steps: fc.array(step, { maxLength: 90, size: 'max' }),
});
const story = fc.record({
  tasks: fc.array(task, { minLength: 2, maxLength: 3 }),
  lag: fc.constantFrom(0, 4),
  restartsAfter: fc.array(int(1, 600), { maxLength: 2 }),
  workers: int(1, 2),
  keyed: fc.boolean(),
  aggregated: fc.boolean(),
});

function scriptsOf({ tasks, lag }) {
  let id = 0;
  return tasks.map(({ from: at, paceMs, backlogMs, steps }) =>
    steps.map(({ rise, back, key }, index) => [
      backlogMs + index * paceMs,
      { id: id++, key, at: (at += rise) - Math.min(back, lag) },
    ]),
  );
}

const tuplesOf = (scripts) => scripts.flat().map(([, tuple]) => tuple);
const idsOf = (tuples) => tuples.map(({ id }) => id);
const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
const inAnyOrder = (results) => results.map((result) => JSON.stringify(result)).sort();
const relay = bolt({ fields: FIELDS, execute: (tuple, out) => out.emit(tuple) });
const shuffled = (t, name, scripts) => {
  const source = t.spout(name, scripts.spout, { parallelism: scripts.length });
  return t.bolt(`${name}-relay`, relay, { inputs: [source.shuffle()], parallelism: 2 });
};
const withSpout = (scripts) => Object.assign(scripts, { spout: timedSpout(FIELDS, scripts) });

/** Reports each window's ids, then wrecks what it was given. */
function reporter(settings, { keyed, aggregated }, report) {
  const aggregate = {
    initial: () => [],
    add: (all, tuple) => (all.push(tuple), all),
    merge: (a, b) => (a.push(...b), a),
  };
  return windowedBolt({
    ...settings,
    ...(keyed && { key: 'key' }),
    ...(aggregated && { aggregate }),
    fields: ['result'],
    execute({ value, tuples = value, ...bounds }, out) {
      if (settings.time && !aggregated)
        expect(tuples.map(({ at }) => at)).toEqual(ascending(tuples.map(({ at }) => at)));
      out.emit({ result: report({ ...bounds, tuples }) });
      for (const tuple of tuples.splice(0)) tuple.id = -1;
    },
  });
}

/** What a sink that commits gets from the bolt `windows`, which must leave no dead letter and no state. */
async function play({ workers, restartsAfter }, { gap, count }, aggregated, build) {
  const own = gap ? ['sessions', 'parts'] : count ? ['counts', 'parts'] : ['panes'];
  const stores = ['ends', 'closing', 'given', ...own, ...(aggregated ? [] : ['tuples'])];
  const results = [];
  const sink = bolt({
    commit({ id, tuples }) {
      results[id.checkpoint] = tuples.map(({ result }) => result);
    },
  });
  const whole = topology('windows', (t) => {
    t.spout('until-end', timedSpout(FIELDS, []));
    t.bolt('sink', sink, { inputs: [build(t).global()] });
  });
  const run = await testTopology(whole, { spouts: { 'until-end': [] }, workers, checkpointEvery: 100 });
  for (const ms of restartsAfter) {
    await run.advance(ms);
    await run.restart();
  }
  await run.end();
  expect(await run.deadLetters()).toEqual([]);
  for (const name of stores) expect([name, run.state('windows', `window-${name}`).size]).toEqual([name, 0]);
  await run.stop();
  return results.flat();
}

const check = (shape, numRuns, holds) =>
  fc.assert(fc.asyncProperty(story, shape, holds), { seed: 5, numRuns, endOnFailure: true });

test.each(Object.entries(timeShapes))(
  '%s windows match the reference, whatever the paces and restarts',
  (_, shape) =>
    check(shape, 10, async (story, window) => {
      const scripts = withSpout(scriptsOf(story));
      const report = ({ key, start, end, tuples }) => [key, start, end, ascending(idsOf(tuples))];
      const windows = reporter({ window, time: { field: 'at', lag: story.lag } }, story, report);
      const results = await play(story, window, story.aggregated, (t) => {
        const input = shuffled(t, 'source', scripts);
        return t.bolt(
          'windows',
          windows,
          story.keyed
            ? { inputs: [input.byFields('key')], parallelism: 2, tasks: 3 }
            : { inputs: [input.shuffle()] },
        );
      });
      expect(inAnyOrder(results)).toEqual(
        inAnyOrder(timeWindows(tuplesOf(scripts), window, story.keyed).map(report)),
      );
    }),
);

test('count windows match the reference, through restarts', () =>
  check(fc.oneof(stride('count'), fc.record({ count: int(1, 80) })), 12, async (story, window) => {
    const scripts = withSpout(scriptsOf(story).slice(0, 1));
    const report = ({ key, tuples }) => [key, idsOf(tuples)];
    const windows = reporter({ window }, story, report);
    const results = await play(story, window, story.aggregated, (t) =>
      t.bolt('windows', windows, {
        inputs: [t.spout('source', scripts.spout).byFields('key')],
        ...(story.keyed && { tasks: 3 }),
      }),
    );
    expect(inAnyOrder(results)).toEqual(
      inAnyOrder(countWindows(tuplesOf(scripts), window, story.keyed).map(report)),
    );
  }));

test.each(['inner', 'left'])('%s joins match the reference', (type) =>
  check(fc.oneof(...Object.values(timeShapes)), 5, async (story, window) => {
    const scripts = scriptsOf(story);
    // The keys of a join have one type.
    for (const tuple of tuplesOf(scripts)) tuple.key = String(tuple.key);
    const [lefts, rights] = [scripts.slice(0, 1), scripts.slice(1)].map(withSpout);
    const join = windowedJoin({
      window,
      type,
      key: 'key',
      time: { field: 'at', lag: story.lag },
      fields: ['result'],
      execute: ({ key, end, left, right }, out) => out.emit({ result: [key, end, left.id, right?.id] }),
    });
    const results = await play(story, window, false, (t) => {
      const [left, right] = [shuffled(t, 'left', lefts), shuffled(t, 'right', rights)].map((side) =>
        side.byFields('key'),
      );
      return t.bolt('windows', join, { inputs: { left, right }, parallelism: 2, tasks: 3 });
    });
    const expected = timeWindows(tuplesOf(scripts), window, true).flatMap(({ key, end, tuples }) => {
      const [left, right] = [lefts, rights].map((side) =>
        idsOf(tuplesOf(side).filter((tuple) => tuples.includes(tuple))),
      );
      const partners = type === 'left' && right.length === 0 ? [undefined] : right;
      return left.flatMap((id) => partners.map((partner) => [key, end, id, partner]));
    });
    expect(inAnyOrder(results)).toEqual(inAnyOrder(expected));
  }),
);

test.each(['start', 'last'])('a window of windows stamped with their %s finds none late', (stamp) =>
  check(fc.oneof(timeShapes.sliding, timeShapes.session), 6, async (story, window) => {
    const scripts = withSpout(scriptsOf(story));
    const summary = ({ key, start, end, tuples }) => ({
      key,
      id: tuples.length,
      at: stamp === 'start' ? start : end - 1,
    });
    const first = windowedBolt({
      window,
      key: 'key',
      time: { field: 'at', lag: story.lag },
      fields: FIELDS,
      execute: (closed, out) => out.emit(summary(closed)),
    });
    const report = ({ end, tuples }) => [end, ascending(idsOf(tuples))];
    const second = reporter({ window: { length: 7 }, time: { field: 'at' } }, {}, report);
    const results = await play(story, {}, false, (t) => {
      const inputs = [shuffled(t, 'source', scripts).byFields('key')];
      return t.bolt('windows', second, {
        inputs: [t.bolt('first', first, { inputs, parallelism: 2, tasks: 3 }).global()],
      });
    });
    const summaries = timeWindows(tuplesOf(scripts), window, true).map(summary);
    expect(inAnyOrder(results)).toEqual(inAnyOrder(timeWindows(summaries, { length: 7 }, false).map(report)));
  }),
);
