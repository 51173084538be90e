// A paced spout, and windows of its tuples' times, each of the one before. The last notes how long after its closing tuple it ran.
import {
  spout,
  topology,
  windowedBolt,
  type Bolt,
  type Output,
  type Spout,
  type SpoutOutput,
} from 'natstorm';
import { BUCKETS, bucketOf, now } from '../measure/protocol.js';
import { meterOf } from './meter.js';

export const WINDOW_MS = 20;
export const KEYS = 4;
const LAG_MS = 100;

/** A tuple with the time `at` is due to be sent at `began + at`. */
type Counted = { key: number; at: number; began: number; count: number };
const FIELDS = ['key', 'at', 'began', 'count'] as const;

function eachMillisecond(): Spout<Counted> {
  return spout({
    fields: FIELDS,
    open: () => ({ at: 0, began: 0 }),
    nextTuple(out: SpoutOutput<Counted>, self) {
      const began = (self.began ||= now());
      if (began + self.at <= now()) out.emit({ key: self.at % KEYS, at: self.at++, began, count: 1 });
    },
    position: (self) => self.at,
  });
}

function windows(folder: string, stage: string, lag: number): Bolt<Counted, Counted> {
  const shared = meterOf(stage, folder);
  return windowedBolt({
    window: { length: WINDOW_MS },
    key: 'key',
    time: { field: 'at', lag },
    fields: FIELDS,
    aggregate: {
      initial: () => ({ began: 0, count: 0 }),
      add: (sum, { began, count }: Counted) => ({ began, count: sum.count + count }),
    },
    async prepare(task) {
      const meter = await task.use(shared);
      const totals = { sum: 0, latencies: new Array<number>(BUCKETS).fill(0) };
      meter.sources.push(() => totals);
      return { meter, totals };
    },
    execute({ key, start, end, value }, out: Output<Counted>, { meter, totals }) {
      const due = value.began + end + LAG_MS;
      if (due >= meter.orders.from && due < meter.orders.to) {
        totals.latencies[bucketOf(now() - due)]!++;
        totals.sum += value.count;
      }
      meter.tick();
      out.emit({ key: Number(key), at: start, ...value });
    },
  });
}

export default topology('chained-windows', (t, args) => {
  let input = t.spout('ticks', eachMillisecond()).byFields('key');
  for (let stage = 1; stage <= Number(args.stages); stage++) {
    const name = `windows${stage}`;
    const bolt = windows(args.folder!, name, stage === 1 ? LAG_MS : 0);
    input = t.bolt(name, bolt, { inputs: [input], parallelism: 2 }).byFields('key');
  }
});
