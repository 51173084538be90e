import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as realSleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { bolt, iterableSpout, spout, topology, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';
import { testTopology } from 'natstorm/testing';
import { afterAll, describe, expect, test } from 'vitest';

const folder = mkdtempSync(join(tmpdir(), 'natstorm-kit-'));
mkdirSync(join(folder, 'data'));
writeFileSync(join(folder, 'data/text.txt'), 'a b\nb\n');
writeFileSync(join(folder, 'other.txt'), 'other');
afterAll(() => rmSync(folder, { recursive: true }));

const split = bolt({
  fields: ['word'],
  execute({ line }: { line: string }, out: Output<{ word: string }>) {
    for (const word of line.split(' ')) out.emit({ word });
  },
});
const count = bolt({
  fields: ['word', 'count'],
  prepare: () => new Map<string, number>(),
  execute: ({ word }: { word: string }, _out, counts) => counts.set(word, (counts.get(word) ?? 0) + 1),
  finish: (out, counts) => counts.forEach((count, word) => out.emit({ word, count })),
});
const wordCount = topology('word-count', (t, { input = 'unused' }) => {
  const lines = t.spout('lines', fileLines(input), { parallelism: 2 });
  const words = t.bolt('split', split, { inputs: [lines.shuffle()], parallelism: 2 });
  t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2 });
});
const totals = (run) => Object.fromEntries(run.output('count').map(({ word, count }) => [word, count]));

test.each([1, 3])('a list stands in for a spout, and send adds to it (%i workers)', async (workers) => {
  const run = await testTopology(wordCount, { workers, spouts: { lines: [{ line: 'a b' }] } });
  expect(run.output('split')).toEqual([{ word: 'a' }, { word: 'b' }]);
  await run.send('lines', { line: 'b' });
  expect(run.output('lines')).toEqual([{ line: 'a b' }, { line: 'b' }]);
  expect(totals(run)).toEqual({});
  await run.end();
  expect(totals(run)).toEqual({ a: 1, b: 2 });
  await run.stop();
});

test('its own spout reads a real file, from the given folder', async () => {
  const run = await testTopology(wordCount, { folder, args: { input: 'data/text.txt' } });
  await run.end();
  expect(totals(run)).toEqual({ a: 1, b: 2 });
});

test('another spout stands in for a spout', async () => {
  const lines = iterableSpout({ fields: ['line'], open: (task) => [{ line: `t${task.index}` }] });
  const run = await testTopology(wordCount, { spouts: { lines } });
  await run.end();
  expect(totals(run)).toEqual({ t0: 1, t1: 1 });
});

test('send reaches a named stream of the spout', async () => {
  const source = spout({ streams: { late: ['line'] }, nextTuple() {} });
  const streams = topology('streams', (t) => {
    t.bolt('split', split, { inputs: [t.spout('source', source).stream('late').shuffle()] });
  });
  const run = await testTopology(streams, { spouts: { source: [] } });
  await run.send('source', { line: 'x' }, { stream: 'late' });
  expect(run.output('source', 'late')).toEqual([{ line: 'x' }]);
  expect(run.output('split')).toEqual([{ word: 'x' }]);
});

const endless = {
  'emits at every call': (out) => out.emit({ line: 'x' }),
  'never returns from its loop': async (out) => {
    for (;;) await (out.emit({ line: 'x' }), out.ready());
  },
  'emits on a real timer': (out) => realSleep(1).then(() => out.emit({ line: 'x' })),
};
describe.each(Object.entries(endless))('an endless spout that %s', (_, nextTuple) => {
  const spouts = { lines: spout({ fields: ['line'], nextTuple }) };

  test('runs until a condition holds, and can be advanced and stopped', async () => {
    const run = await testTopology(wordCount, { spouts, spoutLimit: 500 });
    expect(run.output('lines')).toEqual([]);
    await run.until(() => run.output('split').length >= 20);
    expect(run.output('split').length).toBeGreaterThanOrEqual(20);
    await run.advance('10s');
    await run.stop();
  });

  test('makes end reject, naming it', async () => {
    const run = await testTopology(wordCount, { spouts, spoutLimit: 500, waitLimit: 100 });
    await expect(run.end()).rejects.toThrow(/did not complete.*"lines"/);
    await run.stop();
  });
});

test('a quiet spout blocks no step, and its abort is no error', async () => {
  const lines = spout({
    fields: ['line'],
    open: (task) => task.signal,
    nextTuple: (_out, signal) => realSleep(60_000, undefined, { signal }),
  });
  const run = await testTopology(wordCount, { spouts: { lines }, waitLimit: 50 });
  await run.advance('1m');
  await expect(run.end()).rejects.toThrow('still pending: lines.nextTuple');
  await expect(run.until(() => false)).rejects.toThrow('the condition did not hold');
  await run.stop();
});

test("a spout's rate follows the clock", async () => {
  const paced = topology('paced', (t) => {
    t.spout('n', spout({ fields: ['n'], nextTuple: (out) => out.emit({ n: 1 }) }), { rate: '10/s' });
  });
  const run = await testTopology(paced);
  await run.advance(2050);
  expect(run.output('n')).toHaveLength(21);
});

describe('assets', () => {
  const reading = (name: string) =>
    topology(
      'assets',
      (t) => {
        const open = (task) => [{ text: readFileSync(task.assetPath(name), 'utf8') }];
        t.spout('asset', iterableSpout({ fields: ['text'], open }));
      },
      { assets: ['./data/'] },
    );

  test('are found in the given folder', async () => {
    const run = await testTopology(reading('data/text.txt'), { folder: pathToFileURL(folder) });
    await run.end();
    expect(run.output('asset')).toEqual([{ text: 'a b\nb\n' }]);
  });

  test.each(['other.txt', 'data/../other.txt'])('must be declared: %s', async (name) => {
    await expect(testTopology(reading(name), { folder })).rejects.toThrow('has no asset');
  });

  test('that are missing point at the folder option', async () => {
    await expect(testTopology(reading('data/text.txt'))).rejects.toThrow(
      'give the test the topology\'s "folder"',
    );
  });
});

test('each mistake in a test gets one clear line', async () => {
  await expect(testTopology(wordCount, { spouts: { line: [] } })).rejects.toThrow(
    'the topology has no spout "line" to replace; its spouts are "lines"',
  );
  await expect(testTopology(split)).rejects.toThrow('not a topology');
  await expect(testTopology(wordCount)).rejects.toThrow('there is no such file');
  const run = await testTopology(wordCount, { spouts: { lines: [] } });
  expect(() => run.output('splat')).toThrow('no component "splat"; it has "lines", "split", "count"');
  await expect(run.send('split', { line: '' })).rejects.toThrow('cannot send to "split"');
  await expect(run.send('lines', { lyne: '' })).rejects.toThrow('undeclared field "lyne"');
});
