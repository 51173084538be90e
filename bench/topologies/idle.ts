// A quiet source and two bolts, with an executor of each on every worker. It has no meter, whose timer would count.
import { bolt, spout, topology, type Output } from 'natstorm';

const quiet = spout({ fields: ['n'], nextTuple() {} });
const relay = bolt({
  fields: ['n'],
  execute: ({ n }: { n: unknown }, out: Output<{ n: unknown }>) => out.emit({ n }),
});

export default topology('idle', (t, args) => {
  const parallelism = Number(args.executors);
  const source = t.spout('quiet', quiet, { parallelism });
  const first = t.bolt('first', relay, { inputs: [source.shuffle()], parallelism });
  t.bolt('second', relay, { inputs: [first.byFields('n')], parallelism });
});
