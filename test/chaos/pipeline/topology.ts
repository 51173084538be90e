// A JetStream stream → a running count for each key → a file, a table and a stream, each written exactly once.
import { bolt, topology, type Output } from 'natstorm';
import { jsonLinesSink } from 'natstorm/files';
import { jetStreamSink, jetStreamSpout } from 'natstorm/nats';
import { postgresPool, postgresSink } from 'natstorm/postgres';

type Numbered = { n: number; key: number };
type Counted = { n: number; count: number };

const count = bolt({
  fields: ['n', 'count'],
  stateful: true,
  prepare: (task) => task.state<number, number>('counts'),
  execute({ n, key }: Numbered, out: Output<Counted>, counts) {
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    out.emit({ n, count });
  },
});

export default topology('pipeline', (t, { name, servers, file, database }) => {
  const input = jetStreamSpout<Numbered>({ stream: `${name}-in`, fields: ['n', 'key'], servers });
  const source = t.spout('source', input, { parallelism: 2 });
  const counted = t.bolt('count', count, { inputs: [source.byFields('key')], parallelism: 2, tasks: 4 });
  const inputs = [counted.shuffle()];
  const pool = postgresPool('chaos', { connectionString: database });
  t.bolt('file', jsonLinesSink(file), { inputs });
  t.bolt('table', postgresSink({ pool, table: 'counted', columns: ['n', 'count'] }), {
    inputs,
    parallelism: 2,
  });
  t.bolt('stream', jetStreamSink({ subject: `${name}.out`, servers }), { inputs, parallelism: 2 });
});
