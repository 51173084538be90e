import { bolt, spout, topology, type SpoutOutput, type Task } from 'natstorm';

type Visit = { n: number; page: string };

const PAGES = ['/home', '/docs'];

// A spout is a source. This one makes up numbered visits.
const visits = spout({
  fields: ['n', 'page'],
  open: (task: Task<number>) => ({ n: task.position ?? 0 }),
  nextTuple(out: SpoutOutput<Visit>, self) {
    self.n++;
    out.emit({ n: self.n, page: PAGES[self.n % PAGES.length]! });
  },
  // Where to go on from. It comes back as task.position after a crash.
  position: (self) => self.n,
});

// A bolt is a step. This one keeps state, which natstorm saves every second.
const count = bolt({
  stateful: true,
  prepare: (task) => task.state<string, { visits: number; latest: number }>('pages'),
  execute({ n, page }: Visit, _out, pages) {
    pages.set(page, { visits: (pages.get(page)?.visits ?? 0) + 1, latest: n });
  },
});

export default topology('visits', (t) => {
  const source = t.spout('visits', visits, { rate: '100/s' });
  // byFields sends all of a page's visits to the same task.
  t.bolt('count', count, { inputs: [source.byFields('page')], parallelism: 2 });
});
