// keys → tally, checkpointed. It sends every key once as fast as it can, and then goes round them at a set pace.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bolt, spout, topology, type SpoutOutput, type Task } from 'natstorm';
import { now } from '../measure/protocol.js';
import { meterOf } from './meter.js';

export function keyOf(index: number): string {
  return `key-${index}`;
}

export default topology('keys', (t, args) => {
  const [folder, size] = [args.folder!, Number(args.keys)];
  const [sent, tallied] = [meterOf('keys', folder), meterOf('tally', folder)];
  const keys = spout({
    fields: ['key'],
    open: async (task: Task<number>) => ({ meter: await task.use(sent), n: task.position ?? 0, due: 0 }),
    nextTuple(out: SpoutOutput<{ key: string }>, self) {
      const { rate, stop } = self.meter.orders;
      if (stop) {
        writeFileSync(join(folder, 'emitted'), String(self.n));
        return out.end();
      }
      if (self.n >= size) {
        self.due ||= now();
        if (self.due > now()) return;
        self.due += 1000 / rate;
      }
      out.emit({ key: keyOf(self.n++ % size) });
    },
    position: (self) => self.n,
  });

  const tally = bolt({
    stateful: true,
    async prepare(task) {
      const [meter, totals] = [await task.use(tallied), { longestGapMs: 0 }];
      meter.sources.push(() => totals);
      return { meter, totals, index: task.index, counts: task.state<string, number>('counts') };
    },
    execute({ key }: { key: string }, _out, { meter, totals, counts }) {
      counts.set(key, (counts.get(key) ?? 0) + 1);
      const at = now();
      if (at >= meter.orders.from && meter.newest < meter.orders.to) {
        totals.longestGapMs = Math.max(totals.longestGapMs, at - meter.newest);
      }
      meter.newest = at;
      meter.tick();
    },
    finish(_out, { counts, index }) {
      writeFileSync(join(folder, `tally-${index}.json`), JSON.stringify([...counts]));
    },
  });
  t.bolt('tally', tally, { inputs: [t.spout('keys', keys).byFields('key')], tasks: Number(args.tasks) });
});
