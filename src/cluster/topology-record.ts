import { z } from 'zod';
import { checkpointPointerSchema, setbackSchema } from './checkpoint-record.js';
import { errorReportSchema } from './error-report.js';
import { count, format, name } from './schema.js';

export const DEFAULT_DRAIN_LIMIT_MS = 60_000;
/** How long tasks and resources get to close, after the drain. */
export const CLOSE_LIMIT_MS = 20_000;

const slotSchema = z.object({ supervisor: name, slot: count });
export type Slot = z.infer<typeof slotSchema>;

/** An executor is known by its first task's id. */
const executorSchema = z.object({ component: name, tasks: z.array(count).min(1) });
export type ExecutorAssignment = z.infer<typeof executorSchema>;

const placementSchema = slotSchema.extend({ executors: z.array(executorSchema) });
export type Placement = z.infer<typeof placementSchema>;

const workerSchema = placementSchema.extend({
  /** The one process that may act for this slot. Absent until a process has joined. */
  token: name.optional(),
  pid: count.optional(),
});
export type WorkerAssignment = z.infer<typeof workerSchema>;

export const storedPositionSchema = z.object({
  component: name,
  index: count,
  /** msgpack, in base64. Absent for a spout with no `position`. */
  value: z.string().optional(),
  ended: z.boolean(),
});
export type StoredPosition = z.infer<typeof storedPositionSchema>;

const outcomeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('completed') }),
  z.object({ kind: z.literal('killed') }),
  z.object({ kind: z.literal('failed'), error: errorReportSchema }),
]);
export type Outcome = z.infer<typeof outcomeSchema>;

/** All that changes about a run of a topology, in one key, so that one compare-and-set fences everything. */
export const topologyRecordSchema = z.object({
  format,
  name,
  run: name,
  /** The key of its Submission. */
  submission: name,
  submittedAt: z.number(),

  // Written by Nimbus.
  /** The lease of the last Nimbus to write. One with an older lease may not. */
  epoch: count,
  /** The ids of the latest requests applied, so that a repeat changes nothing. */
  requests: z.array(z.string()),
  wanted: z.enum(['active', 'inactive', 'killed']),
  /** Rises whenever `wanted` changes. */
  command: count,
  /** How long the current drain may take, before its work is left to be replayed. */
  drainLimitMs: z.number(),
  wantedWorkers: count,
  parallelism: z.array(z.object({ component: name, executors: count })),
  /** Empty while there is no slot. The first one coordinates the rest. */
  workers: z.array(workerSchema),
  /** A planned move. Its slots are reserved; the coordinator drains, then makes it the assignment. */
  move: z.object({ id: name, workers: z.array(placementSchema) }).optional(),

  // Written by workers, too.
  /** Rises whenever `workers` changes, tokens included. Links start afresh, and pending trees replay. */
  generation: count,
  /** Whether tuples may have flowed. From then on, a failed `prepare` is retried and lost locals matter. */
  started: z.boolean(),
  /** The last generation and command that every worker has carried out. */
  reached: z.object({ generation: count, command: count }).optional(),
  positions: z.array(storedPositionSchema),
  /** The last committed checkpoint. `positions` are its positions. */
  checkpoint: checkpointPointerSchema.optional(),
  setbacks: z.array(setbackSchema),
  /** Set when the work is over and the tasks are being closed, so that a new generation opens none. */
  closing: z.enum(['completed', 'killed']).optional(),
  /** Once set, the workers close their tasks and exit, and nothing starts them again. */
  outcome: outcomeSchema.optional(),
});
export type TopologyRecord = z.infer<typeof topologyRecordSchema>;

export function slotName({ supervisor, slot }: Slot): string {
  return `${supervisor}:${slot}`;
}

export function sameSlot(a: Slot, b: Slot): boolean {
  return a.supervisor === b.supervisor && a.slot === b.slot;
}

/** The record with these positions in place of those of the same tasks. */
export function withPositions(record: TopologyRecord, positions: readonly StoredPosition[]): TopologyRecord {
  const all = [...record.positions, ...positions];
  const byTask = new Map(all.map((position) => [`${position.component}/${position.index}`, position]));
  return { ...record, positions: [...byTask.values()] };
}

/** Starts a generation with new placements. A process whose slot is still in use keeps its place. */
export function reassigned(record: TopologyRecord, placements: readonly Placement[]): TopologyRecord {
  const current = new Map(record.workers.map((worker) => [slotName(worker), worker]));
  const workers = placements.map(({ supervisor, slot, executors }) => {
    const { token, pid } = current.get(slotName({ supervisor, slot })) ?? {};
    return { supervisor, slot, executors, token, pid };
  });
  return { ...record, workers, generation: record.generation + 1 };
}

/** Carries out the planned move. */
export function moved(record: TopologyRecord): TopologyRecord {
  return record.move ? { ...reassigned(record, record.move.workers), move: undefined } : record;
}

/** Tells whether the workers have a task, which after an update need not be so for all that stored something. */
export function taskTest({
  workers,
}: TopologyRecord): (task: { component: string; index: number }) => boolean {
  const counts = new Map<string, number>();
  for (const { component, tasks } of workers.flatMap(({ executors }) => executors))
    counts.set(component, (counts.get(component) ?? 0) + tasks.length);
  return ({ component, index }) => index < (counts.get(component) ?? 0);
}
