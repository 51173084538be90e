import { bolt, topology, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';

type Word = { word: string };
type Count = { word: string; count: number };

export const split = bolt({
  fields: ['word'],
  execute({ line }: { line: string }, out: Output<Word>) {
    for (const word of line.toLowerCase().match(/\p{L}+/gu) ?? []) out.emit({ word });
  },
});

export const count = bolt({
  fields: ['word', 'count'],
  prepare: () => new Map<string, number>(),
  execute({ word }: Word, _out: Output<Count>, counts) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  },
  finish(out, counts) {
    for (const [word, count] of counts) out.emit({ word, count });
  },
});

export default topology('word-count', (t, args) => {
  const lines = t.spout('lines', fileLines(args.input));
  const words = t.bolt('split', split, { inputs: [lines.shuffle()], parallelism: 2 });
  t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2, tasks: 8 });
});
