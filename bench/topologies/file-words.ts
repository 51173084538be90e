// Acked word count over a file, to its end.
import { appendFileSync } from 'node:fs';
import { bolt, topology } from 'natstorm';
import { fileLines } from 'natstorm/files';
import { split } from './words.js';

export default topology('file-words', (t, args) => {
  const count = bolt({
    prepare: () => new Map<string, number>(),
    execute: ({ word }: { word: string }, _out, counts) => void counts.set(word, (counts.get(word) ?? 0) + 1),
    finish: (_out, counts) =>
      appendFileSync(args.output!, [...counts].map((row) => `${row.join('\t')}\n`).join('')),
  });
  const lines = t.spout('lines', fileLines(args.input));
  const words = t.bolt('split', split, { inputs: [lines.shuffle()], parallelism: 2 });
  t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2 });
});
