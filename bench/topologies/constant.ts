// constant → sink. Constant.java is its twin.
import { bolt, spout, topology, type Args, type SpoutOutput, type TopologyBuilder } from 'natstorm';
import { meterOf } from './meter.js';

export function buildConstant(t: TopologyBuilder, args: Args): void {
  const [sent, received] = [meterOf('constant', args.folder!), meterOf('sink', args.folder!)];
  const constant = spout({
    fields: ['text'],
    open: (task) => task.use(sent),
    nextTuple(out: SpoutOutput<{ text: string }>, meter) {
      if (meter.orders.stop) return void (meter.stopped = true);
      out.emit({ text: 'some data' });
      meter.tick();
    },
  });
  const sink = bolt({
    prepare: (task) => task.use(received),
    execute: (_tuple, _out, meter) => meter.tick(),
  });
  t.bolt('sink', sink, { inputs: [t.spout('constant', constant).localOrShuffle()] });
}

export default topology('constant', buildConstant);
