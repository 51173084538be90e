// A topology whose state grows without end, or to `count` values of 20 kB.
import { randomBytes } from 'node:crypto';
import { bolt, spout, topology, type SpoutOutput, type Task } from 'natstorm';

const numbers = (count: number) =>
  spout({
    fields: ['n'],
    open: (task: Task<number>) => ({ next: task.position ?? 0 }),
    nextTuple(out: SpoutOutput<{ n: number }>, self) {
      if (self.next < count) out.emit({ n: self.next++ });
    },
    position: (self) => self.next,
  });

const keep = bolt({
  stateful: true,
  prepare: (task) => task.state<number, Uint8Array>('values'),
  execute: ({ n }: { n: number }, _out, values) => void values.set(n, randomBytes(20_000)),
});

export default topology('hog', (t, { count = Infinity }) => {
  const source = t.spout('numbers', numbers(Number(count)), { rate: '300/s' });
  t.bolt('keep', keep, { inputs: [source.shuffle()] });
});
