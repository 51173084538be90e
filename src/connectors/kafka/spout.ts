import { spout, type Duration, type Spout, type SpoutOutput, type Task } from '../../api/index.js';
import { parseDuration, quote, TopologyError } from '../../toolkit.js';
import { declared, decoderOf, type Contents, type DecodingOptions } from '../decoding.js';
import type { KafkaPosition } from './assignment.js';
import { clusterOf, type BrokerOptions } from './connection.js';
import { GroupOffsets } from './group-offsets.js';
import { planOf, type ReadingOptions } from './reading-plan.js';
import type { KafkaRecord, StoredRecord } from './record.js';
import { checkRegistry, Schemas, type SchemaRegistry } from './registry.js';
import { TopicReader } from './topic-reader.js';

/** A run's tasks are fixed, so it has enough of them to spread over more executors later. */
const DEFAULT_TASKS = 32;

export interface KafkaSpoutOptions<Tuple>
  extends ReadingOptions, DecodingOptions<Tuple, KafkaRecord>, BrokerOptions {
  /** Reads values, and keys, that are in Confluent's wire format. */
  readonly registry?: SchemaRegistry | undefined;
  /** Where lag monitors see its offsets: `natstorm.TOPOLOGY.COMPONENT` by default. `false` commits none. */
  readonly group?: string | false | undefined;
  /** Once it has read all there is and been quiet this long, event time goes on without it. By default it waits. */
  readonly idleAfter?: Duration | undefined;
}

/** Emits a tuple for each committed record. Each partition belongs to one task, and is a split of its own. */
export function kafkaSpout<Tuple = Record<string, unknown>>(options: KafkaSpoutOptions<Tuple>): Spout<Tuple> {
  const { parse, registry, group, idleAfter } = options;
  const plan = planOf(options);
  const decode = decoderOf('kafkaSpout', options, contentsOf);
  const connect = clusterOf('kafkaSpout', options);
  const idleMs = idleAfter === undefined ? undefined : parseDuration(idleAfter, 'idleAfter');
  checkRegistry('kafkaSpout', registry);
  if (group !== undefined && group !== false && (typeof group !== 'string' || group === ''))
    throw new TopologyError(`the group of kafkaSpout is ${quote(group)}: give a name, or false`);

  const { fields, schema } = declared(options);
  const source = spout({
    fields,
    defaultTasks: DEFAULT_TASKS,
    emitsFresh: !parse,
    finite: plan.end !== undefined,
    async open(task: Task<KafkaPosition>) {
      const cluster = await connect(task);
      const reader = new TopicReader(task, plan, cluster, registry && new Schemas(registry), decode, idleMs);
      await reader.open();
      const name = group ?? `natstorm.${task.topology.name}.${task.component}`;
      return { reader, offsets: name === false ? undefined : new GroupOffsets(task, cluster, name) };
    },
    splits: ({ reader }) => reader.splits,
    splitsAgeMs: ({ reader }) => reader.splitsAgeMs,
    nextTuple: (out: SpoutOutput<Record<string, unknown>>, { reader }) => reader.nextTuple(out),
    position: ({ reader }) => reader.position,
    processed({ places }, { offsets }) {
      if (offsets) offsets.places = places;
    },
    async close({ reader, offsets }) {
      reader.close();
      await offsets?.close();
    },
  });
  return Object.freeze({ ...source, schema }) as Spout<Tuple>;
}

function contentsOf(record: StoredRecord): Contents {
  if (record.tombstone) return undefined;
  return record.isFramed ? { decoded: record.json() } : record.text();
}
