import { Refusal } from '../../actors/actor-system.js';
import type { Graph } from '../../api/graph.js';
import type { ExecutorAssignment } from '../../cluster/stores/topology-record.js';
import { encodeJson } from '../../transport/codec.js';
import { MAX_VALUE_BYTES } from '../../transport/limits.js';

/** A slot with the longest supervisor id: once with its token and pid, and once in a move. */
const WORKER_BYTES = 256;
const POSITION_BYTES = 80;
const COMPONENT_BYTES = 100;
/** Request ids, an outcome with its stack, and the small members. */
const OTHER_BYTES = 32 * 1024;

/** Refuses a topology whose record would outgrow a stored value. A move holds every executor twice. */
export function checkRecordFits(
  graph: Graph,
  executors: readonly ExecutorAssignment[],
  workers: number,
): void {
  const spoutTasks = graph.components.reduce(
    (sum, { kind, tasks }) => sum + (kind === 'spout' ? tasks : 0),
    0,
  );
  const bytes =
    2 * encodeJson(executors).length +
    workers * WORKER_BYTES +
    spoutTasks * POSITION_BYTES +
    graph.components.length * COMPONENT_BYTES +
    OTHER_BYTES;
  if (bytes <= MAX_VALUE_BYTES) return;
  throw new Refusal(
    `the assignment of ${executors.length} executors to ${workers} workers could take ${bytes} bytes, over the limit of ${MAX_VALUE_BYTES}: use fewer executors, spout tasks or workers, or shorter component names`,
  );
}
