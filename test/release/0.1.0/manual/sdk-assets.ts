import { readFile } from 'node:fs/promises';
import { bolt, topology, type TopologyBuilder } from 'natstorm';
import { fileLines } from 'natstorm/files';

function build(t: TopologyBuilder) {
  t.bolt('filter', filter, { inputs: [t.spout('lines', fileLines('book.txt')).shuffle()] });
}

// From the manual:
const filter = bolt({
  prepare: (task) => readFile(task.assetPath('data/stop-words.txt'), 'utf8'),
  execute: ({ line }: { line: string }, _out, stop) => console.log(line.replaceAll(stop.trim(), '_')),
});

export default topology('filtered', build, { assets: ['data'] });
// End.
