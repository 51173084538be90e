// Counts the words of a file, and answers NATS requests about the counts:
//   NATS_URL=nats://127.0.0.1:4222 natstorm run examples/word-queries/topology.ts --arg input=README.md
//   nats request words.count '{"words": ["storm", "nats"]}'
import { bolt, topology, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';
import { replyBolt, requestSpout, type Requested } from 'natstorm/nats';

type Query = { words: string[] };
type Word = { word: string };
type Count = { word: string; count: number };

const queries = requestSpout<Query, Count>({
  subject: 'words.count',
  fields: ['words'],
  combine: (counts) => Object.fromEntries(counts.map(({ word, count }) => [word, count])),
});

const split = bolt({
  fields: ['word'],
  execute({ line }: { line: string }, out: Output<Word>) {
    for (const word of line.toLowerCase().match(/\p{L}+/gu) ?? []) out.emit({ word });
  },
});

// One part for each word, which goes to the task that owns that word.
const fanOut = bolt({
  fields: ['request', 'word'],
  execute({ request, words }: Requested<Query>, out: Output<Requested<Word>>) {
    if (!Array.isArray(words)) return out.reject('"words" must be a list');
    for (const word of words) out.emit({ request, word: word.toLowerCase() });
  },
});

const count = bolt({
  fields: ['request', 'word', 'count'],
  stateful: true,
  prepare: (task) => task.state<string, number>('counts'),
  inputs: {
    seen({ word }: Word, _out: Output<Requested<Count>>, counts) {
      counts.set(word, (counts.get(word) ?? 0) + 1);
    },
    asked({ request, word }: Requested<Word>, out: Output<Requested<Count>>, counts) {
      out.emit({ request, word, count: counts.get(word) ?? 0 });
    },
  },
});

export default topology(
  'word-queries',
  (t, args) => {
    const seen = t.bolt('split', split, { inputs: [t.spout('lines', fileLines(args.input)).shuffle()] });
    const asked = t.bolt('fan-out', fanOut, { inputs: [t.spout('queries', queries).shuffle()] });
    const counts = t.bolt('count', count, {
      inputs: { seen: seen.byFields('word'), asked: asked.byFields('word') },
      parallelism: 2,
    });
    t.bolt('reply', replyBolt(), { inputs: [counts.localOrShuffle()] });
  },
  // An answer waits for the checkpoint after its request.
  { checkpointEvery: '100ms' },
);
