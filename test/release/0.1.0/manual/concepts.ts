import { bolt, topology } from 'natstorm';
import { fileLines, jsonLines } from 'natstorm/files';
import { count, split } from './word-count.js';

export const words = topology('words', (t, args) => {
  // From the manual:
  const lines = t.spout('lines', fileLines(args.input));
  const words = t.bolt('split', split, { inputs: [lines.shuffle()] });
  t.bolt('count', count, { inputs: [words.byFields('word')], parallelism: 2, tasks: 4 });
  // End.
});

const detect = bolt({ execute: ({ frame }: { frame: number }) => console.log(`frame ${frame}`) });

export default topology('frames', (t) => {
  const frames = t.spout('frames', jsonLines<{ frame: number }>('frames.jsonl', { fields: ['frame'] }));
  // From the manual:
  t.bolt('detect', detect, {
    inputs: [frames.shuffle()],
    parallelism: 4,
    thread: true,
    needs: { cpu: 1, memory: '2GB', tags: ['gpu'] },
  });
  // End.
});
