import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import wordCount from './word-count.js';

test('counts words', async () => {
  const run = await testTopology(wordCount, {
    args: { input: 'unused' },
    spouts: { lines: [{ line: 'to be or' }] },
  });
  await run.send('lines', { line: 'not to be' });
  await run.end();
  expect(run.output('count')).toContainEqual({ word: 'be', count: 2 });
});
