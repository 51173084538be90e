import pg from 'pg';
import { toJson } from '../../api/json.js';
import { quote, quoteAll } from '../../api/names.js';
import { query } from './query.js';

/** `"orders"`, `"shop.orders"`, or `["shop", "orders"]` for a name that holds a dot. */
export type TableName = string | readonly string[];

export interface Column {
  readonly name: string;
  /** Quoted, and with no length: a cast to `varchar(3)` would cut a value short in silence. */
  readonly type: string;
  /** Whether a list of its values can be sent as an array of its type. Otherwise they go as text. */
  readonly listable: boolean;
  readonly kind: 'json' | 'time' | 'other';
}

export interface Table {
  /** Both quoted. */
  readonly schema: string;
  readonly name: string;
  /** Those that were asked for, in that order. */
  readonly columns: readonly Column[];
}

const DESCRIBE = `
  select c.relnamespace::regnamespace::text as schema, quote_ident(c.relname) as table, a.attname as name,
    format('%s.%I', t.typnamespace::regnamespace, t.typname) as type,
    t.typarray <> 0 and t.typdelim = ',' and t.typcategory <> 'A' as listable,
    case when t.typoutput in ('json_out'::regproc, 'jsonb_out'::regproc) then 'json'
      when t.typoutput in ('timestamptz_out'::regproc, 'timestamp_out'::regproc) then 'time'
      else 'other' end as kind
  from pg_class c join pg_attribute a on a.attrelid = c.oid join pg_type t on t.oid = a.atttypid
  where c.oid = to_regclass($1) and a.attnum > 0 and not a.attisdropped
  order by a.attnum`;

export async function describeTable(
  pool: pg.Pool,
  table: TableName,
  names: readonly string[],
  signal: AbortSignal,
): Promise<Table> {
  const quoted = (typeof table === 'string' ? table.split('.') : table).map(pg.escapeIdentifier).join('.');
  const { rows: found } = await query<Column & { schema: string; table: string }>(
    pool,
    DESCRIBE,
    [quoted],
    signal,
  );
  if (!found[0]) {
    throw new Error(`the database has no table ${quoted}: create it, or correct its name, minding the case`);
  }
  const columns = names.map((name) => {
    const column = found.find((column) => column.name === name);
    if (column) return column;
    throw new Error(
      `the table ${quoted} has no column ${quote(name)}; its columns are ${quoteAll(found.map(({ name }) => name))}`,
    );
  });
  return { schema: found[0].schema, name: found[0].table, columns };
}

/** A value in the text form that PostgreSQL reads for this column. */
export function textOf(value: unknown, { kind }: Pick<Column, 'kind'>): string | null {
  if (value === null || value === undefined) return null;
  if (kind === 'json') return toJson(value);
  if (typeof value === 'string') return value;
  if (typeof value === 'number' && kind === 'time') return textOf(new Date(value), { kind });
  // eslint-disable-next-line @typescript-eslint/no-base-to-string -- a number, a bigint or a boolean
  if (typeof value !== 'object') return String(value);
  // In UTC, so that a column without a zone gets the same from every host.
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`;
  if (Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value)) {
    const items = Array.from(value as Iterable<unknown>, (item) => {
      const text = textOf(item, { kind });
      return Array.isArray(item) ? text : elementOf(text);
    });
    return `{${items.join()}}`;
  }
  return toJson(value);
}

/** One member of an array's text form. */
export function elementOf(text: string | null): string {
  return text === null ? 'NULL' : `"${text.replace(/["\\]/g, '\\$&')}"`;
}
