/** Finds at the start what would fail every write, or break exactly-once, by having the server plan the statement. */
import type pg from 'pg';
import type { Insertion } from './insertion.js';
import { query, sqlStateOf } from './query.js';

/** The SQLSTATEs that say that a statement does not suit its table. A missing right may yet be granted. */
const UNSUITED = /^(0A000|55000|42(?!501)...)$/;

/** What the rows end up in: the table itself, or the one behind a view, and any partitions. */
export interface Target {
  readonly hasTriggers: boolean;
  readonly isForeign: boolean;
}

interface Explained {
  readonly 'QUERY PLAN': readonly { readonly Plan?: { Schema?: string; 'Relation Name'?: string } }[];
}

const ON_INSERT_OR_UPDATE = 4 | 16;

const DESCRIBE_TARGET = `
  with named as (select to_regclass(format('%I.%I', s, n)) as relid from unnest($1::text[], $2::text[]) as t (s, n)),
    parts as (select relid from named union select tree.relid from named, pg_partition_tree(relid) as tree)
  select exists (select from parts join pg_trigger on tgrelid = relid where not tgisinternal and tgtype & ${ON_INSERT_OR_UPDATE} <> 0) as "hasTriggers",
    exists (select from parts join pg_class on oid = relid where relkind = 'f') as "isForeign"`;

export async function checkInsertion(
  pool: pg.Pool,
  insertion: Insertion,
  signal: AbortSignal,
): Promise<Target> {
  const advice = 'correct its table, columns or key';
  const plans = await explain(pool, insertion, insertion.text(), advice, signal);
  const written = plans.flatMap(({ Plan }) => (Plan?.Schema ? [Plan] : []));
  const names = [written.map((plan) => plan.Schema), written.map((plan) => plan['Relation Name'])];
  return (await query<Target>(pool, DESCRIBE_TARGET, names, signal)).rows[0]!;
}

/** Exactly once, the rows must be written in one statement, and one commit, with the ledger. */
export async function checkExactlyOnce(
  pool: pg.Pool,
  insertion: Insertion,
  target: Target,
  signal: AbortSignal,
): Promise<void> {
  const statement = `with written as (${insertion.text()}) select`;
  await explain(
    pool,
    insertion,
    statement,
    'to write it exactly once, replace its rule with a trigger',
    signal,
  );
  if (!target.isForeign || insertion.conflict) return;
  throw refusal(
    insertion,
    'its rows go to a foreign table, which commits apart from the ledger, so a crash could repeat them',
    `give the sink a pool for that table's own database, or onConflict: 'ignore'`,
  );
}

async function explain(
  pool: pg.Pool,
  insertion: Insertion,
  statement: string,
  advice: string,
  signal: AbortSignal,
): Promise<Explained['QUERY PLAN']> {
  const { values } = insertion.values([], 0, 0);
  try {
    const { rows } = await query<Explained>(
      pool,
      `explain (verbose, format json) ${statement}`,
      values,
      signal,
    );
    return rows[0]!['QUERY PLAN'];
  } catch (error) {
    if (!UNSUITED.test(sqlStateOf(error) ?? '')) throw error;
    const { message, detail } = error as pg.DatabaseError;
    throw refusal(insertion, detail ? `${message}. ${detail}` : message, advice);
  }
}

function refusal({ table }: Insertion, reason: string, advice: string): Error {
  return new Error(`postgresSink cannot write to ${table.schema}.${table.name} (${reason}): ${advice}`);
}
