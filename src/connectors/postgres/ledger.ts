/**
 * How far each task has got, kept in the database beside the rows. Every statement that writes rows also moves
 * its task's mark, by compare-and-set. So of two writers of one batch, such as a worker that was frozen and its
 * successor, only one writes each row. And as no transaction spans statements, neither can hold up the other.
 */
import type pg from 'pg';
import { stuckOn, type CommitBatch, type SinkId } from '../../api/index.js';
import type { Insertion } from './insertion.js';
import { query } from './query.js';

const FORMAT = 1;

export interface Mark {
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

/** Undefined if the task has written nothing. */
export async function readMark(
  pool: pg.Pool,
  ledger: string,
  id: SinkId,
  signal: AbortSignal,
): Promise<Mark | undefined> {
  const text = `select checkpoint::float8, done, refusal from ${ledger} where run = $1 and task = $2`;
  return (await query<Mark>(pool, text, [id.run, id.task], signal)).rows[0];
}

/**
 * Notices that the database has lost commits, as in a failover to a lagging standby, by the mark going backwards.
 * What is lost of the batch in hand is written again, but earlier batches are gone.
 */
export class LossDetector {
  /** Where the mark was when the task started, or last finished a batch. */
  private reached = NO_MARK;

  note(mark = NO_MARK): void {
    this.reached = mark;
  }

  check(found: Mark, { task, checkpoint }: CommitBatch<unknown>['id']): void {
    const { reached } = this;
    if (reached.checkpoint >= checkpoint) return;
    if ((found.checkpoint - reached.checkpoint || found.done - reached.done) >= 0) return;
    const left = found === NO_MARK ? 'nothing' : `only up to ${placeOf(found)}`;
    const error = new Error(
      `PostgreSQL has lost commits: ${task} wrote up to ${placeOf(reached)}, but natstorm_commits shows ${left}. Bring back the database that has them; skip writes on without the lost rows`,
    );
    throw stuckOn({ task, written: placeOf(reached) }, error, () => this.note(found));
  }
}

function placeOf({ checkpoint, done }: Mark): string {
  return `tuple ${done} of checkpoint ${checkpoint}`;
}

/** One task's row of the ledger, while it writes one batch. */
export class LedgerEntry {
  private mark = NO_MARK;

  constructor(
    private readonly pool: pg.Pool,
    private readonly ledger: string,
    private readonly id: CommitBatch<unknown>['id'],
    private readonly losses: LossDetector,
    private readonly signal: AbortSignal,
  ) {}

  /** How far the batch has got. If a later one has begun, it is done. */
  async read(): Promise<Omit<Mark, 'checkpoint'>> {
    const { pool, ledger, id, signal } = this;
    const mark = (await readMark(pool, ledger, id, signal)) ?? NO_MARK;
    this.losses.check(mark, id);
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

  /** Call it when the whole batch is done. */
  finish(): void {
    this.losses.note(this.mark);
  }

  private async move(to: Mark, along: string, values: unknown[]): Promise<boolean> {
    const { pool, ledger, id, mark, signal } = this;
    const own = [id.run, id.task, to.checkpoint, to.done, to.refusal, mark.checkpoint, mark.done];
    const places = own.map((_, at) => `$${values.length + at + 1}`);
    const [run, task, checkpoint, done, refusal, fromCheckpoint, fromDone] = places;
    // Only a first mark is inserted: one that has vanished since it was read must not count as moved.
    const text = `
      with updated as (
        update ${ledger} set checkpoint = ${checkpoint}, done = ${done}, refusal = ${refusal}, updated = now()
        where (run, task, checkpoint, done) = (${run}, ${task}, ${fromCheckpoint}, ${fromDone})
        returning 1
      ), inserted as (
        insert into ${ledger} (run, task, checkpoint, done, refusal, format, updated)
        select ${run}, ${task}, ${checkpoint}, ${done}, ${refusal}, ${FORMAT}, now()
        where ${fromCheckpoint} = ${NO_MARK.checkpoint}
        on conflict do nothing
        returning 1
      ), moved as (table updated union all table inserted)${along}
      select from moved`;
    const moved = (await query(pool, text, [...values, ...own], signal)).rowCount === 1;
    if (moved) this.mark = to;
    return moved;
  }
}
