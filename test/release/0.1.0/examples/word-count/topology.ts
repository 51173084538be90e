import { writeFile } from 'node:fs/promises';
import { bolt, topology, type Bolt, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';

export type Word = { word: string };
export type Count = { word: string; count: number };

const split = bolt({
  fields: ['word'],
  execute({ line }: { line: string }, out: Output<Word>) {
    for (const word of line.toLowerCase().match(/\p{L}+/gu) ?? []) out.emit({ word });
  },
});

// Grouped by word, so each task sees every use of the words that it owns.
export const count = bolt({
  fields: ['word', 'count'],
  stateful: true,
  prepare: (task) => task.state<string, number>('counts'),
  execute({ word }: Word, _out: Output<Count>, counts) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  },
  finish(out, counts) {
    for (const [word, count] of counts) out.emit({ word, count });
  },
});

/** Prints the ten commonest words; or writes them all to a file, a word and its count on each line. */
export function report(output: string | undefined): Bolt<Count> {
  return bolt({
    stateful: true,
    prepare: (task) => ({
      counts: task.state<string, number>('counts'),
      path: output && task.resolvePath(output),
    }),
    execute({ word, count }: Count, _out, { counts }) {
      counts.set(word, count);
    },
    async finish(_out, { counts, path }) {
      const ranked = [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));
      const lines = ranked.map(([word, count]) => `${word}\t${count}\n`);
      if (path) await writeFile(path, lines.join(''));
      else process.stdout.write(lines.slice(0, 10).join(''));
    },
  });
}

export default topology(
  'word-count',
  (t, args) => {
    const lines = t.spout('lines', fileLines(args.input));
    const words = t.bolt('split', split, { inputs: [lines.shuffle()], parallelism: 2 });
    const counts = t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2 });
    t.bolt('report', report(args.output), { inputs: [counts.global()] });
  },
  { workers: 2 },
);
