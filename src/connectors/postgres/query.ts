import type pg from 'pg';
import { driver } from './driver.js';

/** A value that a lookup found, but cannot give as it is. */
export class BadValue extends Error {}

export function query<Row extends pg.QueryResultRow>(
  pool: pg.Pool,
  text: string,
  values: unknown[],
  signal: AbortSignal,
): Promise<pg.QueryResult<Row>> {
  return withClient(pool, signal, (client) => client.query<Row>(text, values));
}

/** Lends a connection for one statement. If the signal is aborted meanwhile, the connection is closed. */
export async function withClient<Result>(
  pool: pg.Pool,
  signal: AbortSignal,
  use: (client: pg.PoolClient) => Promise<Result>,
): Promise<Result> {
  const client = await connect(pool);
  let released = false;
  const release = (close: boolean): void => {
    if (!released) client.release(close);
    released = true;
  };
  const abort = (): void => release(true);
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    return await use(client);
  } catch (error) {
    // After any other error the connection may be dying, or lead to a server that is now a standby.
    release(faultOfRow(error) === undefined);
    throw error;
  } finally {
    signal.removeEventListener('abort', abort);
    release(false);
  }
}

async function connect(pool: pg.Pool): Promise<pg.PoolClient> {
  try {
    return await pool.connect();
  } catch (cause) {
    const { message, code } = cause as NodeJS.ErrnoException;
    // Node gives no message when it has tried several addresses.
    const reason =
      code === 'ERR_INVALID_URL'
        ? 'its URL is malformed: check the port, and percent-encode any "#", "/" or "?" in the password'
        : message || code;
    throw new Error(`cannot connect to PostgreSQL: ${reason}`, { cause });
  }
}

/**
 * The SQLSTATEs that blame a value: a key twice in one upsert, bad data (but not a sequence that has run
 * out), a constraint, a view's check option, an index entry too large, and a trigger's `raise exception`.
 */
const ROW_FAULTS = /^(21000|22(?!00H)...|23...|44000|54000|P0001)$/;

/** Why the database refused a row, if the error is the row's own fault and no retry would help. */
export function faultOfRow(error: unknown): string | undefined {
  if (error instanceof BadValue) return error.message;
  if (!(error instanceof driver().DatabaseError) || !ROW_FAULTS.test(error.code ?? '')) return undefined;
  const { message, detail, code } = error;
  return `${message}${detail ? `: ${detail}` : ''} (SQLSTATE ${code})`;
}

export function sqlStateOf(error: unknown): string | undefined {
  return error instanceof driver().DatabaseError ? error.code : undefined;
}
