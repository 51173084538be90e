// A source that has emitted once and gone quiet, so that a window stays open, with checkpoints and watermarks.
import { spout, topology, windowedBolt, type SpoutOutput } from 'natstorm';

const quiet = spout({
  fields: ['key', 'at'],
  open: (task) => ({ task, sent: false }),
  nextTuple(out: SpoutOutput<{ key: number; at: number }>, self) {
    if (!self.sent) out.emit({ key: self.task.index, at: self.task.now() });
    self.sent = true;
  },
  position: (self) => self.sent,
});
const windows = windowedBolt({ window: { length: '1h' }, key: 'key', time: { field: 'at' }, execute() {} });

export default topology('idle-windows', (t, args) => {
  const parallelism = Number(args.executors);
  const source = t.spout('quiet', quiet, { parallelism });
  t.bolt('windows', windows, { inputs: [source.byFields('key')], parallelism });
});
