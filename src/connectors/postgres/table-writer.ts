import { setImmediate } from 'node:timers/promises';
import type pg from 'pg';
import { stuckOn, type SinkBatch, type SinkId } from '../../api/index.js';
import { messageOf } from '../../toolkit.js';
import { driver } from './driver.js';
import type { Insertion, Tuple, Values } from './insertion.js';
import { LedgerEntry, LossDetector, openLedger, readMark } from './ledger.js';
import { faultOfRow, query, sqlStateOf } from './query.js';

const MAX_STATEMENT_ROWS = 10_000;
const MISSING_RIGHT = '42501';

type Entry = Pick<LedgerEntry, 'read' | 'write' | 'pass' | 'finish'>;

/** What is known of a committed batch that has failed for a reason that need not be a row's fault. */
interface Trouble {
  readonly checkpoint: number;
  /** The index of the tuple that last failed alone. */
  suspect?: number;
  skipped?: number;
}

/** Writes one task's batches, with the result of writing their rows one by one, in order. */
export class TableWriter {
  private insertion: Insertion | undefined;
  private ledger: string | undefined;
  private trouble: Trouble | undefined;
  private readonly losses = new LossDetector();

  constructor(
    private readonly pool: pg.Pool,
    private readonly describe: (signal: AbortSignal) => Promise<Insertion>,
    /** The task's. */
    private readonly signal: AbortSignal,
  ) {}

  async prepare(): Promise<void> {
    await this.currentInsertion(this.signal).catch((error: unknown) => {
      // The writes wait until it is granted.
      if (sqlStateOf(error) !== MISSING_RIGHT) throw error;
    });
  }

  async lastCommitted(id: SinkId): Promise<number | undefined> {
    const { pool, signal } = this;
    const { table } = await this.currentInsertion(signal);
    const mark = await readMark(pool, await openLedger(pool, table.schema, signal), id, signal);
    this.losses.note(mark);
    return mark?.checkpoint;
  }

  async write(batch: SinkBatch<Tuple>): Promise<void> {
    try {
      const insertion = await this.currentInsertion(batch.signal);
      const entry = await this.entryFor(batch, insertion);
      while (!(await this.writeRest(batch, insertion, entry)));
      entry.finish();
    } catch (error) {
      // The tables may have been altered, or dropped.
      this.insertion = this.ledger = undefined;
      if (batch.id && !this.troubleWith(batch)) this.trouble = { checkpoint: batch.id.checkpoint };
      throw error;
    }
  }

  private async currentInsertion(signal: AbortSignal): Promise<Insertion> {
    return (this.insertion ??= await this.describe(signal));
  }

  private troubleWith({ id }: SinkBatch<Tuple>): Trouble | undefined {
    return this.trouble?.checkpoint === id?.checkpoint ? this.trouble : undefined;
  }

  private async entryFor({ id, signal }: SinkBatch<Tuple>, { table }: Insertion): Promise<Entry> {
    const { pool } = this;
    if (id)
      return new LedgerEntry(
        pool,
        (this.ledger ??= await openLedger(pool, table.schema, signal)),
        id,
        this.losses,
        signal,
      );
    return {
      read: async () => ({ done: 0, refusal: null }),
      write: (insertion, values) => query(pool, insertion.text(), values, signal).then(() => true),
      pass: async () => true,
      finish() {},
    };
  }

  /** Resolves to false if another writer of the batch has got ahead. */
  private async writeRest(batch: SinkBatch<Tuple>, insertion: Insertion, entry: Entry): Promise<boolean> {
    const { tuples } = batch;
    const { done, refusal } = await entry.read();
    if (refusal !== null) await batch.reject(done - 1, refusal);

    // A refusal halves the statement until the row to blame is alone. Each success doubles it again.
    // On a retry so does any error from the database, but then only the operator can give up on the row.
    const trouble = this.troubleWith(batch);
    let rows = trouble?.suspect === done ? 1 : MAX_STATEMENT_ROWS;
    let described = false;
    let ahead: Values | undefined;
    for (let start = done; start < tuples.length;) {
      const { values, end } = ahead ?? insertion.values(tuples, start, rows);
      ahead = undefined;
      try {
        // The next statement's values are made while the database works on this one's.
        const looksAhead = rows === MAX_STATEMENT_ROWS && end < tuples.length;
        const [written, next] = await Promise.all([
          entry.write(insertion, values, end),
          looksAhead ? setImmediate().then(() => insertion.values(tuples, end, rows)) : undefined,
        ]);
        if (!written) return false;
        ahead = next;
        rows = Math.min(2 * rows, MAX_STATEMENT_ROWS);
        start = end;
      } catch (error) {
        const fault = faultOfRow(error);
        if (fault === undefined && !(trouble && error instanceof driver().DatabaseError)) throw error;
        if (fault !== undefined && !described) {
          // Rows are not to blame if a column's type has changed since the statement was made.
          insertion = this.insertion = await this.describe(batch.signal);
          described = true;
        } else if (end - start > 1) {
          rows = Math.ceil((end - start) / 2);
        } else if (fault === undefined && trouble!.skipped !== start) {
          const index = (trouble!.suspect = start);
          throw stuckOn(tuples[index], error, () => (trouble!.skipped = index));
        } else {
          const reason = fault ?? messageOf(error);
          if (!(await entry.pass(start, reason))) return false;
          await batch.reject(start++, reason);
        }
      }
    }
    return true;
  }
}
