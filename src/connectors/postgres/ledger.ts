/**
 * How far each task has got, kept in the database beside the rows. Every statement that writes rows also moves
 * its task's mark, by compare-and-set. So of two writers of one batch, such as a worker that was frozen and its
 * successor, only one writes each row. And as no transaction spans statements, neither can hold up the other.
 */
import type pg from 'pg';
import type { CommitBatch } from '../../api/state.js';
import type { Insertion } from './insertion.js';
import { query } from './query.js';

const FORMAT = 1;

interface Mark {
  readonly checkpoint: number;
  /** How many of that checkpoint's tuples are dealt with. */
  readonly done: number;
  /** Set if the last of them was refused. Its dead letter may not be stored yet. */
  readonly refusal: string | null;
}

const NO_MARK: Mark = { checkpoint: -1, done: 0, refusal: null };

/** Creates the table if it is missing, and resolves to its quoted name. */
export async function openLedger(pool: pg.Pool, schema: string, signal: AbortSignal): Promise<string> {
  const name = `${schema}.natstorm_commits`;
  // "if not exists" would need the right to create it even when it does exist.
  const exists = async (): Promise<boolean> =>
    (await query(pool, 'select where to_regclass($1) is not null', [name], signal)).rowCount === 1;
  if (await exists()) return name;
  const definition = `create table ${name} (run text, task text, checkpoint bigint not null, done integer not null, refusal text, format smallint not null, updated timestamptz not null, primary key (run, task))`;
  await query(pool, definition, [], signal).catch(async (cause: Error) => {
    // Another task may have been quicker.
    if (await exists()) return;
    const advice = `have its owner run "${definition}", and grant select, insert and update on it`;
    throw new Error(`cannot create the table ${name} (${cause.message}): ${advice}`, { cause });
  });
  return name;
}

/** One task's row of the ledger, while it writes one batch. */
export class LedgerEntry {
  private mark = NO_MARK;

  constructor(
    private readonly pool: pg.Pool,
    private readonly ledger: string,
    private readonly id: CommitBatch<unknown>['id'],
    private readonly signal: AbortSignal,
  ) {}

  /** How far the batch has got. If a later one has begun, it is done. */
  async read(): Promise<Omit<Mark, 'checkpoint'>> {
    const { pool, ledger, id, signal } = this;
    const text = `select checkpoint::float8, done, refusal from ${ledger} where run = $1 and task = $2`;
    const [mark = NO_MARK] = (await query<Mark>(pool, text, [id.run, id.task], signal)).rows;
    this.mark = mark;
    if (mark.checkpoint === id.checkpoint) return mark;
    return { done: mark.checkpoint > id.checkpoint ? Infinity : 0, refusal: null };
  }

  /** Writes rows, and moves the mark to `done`. Resolves to false, and does neither, if it had moved since it was read. */
  write(insertion: Insertion, values: string[], done: number): Promise<boolean> {
    const written = `, written as (${insertion.text('exists (select from moved)')})`;
    return this.move({ checkpoint: this.id.checkpoint, done, refusal: null }, written, values);
  }

  /** Moves the mark past a tuple that the table refused. */
  pass(index: number, refusal: string): Promise<boolean> {
    return this.move({ checkpoint: this.id.checkpoint, done: index + 1, refusal }, '', []);
  }

  private async move(to: Mark, along: string, values: unknown[]): Promise<boolean> {
    const { pool, ledger, id, mark, signal } = this;
    const own = [id.run, id.task, to.checkpoint, to.done, to.refusal, mark.checkpoint, mark.done];
    const places = own.map((_, at) => `$${values.length + at + 1}`);
    const text = `
      with moved as (
        insert into ${ledger} as mark (run, task, checkpoint, done, refusal, format, updated)
        values (${places.slice(0, 5).join()}, ${FORMAT}, now())
        on conflict (run, task) do update
        set checkpoint = excluded.checkpoint, done = excluded.done, refusal = excluded.refusal, updated = now()
        where (mark.checkpoint, mark.done) = (${places.slice(5).join()})
        returning 1
      )${along}
      select from moved`;
    const moved = (await query(pool, text, [...values, ...own], signal)).rowCount === 1;
    if (moved) this.mark = to;
    return moved;
  }
}
