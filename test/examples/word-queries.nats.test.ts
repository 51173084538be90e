import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { useServer } from '../connectors/nats/server.js';
import { CliProcess, eventually } from '../support/cli-process.js';

const nats = useServer();

test('the word queries answer requests from the counts, under natstorm run', async () => {
  const run = new CliProcess(['run', 'examples/word-queries/topology.ts', '--arg', 'input=LICENSE']);
  onTestFinished(() => run.kill());
  const ask = async (words) =>
    (await nats.client.request('words.count', JSON.stringify({ words }), { timeout: 30_000 })).json();
  const uses = (word) => readFileSync('LICENSE', 'utf8').match(new RegExp(`\\b${word}\\b`, 'gi')).length;

  const expected = { license: uses('license'), the: uses('the'), storm: 0 };
  await eventually('the whole file to be counted', async () => {
    if (!run.running) throw new Error(run.stderr);
    return isDeepStrictEqual(await ask(['License', 'the', 'storm']).catch(() => {}), expected);
  });
  expect(await ask([])).toEqual({});
  expect(await ask('the')).toEqual({ code: 500, error: 'fan-out: "words" must be a list' });
});
