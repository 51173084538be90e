import type pg from 'pg';
import { quote, quoteAll } from '../../toolkit.js';
import { driver } from './driver.js';
import { query } from './query.js';
import { describeTypes, VERBATIM, type ValueType } from './value-type.js';

/** `"orders"`, `"shop.orders"`, or `["shop", "orders"]` for a name that holds a dot. */
export type TableName = string | readonly string[];

export interface Column extends ValueType {
  readonly name: string;
  /** Quoted, and with no length: a cast to `varchar(3)` would cut a value short in silence. */
  readonly type: string;
  /** Whether a list of its values can be sent as an array of its type. Otherwise they go as text. */
  readonly listable: boolean;
}

export interface Table {
  /** Both quoted. */
  readonly schema: string;
  readonly name: string;
  /** Those that were asked for, in that order. */
  readonly columns: readonly Column[];
}

type Described = Omit<Column, keyof ValueType> & { schema: string; table: string; oid: number };

const DESCRIBE = `
  select c.relnamespace::regnamespace::text as schema, quote_ident(c.relname) as table, a.attname as name,
    format('%s.%I', t.typnamespace::regnamespace, t.typname) as type,
    t.typarray <> 0 and t.typdelim = ',' and t.typcategory <> 'A' as listable,
    a.atttypid as oid
  from pg_class c join pg_attribute a on a.attrelid = c.oid join pg_type t on t.oid = a.atttypid
  where c.oid = to_regclass($1) and a.attnum > 0 and not a.attisdropped
  order by a.attnum`;

export async function describeTable(
  pool: pg.Pool,
  table: TableName,
  names: readonly string[],
  /** The columns whose values are their JSON's text. */
  jsonText: readonly string[],
  signal: AbortSignal,
): Promise<Table> {
  const quoted = (typeof table === 'string' ? table.split('.') : table)
    .map(driver().escapeIdentifier)
    .join('.');
  const { rows: found } = await query<Described>(pool, DESCRIBE, [quoted], signal);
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
  const types = await describeTypes(
    pool,
    columns.map(({ oid }) => oid),
    signal,
  );
  return {
    schema: found[0].schema,
    name: found[0].table,
    columns: columns.map((column, at) => ({
      ...column,
      ...(jsonText.includes(column.name) ? VERBATIM : types[at]!),
    })),
  };
}
