import { bolt, resource, topology } from 'natstorm';
import { jsonLines } from 'natstorm/files';
import pg from 'pg';

type Count = { word: string; count: number };

// From the manual:
const pool = resource('db', { open: () => new pg.Pool(), close: (db) => db.end() });

const save = bolt({
  concurrency: 16,
  prepare: (task) => task.use(pool),
  async execute({ word, count }: Count, _out, db) {
    await db.query('insert into counts values ($1, $2) on conflict (word) do update set n = $2', [
      word,
      count,
    ]);
  },
});
// End.

export default topology('resources', (t) => {
  const counts = t.spout('counts', jsonLines<Count>('counts.jsonl', { fields: ['word', 'count'] }));
  t.bolt('save', save, { inputs: [counts.shuffle()] });
});
