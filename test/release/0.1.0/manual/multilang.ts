import { bolt, topology, type TopologyBuilder } from 'natstorm';
import { fileLines } from 'natstorm/files';

function build(t: TopologyBuilder) {
  const words = t.bolt('split', split, { inputs: [t.spout('lines', fileLines('book.txt')).shuffle()] });
  t.bolt('print', bolt({ execute: ({ word }: { word: string }) => console.log(word) }), {
    inputs: [words.global()],
  });
}

// From the manual:
import { shellBolt } from 'natstorm/multilang';

const split = shellBolt<{ word: string }>({ command: ['python3', 'split.py'], fields: ['word'] });

export default topology('word-count', build, { assets: ['split.py'] });
// End.
