import { bolt, resource, topology, type CommitBatch, type Output } from 'natstorm';
import { fileLines } from 'natstorm/files';
import pg from 'pg';
import { split } from './word-count.js';

type Word = { word: string };
type Count = { word: string; count: number };

const pool = resource('db', { open: () => new pg.Pool(), close: (db) => db.end() });

// From the manual:
const count = bolt({
  fields: ['word', 'count'],
  stateful: true,
  prepare: (task) => task.state<string, number>('counts'),
  execute({ word }: Word, out: Output<Count>, counts) {
    const count = (counts.get(word) ?? 0) + 1;
    counts.set(word, count);
    out.emit({ word, count });
  },
});
// End.

export const unseen = bolt({
  fields: ['word'],
  stateful: true,
  // From the manual:
  prepare: (task) => task.state<string, boolean>('seen', { ttl: '1h' }),
  // End.
  execute({ word }: Word, out: Output<Word>, seen) {
    if (!seen.has(word)) out.emit({ word });
    seen.set(word, true);
  },
});

// From the manual:
// create table batches (run text, task text, checkpoint bigint, primary key (run, task, checkpoint))
const save = bolt({
  prepare: (task) => task.use(pool),
  async commit({ id, tuples }: CommitBatch<Count>, db) {
    await db.query(
      `with fresh as (insert into batches values ($1, $2, $3) on conflict do nothing returning 1)
       insert into counts select word, count from fresh, jsonb_to_recordset($4) as t(word text, count int)`,
      [id.run, id.task, id.checkpoint, JSON.stringify(tuples)],
    );
  },
});
// End.

export default topology('state', (t) => {
  const words = t.bolt('split', split, { inputs: [t.spout('lines', fileLines('book.txt')).shuffle()] });
  const counts = t.bolt('count', count, { inputs: [words.byFields('word')] });
  t.bolt('save', save, { inputs: [counts.shuffle()] });
});
