import { driver } from './driver.js';
import type { Table } from './table.js';
import { elementOf, textOf } from './value-text.js';

/** A statement takes no more rows once its values are this long. */
const MAX_STATEMENT_CHARS = 16 * 1024 * 1024;

/**
 * Holds for one statement. With `synchronous_commit = off`, a crash of the database would lose rows that the sink
 * has reported as written.
 */
const DURABLY = `(select current_setting('synchronous_commit') <> 'off' or set_config('synchronous_commit', 'local', true) <> '')`;

export type Tuple = Readonly<Record<string, unknown>>;

/** A statement's parameters, and the index after the last tuple in them. */
export interface Values {
  readonly values: string[];
  readonly end: number;
}

export interface Conflict {
  /** Columns. It may be empty if conflicts are ignored. */
  readonly key: readonly string[];
  readonly action: 'update' | 'ignore';
}

/**
 * The statement that writes many tuples to a table. It has one parameter for each column, an array of that
 * column's values, so the limit of 65,535 parameters does not bound a batch.
 */
export class Insertion {
  private readonly select: string;
  private readonly onConflict: string;
  /** In an upsert, the places of the key's columns. */
  private readonly keyPlaces: readonly number[] | undefined;

  constructor(
    readonly table: Table,
    /** The field for each of the table's columns. */
    readonly fields: readonly string[],
    readonly conflict: Conflict | undefined,
    /** Whether an upsert may leave out a row that a later one replaces. A trigger could tell, or pass over the later. */
    private readonly skipsReplaced: boolean,
  ) {
    const { schema, name, columns } = table;
    const names = columns.map(({ name }) => name);
    const lists = columns.map(
      ({ type, listable }, at) => `unnest($${at + 1}::${listable ? type : 'text'}[]) as c${at}`,
    );
    const values = columns.map(({ type, listable }, at) => (listable ? `c${at}` : `c${at}::${type}`));
    this.select = `insert into ${schema}.${name} (${listOf(names)}) select ${values.join()} from (select ${lists.join()}) as tuples`;
    this.onConflict = conflict ? conflictClause(names, conflict) : '';
    this.keyPlaces =
      conflict?.action === 'update' ? conflict.key.map((key) => names.indexOf(key)) : undefined;
  }

  /** `condition` says whether to write any rows at all. */
  text(condition = 'true'): string {
    return `${this.select} where ${DURABLY} and ${condition} ${this.onConflict}`;
  }

  /** For up to `count` tuples from `start`: fewer if they are large, or if a key comes again. */
  values(tuples: readonly Tuple[], start: number, count: number): Values {
    const limit = Math.min(start + count, tuples.length);
    const { fields, table } = this;
    // One statement may not update a row twice.
    const rows = new Map<unknown, string[]>();
    let end = start;
    for (let chars = 0; end < limit && chars < MAX_STATEMENT_CHARS; end++) {
      const row = table.columns.map((column, at) => {
        const value = tuples[end]![fields[at]!];
        const isPlain = typeof value === 'number' && column.kind === 'other';
        const element = isPlain ? String(value) : elementOf(textOf(value, column));
        chars += element.length;
        return element;
      });
      const key = this.keyOf(row) ?? end;
      if (!this.skipsReplaced && rows.has(key)) break;
      rows.set(key, row);
    }
    const kept = [...rows.values()];
    return { values: fields.map((_, at) => `{${kept.map((row) => row[at]).join()}}`), end };
  }

  /** Undefined unless it is an upsert. A key with a null in it equals no other. */
  private keyOf(row: readonly string[]): string | undefined {
    const key = this.keyPlaces?.map((at) => row[at]);
    return key?.includes('NULL') ? undefined : key?.join();
  }
}

function conflictClause(columns: readonly string[], { key, action }: Conflict): string {
  const target = key.length > 0 ? `(${listOf(key)})` : '';
  const rest = columns.filter((name) => !key.includes(name)).map(driver().escapeIdentifier);
  if (action === 'ignore' || rest.length === 0) return `on conflict ${target} do nothing`;
  return `on conflict ${target} do update set ${rest.map((name) => `${name} = excluded.${name}`).join()}`;
}

function listOf(names: readonly string[]): string {
  return names.map(driver().escapeIdentifier).join();
}
