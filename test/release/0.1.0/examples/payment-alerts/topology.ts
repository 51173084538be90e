// Raises an alert for each payment that is not confirmed within ten minutes.
//   natstorm run examples/payment-alerts/topology.ts \
//     --arg payments=examples/payment-alerts/payments.jsonl \
//     --arg confirmations=examples/payment-alerts/confirmations.jsonl
import { bolt, topology, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';

type Event = { id: string; at: string };
type Alert = { id: string; paidAt: string };

const LIMIT_MS = 10 * 60_000;

const parse = bolt({
  fields: ['id', 'at'],
  retry: { attempts: 1 },
  execute({ line }: { line: string }, out: Output<Event>) {
    const { id, at } = JSON.parse(line) as Event;
    out.emit({ id, at });
  },
});

// With `time`, a timer fires only once both sources have been read past it. So confirmations that are
// waiting in a backlog raise no alert, however long they wait by the clock.
const overdue = bolt({
  fields: ['id', 'paidAt'],
  time: { field: 'at', lag: '30s' },
  keyedBy: ['id'],
  prepare: (task) => ({
    timers: task.timers,
    // A confirmation can be read before its payment. One that has none is forgotten.
    confirmedAt: task.state<string, number>('confirmed', { ttl: '1h' }),
  }),
  inputs: {
    payments({ id }: Event, _out: Output<Alert>, { timers }) {
      timers.set(id, timers.now() + LIMIT_MS);
    },
    confirmations({ id }: Event, _out: Output<Alert>, { timers, confirmedAt }) {
      confirmedAt.set(id, Math.min(timers.now(), confirmedAt.get(id) ?? Infinity));
    },
  },
  onTimer({ key, at: deadline }, out, { confirmedAt }) {
    const id = key as string;
    const inTime = (confirmedAt.get(id) ?? Infinity) < deadline;
    confirmedAt.delete(id);
    if (!inTime) out.emit({ id, paidAt: new Date(deadline - LIMIT_MS).toISOString() });
  },
});

const print = bolt({
  execute: ({ id, paidAt }: Alert) => console.log(`${id}, paid at ${paidAt}, was not confirmed in time`),
});

export default topology('payment-alerts', (t, args) => {
  const [payments, confirmations] = ['payments', 'confirmations'].map((name) => {
    const lines = t.spout(name, fileLines(args[name]));
    return t.bolt(`parse-${name}`, parse, { inputs: [lines.shuffle()] }).byFields('id');
  });
  const alerts = t.bolt('overdue', overdue, {
    inputs: { payments: payments!, confirmations: confirmations! },
    parallelism: 2,
  });
  t.bolt('print', print, { inputs: [alerts.global()] });
});
