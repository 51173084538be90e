import type pg from 'pg';
import { query, withClient } from './query.js';

/** What must be known of a column's or a parameter's type to write a value as its text. */
export interface ValueType {
  /** Of a domain, that of its base type. Of an array, that of its members. */
  readonly kind: 'json' | 'time' | 'point' | 'circle' | 'other';
  readonly isArray: boolean;
}

/** For a string that is the type's own text already. */
export const VERBATIM: ValueType = { kind: 'other', isArray: false };

const DESCRIBE = `
  with recursive step (place, type, depth, in_array) as (
    select place, type, 0, false from unnest($1::oid[]) with ordinality as asked (type, place)
    union all
    select place, coalesce(nullif(typbasetype, 0), typelem), depth + 1, in_array or typbasetype = 0
    from step join pg_type on oid = type
    where typbasetype <> 0 or typoutput = 'array_out'::regproc
  )
  select distinct on (place) in_array as "isArray",
    case when type in ('json'::regtype, 'jsonb'::regtype) then 'json'
      when type in ('timestamptz'::regtype, 'timestamp'::regtype) then 'time'
      when type in ('point'::regtype, 'circle'::regtype) then type::regtype::text
      else 'other' end as kind
  from step order by place, depth desc`;

export async function describeTypes(
  pool: pg.Pool,
  oids: number[],
  signal: AbortSignal,
): Promise<ValueType[]> {
  return (await query<ValueType>(pool, DESCRIBE, [oids], signal)).rows;
}

/** The types that the server infers for `$1`, `$2` and so on. The statement is not run. */
export async function describeParameters(
  pool: pg.Pool,
  text: string,
  signal: AbortSignal,
): Promise<ValueType[]> {
  return describeTypes(pool, await withClient(pool, signal, (client) => parameterOids(client, text)), signal);
}

/** `pg` has no call for this, but lets a query object speak the protocol itself. */
function parameterOids(client: pg.PoolClient, text: string): Promise<number[]> {
  return new Promise((resolve, reject) => {
    let oids: number[] = [];
    client.query({
      submit(connection: pg.Connection) {
        connection.once(
          'parameterDescription',
          ({ dataTypeIDs }: { dataTypeIDs: number[] }) => (oids = dataTypeIDs),
        );
        connection.parse({ name: '', text, types: [] }, true);
        connection.describe({ type: 'S', name: '' }, true);
        connection.sync();
      },
      handleRowDescription() {},
      handleError: reject,
      handleReadyForQuery: () => resolve(oids),
    });
  });
}
