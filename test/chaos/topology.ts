// The audited topology: numbers → relay → sink. The relay misbehaves to order, and the sink writes down all it gets.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { threadId } from 'node:worker_threads';
import { bolt, resource, spout, topology, type Output, type SpoutOutput, type Task } from 'natstorm';
import { DELIVERIES, EVENTS, KEYS, LANES, ORDERS } from './ledger-format.js';
import type { Delivery, Happening, Orders } from './ledger-format.js';

type Numbered = Omit<Delivery, 'at'> & { key: number };

const fields = ['lane', 'n', 'key', 'path'] as const;
const REREAD_ORDERS_MS = 50;

class Desk {
  private read: { at: number; orders: Orders } | undefined;

  constructor(private readonly folder: string) {}

  get orders(): Orders {
    const at = performance.now();
    if (!this.read || at - this.read.at > REREAD_ORDERS_MS)
      this.read = { at, orders: JSON.parse(readFileSync(join(this.folder, ORDERS), 'utf8')) };
    return this.read.orders;
  }

  note(happening: Happening) {
    this.append(EVENTS, { ...happening, pid: process.pid, thread: threadId });
    return this;
  }

  /** Synchronous, so that the line is there before the tuple is acked. */
  append(file: string, entry: object) {
    appendFileSync(join(this.folder, file), `${JSON.stringify({ ...entry, at: Date.now() })}\n`);
  }
}

export default topology('audited', (t, args) => {
  const desk = resource('desk', {
    open: () => new Desk(args.ledger).note({ type: 'resource-opened' }),
    close: (desk) => void desk.note({ type: 'resource-closed' }),
  });

  const numbers = spout({
    fields,
    open: async (task: Task<number>) => ({ task, desk: await task.use(desk), next: task.position ?? 0 }),
    nextTuple(out: SpoutOutput<Numbered>, self) {
      const { id, index: lane } = self.task;
      if (self.next >= (self.desk.orders.ends?.[lane] ?? Infinity)) return out.end();
      const n = self.next++;
      out.emit({ lane, n, key: n % KEYS, path: [[id, process.pid]] });
    },
    position: (self) => self.next,
  });

  const relay = bolt({
    fields,
    async prepare(task) {
      task.log.info(`relay ${task.index} logs`);
      console.log(`relay ${task.index} prints`);
      return { id: task.id, index: task.index, desk: await task.use(desk), calls: 0, blocked: false };
    },
    execute(tuple: Numbered, out: Output<Numbered>, self) {
      // Before the trouble, so that an emit which outlives its failed call shows as a repeat.
      out.emit({ ...tuple, path: [...tuple.path, [self.id, process.pid]] });
      const { trouble } = self.desk.orders;
      if (!trouble) return;
      if (trouble.kind === 'fail' && ++self.calls % trouble.oneIn !== 0) return;
      if ('on' in trouble && !(tuple.lane === 0 && trouble.on.includes(tuple.n))) return;
      if (trouble.kind === 'block' && (self.blocked || self.index !== 0)) return;
      self.desk.note({ type: 'trouble' });
      switch (trouble.kind) {
        case 'slow':
          return pause(trouble.ms);
        case 'block':
          self.blocked = true;
          return void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, trouble.ms);
        case 'fail':
          throw new Error('the service is down');
        case 'throw':
          throw new Error(`cannot digest ${tuple.n}`);
        case 'reject':
          return out.reject(`will not take ${tuple.n}`);
        case 'exit':
          return process.exit(3);
        case 'uncaught':
          return new Promise<void>(() =>
            setImmediate(() => {
              throw new Error('nobody catches this');
            }),
          );
        case 'loop':
          // As stuck as a bare loop, without taking a core from other tests.
          for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      }
    },
  });

  const sink = bolt({
    prepare: async (task) => ({ id: task.id, desk: await task.use(desk) }),
    execute({ lane, n, path }: Numbered, _out, { id, desk }) {
      desk.append(DELIVERIES, { lane, n, path: [...path, [id, process.pid]] });
    },
  });

  const tally = bolt({
    stateful: true,
    prepare: async (task) => ({ counts: task.state<number, number>('counts'), desk: await task.use(desk) }),
    execute({ key }: Numbered, _out, { counts }) {
      counts.set(key, (counts.get(key) ?? 0) + 1);
    },
    finish(_out, { counts, desk }) {
      for (const [key, count] of counts) desk.note({ type: 'total', key, count });
    },
  });

  const thread = args.thread === 'true';
  const source = t.spout('numbers', numbers, { parallelism: LANES, rate: args.rate });
  const relayed = t.bolt('relay', relay, {
    inputs: [source.shuffle()],
    parallelism: 2,
    tasks: 4,
    thread,
    timeout: args.timeout,
    retry: args.attempts ? { attempts: Number(args.attempts) } : undefined,
  });
  t.bolt('sink', sink, { inputs: [relayed.byFields('key')], parallelism: 2, tasks: 4 });
  if (args.tally)
    t.bolt('tally', tally, { inputs: [relayed.byFields('key')], parallelism: 2, tasks: 4, thread });
});
