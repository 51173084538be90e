import { batchSink, type Bolt } from '../../api/index.js';
import { quote, quoteAll, TopologyError } from '../../toolkit.js';
import { AbsentFields } from './absent-fields.js';
import { Insertion, type Conflict, type Tuple } from './insertion.js';
import { checkExactlyOnce, checkInsertion } from './insertion-check.js';
import { checkPool, type Pool } from './pool.js';
import { TableWriter } from './table-writer.js';
import { describeTable, type TableName } from './table.js';

export interface PostgresSinkOptions<Field extends string = string> {
  readonly pool: Pool;
  readonly table: TableName;
  /** The fields to write, each to the column of its name; or the field for each column, by column. */
  readonly columns: readonly Field[] | Readonly<Record<string, Field>>;
  /** The columns of a primary key or unique index. With them, a row that is there already is updated. */
  readonly key?: readonly string[];
  /** "ignore" keeps the row that is there. Without it or `key`, a duplicate is a dead letter. */
  readonly onConflict?: Conflict['action'];
  /** The json or jsonb columns whose strings are JSON text already. */
  readonly jsonText?: readonly string[];
  /** Without checkpoints, the most tuples in a batch. 2,000 by default. */
  readonly batchSize?: number;
}

/** Inserts or upserts a row for each tuple: exactly once in a checkpointed topology, and otherwise at least once. */
export function postgresSink<const Field extends string>(
  options: PostgresSinkOptions<Field>,
): Bolt<Record<Field, unknown>, never> {
  const { pool, table, columns = [], jsonText = [], batchSize } = options;
  checkPool('postgresSink', pool);
  if (!table?.length) throw new TopologyError('postgresSink has no table: name one');
  const fields = Object.values<string>(columns);
  const names = Array.isArray(columns) ? fields : Object.keys(columns);
  if (typeof columns !== 'object' || names.length === 0 || new Set(names).size < names.length) {
    throw new TopologyError('postgresSink needs its columns, each once: list them, as in ["id", "total"]');
  }
  if (typeof jsonText !== 'object' || jsonText.some((name) => !names.includes(name))) {
    throw new TopologyError(
      `jsonText of postgresSink must be a list of some of its columns: ${quoteAll(names)}`,
    );
  }
  const conflict = conflictOf(options, names);

  return batchSink<Tuple, { writer: TableWriter; absent: AbsentFields }>({
    batchSize,
    // Two tasks that update one row would leave either value in it.
    keyedBy:
      conflict?.action === 'update' ? conflict.key.map((name) => fields[names.indexOf(name)]!) : undefined,
    async prepare(task) {
      const db = await task.use(pool);
      const writer = new TableWriter(
        db,
        async (signal) => {
          const described = await describeTable(db, table, names, jsonText, signal);
          const insertion = new Insertion(described, fields, conflict, false);
          const target = await checkInsertion(db, insertion, signal);
          if (task.topology?.graph.guarantee === 'exactly-once')
            await checkExactlyOnce(db, insertion, target, signal);
          return target.hasTriggers ? insertion : new Insertion(described, fields, conflict, true);
        },
        task.signal,
      );
      await writer.prepare();
      const absent = new AbsentFields(task, 'postgresSink is to write the field', 'correct its columns');
      return { writer, absent };
    },
    write(batch, { writer, absent }) {
      absent.check(fields, batch.tuples);
      return writer.write(batch);
    },
    lastCommitted: (id, { writer }) => writer.lastCommitted(id),
  });
}

function conflictOf({ key = [], onConflict }: PostgresSinkOptions, names: string[]): Conflict | undefined {
  const action = onConflict ?? (key.length > 0 ? 'update' : undefined);
  if (action === undefined) return undefined;
  if (action !== 'update' && action !== 'ignore') {
    throw new TopologyError(`onConflict is ${quote(action)}: choose "update" or "ignore"`);
  }
  if (
    typeof key !== 'object' ||
    key.some((name) => !names.includes(name)) ||
    (action === 'update' && key.length === 0)
  ) {
    throw new TopologyError(
      `the key of postgresSink must be a list of some of its columns: ${quoteAll(names)}`,
    );
  }
  return { key, action };
}
