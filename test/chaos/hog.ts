// A topology whose state grows without end.
import { randomBytes } from 'node:crypto';
import { bolt, spout, topology, type SpoutOutput, type Task } from 'natstorm';

const numbers = spout({
  fields: ['n'],
  open: (task: Task<number>) => ({ next: task.position ?? 0 }),
  nextTuple: (out: SpoutOutput<{ n: number }>, self) => out.emit({ n: self.next++ }),
  position: (self) => self.next,
});

const keep = bolt({
  stateful: true,
  prepare: (task) => task.state<number, Uint8Array>('values'),
  execute: ({ n }: { n: number }, _out, values) => void values.set(n, randomBytes(20_000)),
});

export default topology('hog', (t) => {
  t.bolt('keep', keep, { inputs: [t.spout('numbers', numbers, { rate: '300/s' }).shuffle()] });
});
