import type pg from 'pg';
import { bolt, type Bolt, type Output } from '../../api/index.js';
import { quote, quoteAll, toJson, TopologyError } from '../../toolkit.js';
import { AbsentFields } from './absent-fields.js';
import { checkPool, type Pool } from './pool.js';
import { faultOfRow, withClient } from './query.js';
import { resultTypes } from './result-types.js';
import { textOf } from './value-text.js';
import { describeParameters, VERBATIM, type ValueType } from './value-type.js';

const IF_MISSING = ['reject', 'drop', 'keep'] as const;

type Row = Record<string, unknown>;

interface Lookup {
  readonly db: pg.Pool;
  readonly absent: AbsentFields;
  /** Of the parameters. Asked for again after an error, since a table may have been altered. */
  types?: ValueType[] | undefined;
}

export interface PostgresLookupOptions<Input, Tuple> {
  readonly pool: Pool;
  readonly query: string;
  /** The fields whose values are `$1`, `$2` and so on. */
  readonly params: readonly (keyof Input & string)[];
  /** What it emits: each is a column of the result, or else a field of the input. */
  readonly fields: readonly (keyof Tuple & string)[];
  /** For a tuple that finds no row: a dead letter (the default), nothing, or a tuple with nulls for the columns. */
  readonly ifMissing?: (typeof IF_MISSING)[number];
}

/** Runs a query for each tuple, and emits a tuple for each row that it finds. */
export function postgresLookup<Input extends object = Row, Tuple extends object = Row>(
  options: PostgresLookupOptions<Input, Tuple>,
): NoInfer<Bolt<Input, Tuple>> {
  const { pool, params, fields, ifMissing = 'reject' } = options;
  checkPool('postgresLookup', pool);
  if (!options.query || !Array.isArray(params) || !Array.isArray(fields)) {
    throw new TopologyError(
      'postgresLookup needs a query, a list of params and a list of fields: give all three',
    );
  }
  if (!IF_MISSING.includes(ifMissing)) {
    throw new TopologyError(`ifMissing is ${quote(ifMissing)}: choose from ${quoteAll(IF_MISSING)}`);
  }

  const definition = bolt({
    fields: fields as readonly string[],
    prepare: async (task): Promise<Lookup> => ({
      db: await task.use(pool),
      absent: new AbsentFields(
        task,
        'postgresLookup names',
        "correct it, or put a column's name in double quotes to keep its case",
      ),
    }),
    async execute(tuple: Row, out: Output<Row>, self) {
      const values = params.map((field: string) => valueOf(field, tuple, self));
      let result;
      try {
        const types = (self.types ??= await describeParameters(self.db, options.query, out.signal));
        // A string is the parameter's own text, even for json.
        const texts = values.map((value, at) =>
          textOf(value, typeof value === 'string' ? VERBATIM : (types[at] ?? VERBATIM)),
        );
        result = await withClient(self.db, out.signal, (client) =>
          client.query<Row>({ text: options.query, values: texts, types: resultTypes(client) }),
        );
      } catch (error) {
        self.types = undefined;
        const fault = faultOfRow(error);
        if (fault === undefined) throw error;
        return out.reject(fault);
      }
      const { rows, fields: columns } = result;
      if (rows.length === 0) {
        if (ifMissing === 'reject') return out.reject(`the query found no row for ${toJson(values)}`);
        if (ifMissing === 'keep')
          rows.push(Object.fromEntries(columns.map(({ name }) => [name, tuple[name] ?? null])));
      }
      for (const row of rows) {
        const joined = { ...tuple, ...row };
        out.emit(Object.fromEntries(fields.map((field: string) => [field, valueOf(field, joined, self)])));
      }
    },
  });
  return definition as Bolt<unknown, unknown> as Bolt<Input, Tuple>;
}

function valueOf(field: string, among: Row, { absent }: Lookup): unknown {
  absent.check([field], [among]);
  return Object.hasOwn(among, field) ? among[field] : null;
}
