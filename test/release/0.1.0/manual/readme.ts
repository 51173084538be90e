import { bolt, topology, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';

const split = bolt({
  fields: ['word'],
  execute({ line }: { line: string }, out: Output<{ word: string }>) {
    for (const word of line.toLowerCase().match(/\p{L}+/gu) ?? []) out.emit({ word });
  },
});

const count = bolt({
  stateful: true,
  prepare: (task) => task.state<string, number>('counts'),
  execute({ word }: { word: string }, _out, counts) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  },
  finish(_out, counts) {
    for (const [word, count] of counts) console.log(word, count);
  },
});

export default topology('words', (t, args) => {
  const lines = t.spout('lines', fileLines(args.input));
  const words = t.bolt('split', split, { inputs: [lines.shuffle()], parallelism: 2 });
  t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2 });
});
