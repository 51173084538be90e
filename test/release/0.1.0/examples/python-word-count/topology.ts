// Word count, with the splitting done in Python. `--arg python=PATH` names an interpreter that has pystorm.
//   natstorm run examples/python-word-count/topology.ts --arg input=README.md
import { topology } from 'natstorm';
import { fileLines } from 'natstorm/files';
import { shellBolt } from 'natstorm/multilang';
import { count, report, type Word } from '../word-count/topology.js';

export default topology(
  'python-word-count',
  (t, args) => {
    const split = shellBolt<Word>({ command: [args.python ?? 'python3', 'split.py'], fields: ['word'] });
    const lines = t.spout('lines', fileLines(args.input));
    const words = t.bolt('split', split, { inputs: [lines.shuffle()], parallelism: 2 });
    const counts = t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2 });
    t.bolt('report', report(args.output), { inputs: [counts.global()] });
  },
  { assets: ['split.py'] },
);
