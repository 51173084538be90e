import { fatal, retryAfter, windowedBolt, windowedJoin } from 'natstorm';
import { testBolt } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { LocalRig, NAME, never, range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

const time = { field: 'at', lag: 0 };
const retry = { attempts: 3 };
const tuples = ['ada', 'bad', 'cy', 'ada', 'bad', 'cy'].map((key, id) => ({ key, id, at: id }));
const bad = tuples.filter(({ key }) => key === 'bad');

/** Its `execute` emits, wrecks what it was given, and then has trouble with one key. */
function picky(settings, trouble = () => Promise.reject(new Error('no such account'))) {
  const calls = [];
  const bolt = windowedBolt({
    window: { length: 10 },
    key: 'key',
    fields: ['key'],
    retry,
    ...settings,
    execute({ key, tuples = [] }, out) {
      calls.push(key);
      out.emit({ key });
      for (const tuple of tuples.splice(0)) tuple.id = -1;
      return key === 'bad' ? trouble() : undefined;
    },
  });
  return { bolt, calls };
}

async function finished(bolt, input = tuples) {
  const run = await testBolt(bolt, { retries: true });
  await run.send(input);
  await run.end();
  return { keys: run.output().map(({ key }) => key), letters: await run.deadLetters() };
}

test('a window whose execute throws fires again, whole, and no other does', async () => {
  const calls = [];
  const flaky = windowedBolt({
    window: { length: 10 },
    key: 'key',
    time,
    fields: ['key'],
    execute({ key, tuples }, out) {
      out.emit({ key: [key, tuples.splice(0).length] });
      if (calls.push(key) === 2) throw new Error('not now');
    },
  });
  expect(await finished(flaky)).toEqual({ keys: ['ada', 'bad', 'cy'].map((key) => [key, 2]), letters: [] });
  expect(calls).toEqual(['ada', 'bad', 'bad', 'cy']);
});

test.each([
  ['tumbling', { time }, { start: 0, end: 10 }],
  ['clock', { window: { length: '1h' } }, {}],
  ['session', { time, window: { gap: 5 } }, { start: 1, end: 9 }],
  ['unfilled count', { window: { count: 5 } }, {}],
])('a %s window that always throws becomes a dead letter that holds it', async (_, settings, bounds) => {
  const { bolt, calls } = picky(settings);
  expect(await finished(bolt)).toMatchObject({
    keys: ['ada', 'cy'],
    letters: [{ error: 'no such account', tuple: { key: 'bad', ...bounds, tuples: bad } }],
  });
  expect(calls).toEqual(['ada', 'bad', 'bad', 'bad', 'cy']);
});

test('so does a count window that a tuple fills', async () => {
  const { keys, letters } = await finished(picky({ window: { count: 2 } }).bolt);
  expect(new Set(keys)).toEqual(new Set(['ada', 'cy']));
  expect(letters).toMatchObject([{ tuple: { key: 'bad', tuples: bad } }]);
});

test('each sliding window is given up on by itself, and one whose merge throws keeps its values', async () => {
  const merge = () => {
    throw new Error('cannot merge');
  };
  const aggregate = { initial: () => 0, add: (sum, { id }) => sum + id, merge };
  const { letters } = await finished(picky({ time, window: { length: 6, slide: 3 }, aggregate }).bolt, bad);
  expect(letters.map(({ error, tuple }) => [error, tuple])).toEqual([
    ['no such account', { key: 'bad', start: -3, end: 3, value: 1 }],
    ['cannot merge', { key: 'bad', start: 0, end: 6, values: [1, 4] }],
    ['no such account', { key: 'bad', start: 3, end: 9, value: 4 }],
  ]);
});

test('a window that is too large for one dead letter is spread over several', async () => {
  const large = range(30).map((at) => ({ key: 'bad', at, text: 'x'.repeat(100_000) }));
  const { letters } = await finished(picky({ time, window: { length: 100 } }).bolt, large);
  expect(letters.map(({ tuple }) => tuple.end)).toEqual([100, 100, 100, 100]);
  expect(letters.flatMap(({ tuple }) => tuple.tuples)).toEqual(large);
});

test('of a value that is too large, the dead letter says that it has an excerpt', async () => {
  const aggregate = { initial: () => '', add: () => 'x'.repeat(2_000_000) };
  expect((await finished(picky({ time, aggregate }).bolt, bad)).letters).toMatchObject([
    { error: expect.stringContaining('only an excerpt'), tuple: { excerpt: expect.stringContaining('xxx') } },
  ]);
});

test('a window that always times out is given up on, and those after it still fire', async () => {
  const rig = new LocalRig();
  const { bolt, calls } = picky({ time, timeout: '1s' }, never);
  await submit(rig, bolt);
  await rig.until(() => calls.includes('cy'));
  await rig.advance(3000);
  expect((await rig.deadLetters()).at(-1).tuple).toEqual({ key: 'bad', start: 0, end: 10, tuples: bad });
});

test('status shows a stuck window, and skip gives up on it', async () => {
  const rig = new LocalRig();
  const { bolt, calls } = picky({ time, retry: undefined });
  await submit(rig, bolt);
  await rig.advance(5000);
  expect((await rig.status()).stuck).toMatchObject([{ tuple: "{ key: 'bad', start: 0, end: 10 }" }]);
  expect(await rig.drive(rig.client.skip(NAME, 'windows'))).toBe(1);
  await rig.advance(3000);
  expect(await rig.deadLetters()).toMatchObject([{ tuple: { key: 'bad', tuples: bad } }]);
  expect([calls.at(-1), (await rig.status()).stuck]).toEqual(['cy', []]);
});

function submit(rig, bolt) {
  const script = [...tuples, { key: 'next', id: 6, at: 15 }].map((tuple) => [0, tuple]);
  const source = timedSpout(['key', 'id', 'at'], [script], 'silent');
  return rig.submit((t) => void t.bolt('windows', bolt, { inputs: [t.spout('source', source).global()] }));
}

test('a wait that execute asks for uses up no attempts, and a fatal error fails the run', async () => {
  let waits = 5;
  const waiting = picky({ time }, () => (waits-- > 0 ? Promise.reject(retryAfter('1s')) : undefined));
  expect(await finished(waiting.bolt)).toEqual({ keys: ['ada', 'bad', 'cy'], letters: [] });
  await expect(finished(picky({ time }, () => Promise.reject(fatal('broken'))).bolt)).rejects.toThrow(
    'broken',
  );
});

test("a join's dead letter holds both sides", async () => {
  const execute = () => Promise.reject(new Error('no'));
  const run = await testBolt(windowedJoin({ window: { length: 10 }, key: 'key', time, retry, execute }), {
    retries: true,
  });
  await run.sendTo('left', bad[0]);
  await run.sendTo('right', bad[1]);
  await run.end();
  expect(await run.deadLetters()).toMatchObject([{ tuple: { key: 'bad', left: [bad[0]], right: [bad[1]] } }]);
});
