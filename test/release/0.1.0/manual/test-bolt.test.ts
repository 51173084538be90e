import { testBolt } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { split } from './word-count.js';

test('splits a line into words', async () => {
  const run = await testBolt(split);
  await run.send({ line: 'To be' });
  expect(run.output()).toEqual([{ word: 'to' }, { word: 'be' }]);
});

test('rejects with what a hook throws', async () => {
  const run = await testBolt(split);
  // From the manual:
  await expect(run.send({ line: null })).rejects.toThrow(TypeError);
  // End.
});

test('retries when asked', async () => {
  // From the manual:
  const run = await testBolt(split, { retries: true, retry: { attempts: 3 } });
  await run.send({ line: null });
  await run.advance('1s');
  expect(await run.deadLetters()).toMatchObject([{ tuple: { line: null } }]);
  // End.
});
