import { expect, test } from 'vitest';
import { runCli } from '../support/cli-process.js';
import { PYTHON } from '../support/python.js';
import { readFileSync } from 'node:fs';

test('the word count with a Python splitter ships its script, and counts as a plain loop does', async () => {
  const args = ['--arg', 'input=LICENSE', '--arg', `python=${PYTHON}`];
  const { code, stdout, stderr } = await runCli(['run', 'examples/python-word-count/topology.ts', ...args]);
  expect(code, stderr).toBe(0);

  const words = readFileSync('LICENSE', 'utf8')
    .toLowerCase()
    .match(/\p{L}+/gu);
  const counts = [...new Set(words)]
    .sort()
    .map((word) => [word, words.filter((other) => other === word).length]);
  const top = counts.sort(([, m], [, n]) => n - m).slice(0, 10);
  expect(stdout).toContain(top.map((entry) => `${entry.join('\t')}\n`).join(''));
});
