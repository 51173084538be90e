// The hashtags used most in the last five minutes, every minute.
//   natstorm run examples/rolling-top/topology.ts --arg input=examples/rolling-top/posts.jsonl
import { bolt, topology, windowedBolt, type Bolt, type Output, type Window } from 'natstorm';
import { fileLines } from 'natstorm/files';

type Use = { tag: string; at: string };
type Count = { tag: string; count: number; minute: number };
type Ranking = { until: string; top: { tag: string; count: number }[] };

const MINUTE = 60_000;

const tags = bolt({
  fields: ['tag', 'at'],
  retry: { attempts: 1 },
  execute({ line }: { line: string }, out: Output<Use>) {
    const { at, text } = JSON.parse(line) as { at: string; text: string };
    for (const tag of text.toLowerCase().match(/#[\p{L}\d]+/gu) ?? []) out.emit({ tag, at });
  },
});

// It keeps one number for each tag and minute, however many posts there are.
const count = windowedBolt({
  window: { length: '5m', slide: '1m' },
  key: 'tag',
  time: { field: 'at', lag: '10s' },
  fields: ['tag', 'count', 'minute'],
  aggregate: { initial: () => 0, add: (uses, _use: Use) => uses + 1, merge: (a, b) => a + b },
  execute({ key, value, end }, out: Output<Count>) {
    out.emit({ tag: key, count: value, minute: end - MINUTE });
  },
});

// Every count is stamped with its window's last minute, so a window of that minute gathers them all.
function rank(size: number): Bolt<Count, Ranking> {
  return windowedBolt({
    window: { length: '1m' },
    time: { field: 'minute' },
    fields: ['until', 'top'],
    execute({ end, tuples }: Window<Count>, out: Output<Ranking>) {
      tuples.sort((a, b) => b.count - a.count || (a.tag < b.tag ? -1 : 1));
      const top = tuples.slice(0, size).map(({ tag, count }) => ({ tag, count }));
      out.emit({ until: new Date(end).toISOString(), top });
    },
  });
}

const print = bolt({
  execute({ until, top }: Ranking) {
    console.log(until, top.map(({ tag, count }) => `${tag} ${count}`).join(', '));
  },
});

export default topology('rolling-top', (t, args) => {
  const size = Number(args.top ?? 3);
  if (!Number.isInteger(size) || size < 1)
    throw new Error(`top is "${args.top}": give a whole number above 0`);
  const posts = t.spout('posts', fileLines(args.input));
  const uses = t.bolt('tags', tags, { inputs: [posts.shuffle()], parallelism: 2 });
  const counts = t.bolt('count', count, { inputs: [uses.byFields('tag')], parallelism: 2 });
  const rankings = t.bolt('rank', rank(size), { inputs: [counts.global()] });
  t.bolt('print', print, { inputs: [rankings.global()] });
});
