// JetStream, through running totals, into PostgreSQL.
import { bolt, topology } from 'natstorm';
import { jetStreamSpout } from 'natstorm/nats';
import { postgresPool, postgresSink } from 'natstorm/postgres';
import { announce, isRecording } from './setting.js';

const parse = bolt({
  fields: ['id', 'user', 'cents', 'extras'],
  execute({ id, user, cents }, out) {
    out.emit({ id, user, cents, extras: { at: new Date(id), big: 2n ** 64n, tags: new Set([user]) } });
  },
});

const balance = bolt({
  fields: ['id', 'balance'],
  stateful: true,
  prepare: (task) => task.state('balances'),
  execute({ id, user, cents }, out, balances) {
    // A dead letter that a replay can deliver.
    if (user === 'stranger' && isRecording) return out.reject('there is no such account yet');
    balances.set(user, (balances.get(user) ?? 0) + cents);
    out.emit({ id, balance: balances.get(user) });
  },
});

export default topology('payments', (t, args) => {
  announce(args);
  const stream = t.spout('payments', jetStreamSpout({ stream: 'PAYMENTS', fields: ['id', 'user', 'cents'] }));
  const payments = t.bolt('parse', parse, { inputs: [stream.shuffle()] });
  const balances = t.bolt('balance', balance, { inputs: [payments.byFields('user')], tasks: 2 });
  const pool = postgresPool();
  for (const table of ['current', 'behind'])
    t.bolt(table, postgresSink({ pool, table, columns: ['id', 'balance'] }), { inputs: [balances.global()] });
});
