import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { topology, windowedBolt } from 'natstorm';
import { fileLines, jsonLines } from 'natstorm/files';
import { testTopology } from 'natstorm/testing';
import { describe, expect, test } from 'vitest';
import { folder, runTask } from './file-task.js';

const at = (name) => join(folder, name);
const write = (name, lines) => writeFileSync(at(name), lines.map((line) => `${line}\n`).join(''));
const range = (length) => Array.from({ length }, (_, n) => n);

test('a lone file is the only split', async () => {
  write('a.log', ['a', 'a']);
  expect((await runTask(fileLines('a.log'), { limit: 0 })).splits).toEqual([at('a.log')]);
  expect((await runTask(fileLines('a.log'))).splits).toEqual([at('a.log')]);
});

test.each([0, 1, 2, 3, 4, 5])(
  'unread files hold time until the last is begun: restart at %i',
  async (limit) => {
    for (const name of ['a', 'c', 'd']) write(`${name}.log`, [name, name]);
    write('b.log', []);
    const spout = fileLines('*.log');
    const seen = [];
    const onEmit = (line, split, open) => {
      expect(split).toBe(at(`${line}.log`));
      seen.push([line, open.has(at('*.log'))]);
    };
    const { position } = await runTask(spout, { limit, onEmit });
    const { splits } = await runTask(spout, { position, onEmit });
    expect(seen).toEqual([...['a', 'a', 'c', 'c', 'd'].map((line) => [line, true]), ['d', false]]);
    expect(splits).toEqual([at('d.log')]);
  },
);

test('files that are listed again after a skip still hold time', async () => {
  for (const n of range(200)) write(`log.${n}`, [n]);
  const spout = fileLines('log.*');
  const { position } = await runTask(spout, { limit: 1 });
  renameSync(at('log.199'), at('log.200'));
  write('log.199', ['new']);
  const onEmit = (_line, _split, open) => expect([...open]).toContain(at('log.*'));
  const { stops, splits } = await runTask(spout, { position, skip: true, onEmit });
  expect(stops).toHaveLength(1);
  expect(splits).toEqual([at('log.200')]);
});

describe.each([1, 3])('three files over the same day, read by %i tasks', (tasks) => {
  test.each([undefined, 0, '1m'])('lose nothing with a lag of %s', async (lag) => {
    const midnight = Date.UTC(2020, 2, 15);
    const day = range(240).map((n) => JSON.stringify({ at: midnight + n * 360_000 }));
    for (const name of ['a', 'b', 'c']) write(`${name}.jsonl`, day);
    const hourly = windowedBolt({
      window: { length: '1h' },
      time: { field: 'at', lag },
      fields: ['count'],
      execute: ({ tuples }, out) => out.emit({ count: tuples.length }),
    });
    const build = (t) => {
      // Slowly enough for time to move while the files are read.
      const rows = t.spout('rows', jsonLines('*.jsonl', { fields: ['at'] }), { tasks, rate: '100/s' });
      t.bolt('hourly', hourly, { inputs: [rows.global()] });
    };
    const run = await testTopology(topology('day', build), { folder, waitLimit: '30s' });
    await run.end();
    expect(await run.deadLetters()).toEqual([]);
    expect(run.output('hourly')).toEqual(range(24).map(() => ({ count: 30 })));
  });
});
