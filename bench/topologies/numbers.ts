// numbers → relay → sink. Numbers.java is its twin.
import { setTimeout as sleep } from 'node:timers/promises';
import { bolt, spout, topology, type Bolt, type Output, type Spout, type SpoutOutput } from 'natstorm';
import { BUCKETS, bucketOf, now, PAYLOADS } from '../measure/protocol.js';
import { meterOf } from './meter.js';
import { markOf, order, text, type Payload } from './payloads.js';

/** `due` is the scheduled send time, or 0 when the spout is not paced. */
type Numbered = { n: number; due: number; payload: Payload };

function numbers(folder: string, payloadOf: (mark: number) => Payload): Spout<Numbered> {
  const shared = meterOf('numbers', folder);
  return spout({
    fields: ['n', 'due', 'payload'],
    open: async (task) => ({
      meter: await task.use(shared),
      payloads: Array.from({ length: PAYLOADS }, (_, mark) => payloadOf(mark)),
      rate: 0,
      due: 0,
    }),
    nextTuple(out: SpoutOutput<Numbered>, self) {
      const { meter, payloads } = self;
      const { rate, stop, to } = meter.orders;
      if (rate !== self.rate) [self.rate, self.due] = [rate, now()];
      if (stop && (rate === 0 || self.due >= to)) return void (meter.stopped = true);
      if (rate > 0 && self.due > now()) return;
      out.emit({ n: meter.count, due: self.due, payload: payloads[meter.count % PAYLOADS]! });
      meter.tick();
      if (rate > 0) self.due += 1000 / rate;
    },
  });
}

function relay(folder: string, waitMs: number, rounds: number): Bolt<Numbered, Numbered> {
  const shared = meterOf('relay', folder);
  return bolt({
    fields: ['n', 'due', 'payload'],
    prepare: async (task) => ({ meter: await task.use(shared), hash: 1 }),
    execute(tuple: Numbered, out: Output<Numbered>, self) {
      self.meter.tick();
      if (waitMs > 0) return sleep(waitMs).then(() => out.emit(tuple));
      if (rounds > 0) self.hash = scramble(self.hash ^ tuple.n, rounds);
      return out.emit(tuple);
    },
  });
}

function scramble(seed: number, rounds: number): number {
  let hash = seed;
  for (let round = 0; round < rounds; round++) hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) ^ round;
  return hash;
}

function sink(folder: string, dropsRepeats: boolean): Bolt<Numbered> {
  const shared = meterOf('sink', folder);
  return bolt({
    async prepare(task) {
      const meter = await task.use(shared);
      const totals = { sum: 0, latencies: new Array<number>(BUCKETS).fill(0) };
      meter.sources.push(() => totals);
      return { meter, totals, seen: dropsRepeats ? new Set<number>() : undefined };
    },
    execute({ n, due, payload }: Numbered, _out, { meter, totals, seen }) {
      if (seen?.has(n)) return;
      seen?.add(n);
      totals.sum = (totals.sum + n + markOf(payload)) | 0;
      if (due > meter.newest) meter.newest = due;
      if (due >= meter.orders.from && due < meter.orders.to) {
        totals.latencies[bucketOf(now() - due)]!++;
      }
      meter.tick();
    },
  });
}

export default topology('numbers', (t, args) => {
  const folder = args.folder!;
  const source = t.spout('numbers', numbers(folder, args.payload === 'order' ? order : text));
  const relayed = t.bolt('relay', relay(folder, Number(args.waitMs ?? 0), Number(args.rounds ?? 0)), {
    inputs: [source.shuffle()],
    parallelism: Number(args.relays ?? 1),
    concurrency: Number(args.concurrency ?? 1),
    thread: args.thread === 'true',
  });
  t.bolt('sink', sink(folder, args.dropsRepeats === 'true'), { inputs: [relayed.shuffle()] });
});
