import { bolt, resource, spout, topology, type Output, type SpoutOutput, type Task } from 'natstorm';

type Numbered = { n: number };
type Say = (event: string) => void;

const LAST = 6;

function speaker(who: string): Say {
  return (event) => console.log(`pid ${process.pid}  ${who.padEnd(10)}  ${event}`);
}

function announce(task: Pick<Task, 'component' | 'index'>, event: string): Say {
  const say = speaker(`${task.component}[${task.index}]`);
  say(event);
  return say;
}

// Stands for a pool or a client: each worker opens it once, however many of its tasks use it.
const connection = resource('connection', {
  open() {
    const say = speaker('connection');
    say('open');
    return { say };
  },
  close: ({ say }) => say('close'),
});

const numbers = spout({
  fields: ['n'],
  finite: true,
  open: (task: Task<number>) => ({
    say: announce(task, 'open'),
    next: task.position ?? task.index + 1,
    step: task.count,
  }),
  activate: ({ say }) => say('activate'),
  nextTuple(out: SpoutOutput<Numbered>, self) {
    if (self.next > LAST) return out.end();
    self.say(`nextTuple ${self.next}`);
    out.emit({ n: self.next }, { id: self.next });
    self.next += self.step;
  },
  ack: (id, { say }) => say(`ack ${String(id)}`),
  position: ({ next }) => next,
  deactivate: ({ say }) => say('deactivate'),
  close: ({ say }) => say('close'),
});

const sum = bolt({
  async prepare(task) {
    await task.use(connection);
    return { say: announce(task, 'prepare'), total: 0 };
  },
  execute({ n }: Numbered, _out: Output, self) {
    self.say(`execute ${n}`);
    self.total += n;
  },
  flush: (_out, { say }) => say('flush'),
  finish: (_out, { say, total }) => say(`finish with ${total}`),
  cleanup: ({ say }) => say('cleanup'),
});

export default topology(
  'lifecycle',
  (t) => {
    const source = t.spout('numbers', numbers, { parallelism: 2 });
    t.bolt('sum', sum, { inputs: [source.shuffle()], parallelism: 2, tasks: 4 });
  },
  { workers: 2 },
);
