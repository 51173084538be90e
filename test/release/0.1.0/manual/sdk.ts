import {
  batchSink,
  bolt,
  iterableSpout,
  resource,
  spout,
  topology,
  type Held,
  type Output,
  type SinkBatch,
  type SpoutOutput,
  type Task,
} from 'natstorm';
import { fileLines } from 'natstorm/files';

type Order = { id: number; total: number };

export const loaded: Order[] = [];
const warehouse = resource('warehouse', {
  open: () => ({ load: async (tuples: readonly Order[], _options: object) => loaded.push(...tuples) }),
});

async function* ordersAfter(last: number, _signal: AbortSignal) {
  for (let id = last + 1; id <= 3; id++) yield { id, total: id * 10 };
}

// From the manual:
const numbers = spout({
  fields: ['n'],
  open: (task: Task<number>) => ({ next: task.position ?? task.index, step: task.count }),
  nextTuple(out: SpoutOutput<{ n: number }>, self) {
    if (self.next >= 1000) return out.end();
    out.emit({ n: self.next });
    self.next += self.step;
  },
  position: (self) => self.next,
});
// End.

// From the manual:
const orders = iterableSpout({
  fields: ['id', 'total'],
  open: (task: Task<number>) => ordersAfter(task.position ?? 0, task.signal),
  position: (last) => last.id,
});
// End.

// From the manual:
type Batch = { held: Held[]; sum: number };

function send(out: Output<{ sum: number }>, batch: Batch) {
  if (batch.held.length === 0) return;
  out.emit({ sum: batch.sum }, { anchors: batch.held });
  for (const held of batch.held.splice(0)) out.ack(held);
  batch.sum = 0;
}

const sums = bolt({
  fields: ['sum'],
  tickEvery: '1s',
  prepare: (): Batch => ({ held: [], sum: 0 }),
  execute({ n }: { n: number }, out: Output<{ sum: number }>, batch) {
    batch.held.push(out.hold());
    batch.sum += n;
  },
  tick: send,
  flush: send,
});
// End.

// From the manual:
const save = batchSink({
  prepare: (task) => task.use(warehouse),
  write: ({ tuples, id, signal }: SinkBatch<Order>, client) => client.load(tuples, { id, signal }),
});
// End.

// From the manual:
const parse = bolt({
  fields: ['n'],
  streams: { bad: ['line'] },
  execute({ line }: { line: string }, out: Output<{ n: number }, { bad: { line: string } }>) {
    if (/^\d+$/.test(line)) out.emit({ n: Number(line) });
    else out.emitTo('bad', { line });
  },
});

const print = bolt({
  inputs: {
    good: ({ n }: { n: number }) => console.log(n),
    bad: ({ line }: { line: string }) => console.error(line),
  },
});

export default topology('parse', (t, args) => {
  const parsed = t.bolt('parse', parse, { inputs: [t.spout('lines', fileLines(args.input)).shuffle()] });
  t.bolt('print', print, { inputs: { good: parsed.shuffle(), bad: parsed.stream('bad').global() } });
});
// End.

export { numbers, orders, save, sums };
