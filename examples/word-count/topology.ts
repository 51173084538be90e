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
const count = bolt({
  fields: ['word', 'count'],
  prepare: () => new Map<string, number>(),
  execute({ word }: Word, _out: Output<Count>, counts) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  },
  finish(out, counts) {
    for (const [word, count] of counts) out.emit({ word, count });
  },
});

/** Prints the ten commonest words; or writes them all to a file, a word and its count on each line. */
function report(output: string | undefined): Bolt<Count> {
  return bolt({
    prepare: (task) => ({ counts: [] as Count[], path: output && task.resolvePath(output) }),
    execute(count: Count, _out, { counts }) {
      counts.push(count);
    },
    async finish(_out, { counts, path }) {
      counts.sort((a, b) => b.count - a.count || (a.word < b.word ? -1 : 1));
      const lines = counts.map(({ word, count }) => `${word}\t${count}\n`);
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
    const counts = t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2, tasks: 8 });
    t.bolt('report', report(args.output), { inputs: [counts.global()] });
  },
  { workers: 2 },
);
