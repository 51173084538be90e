import { z } from 'zod';
import { checkpointPointerSchema, rollbackSchema } from './checkpoint-record.js';
import { errorReportSchema } from '../error-report.js';
import { LOG_LEVELS } from '../messages/logs.js';
import { droppedStateSchema } from './manifest.js';
import { receiptSchema } from './receipts.js';
import { releaseSchema, type Release } from './releases.js';
import { count, format, name } from '../schema.js';
import { shellWord } from '../../values/names.js';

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

/** What an update replaces. */
const versionSchema = z.object({
  /** The key of its Submission. */
  submission: name,
  wantedWorkers: count,
  parallelism: z.array(z.object({ component: name, executors: count })),
  /** Set if replicas serve it. */
  release: releaseSchema.optional(),
});
export type Version = z.infer<typeof versionSchema>;

const autoscaleSchema = z.object({
  min: count,
  max: count,
  /** How long it must have had workers to spare, before any is taken away. */
  downAfterMs: z.number(),
  /** The autoscaler's last move. */
  last: z.object({ at: z.number(), from: count, to: count, reason: z.string() }).optional(),
  /** Why it has fewer workers than its load needs. */
  limit: z.string().optional(),
  /** Set while that move is a step up that has yet to prove itself: the pace before it, and the way back. */
  trial: z.object({ readPerSecond: z.number(), parallelism: versionSchema.shape.parallelism }).optional(),
  /** How many steps up in a row were undone, and when the next may be tried. */
  undone: z.object({ times: count, retryAt: z.number() }).optional(),
});
export type Autoscale = z.infer<typeof autoscaleSchema>;

/** All that changes about a run of a topology, in one key, so that one compare-and-set fences everything. */
export const topologyRecordSchema = z.object({
  format,
  name,
  /** Tells it from a tombstone. */
  erased: z.literal(false).optional(),
  run: name,
  ...versionSchema.shape,
  submittedAt: z.number(),
  /** Under `run --state`: the folder that holds this record. */
  stateFolder: z.string().optional(),

  // Written by Nimbus.
  /** The lease of the last Nimbus to write. One with an older lease may not. */
  epoch: count,
  /** Of the latest requests under this name, those to earlier runs included. */
  receipts: z.array(receiptSchema),
  wanted: z.enum(['active', 'inactive', 'killed']),
  /** Rises whenever `wanted` changes, or its drain is cut shorter. */
  command: count,
  /** Absent unless the operator has set one. */
  logLevel: z.enum(LOG_LEVELS).optional(),
  /** Absent unless the operator has turned autoscaling on. */
  autoscale: autoscaleSchema.optional(),
  /** How long the current drain may take, before its work is left to be replayed. */
  drainLimitMs: z.number(),
  /** Empty while there is no slot. The first one coordinates the rest. */
  workers: z.array(workerSchema),
  /** Why it has no place, while its executors' needs cannot be met. */
  shortage: z.string().optional(),
  /** A planned move. Its slots are reserved; the coordinator drains, then makes it the assignment. */
  move: z
    .object({ id: name, workers: z.array(placementSchema), update: versionSchema.optional() })
    .optional(),
  /** The latest update or resume. It has an error if its code did not start. */
  deployment: z
    .object({
      request: z.string(),
      action: z.enum(['update', 'resume']),
      /** The id of the release, if a replica asked for it. */
      release: name.optional(),
      /** The spouts whose positions the new code starts without. */
      rewind: z.array(name).optional(),
      /** The state that the new code starts without. */
      dropState: z.array(droppedStateSchema).optional(),
      error: errorReportSchema.optional(),
    })
    .optional(),
  /** `kept` once a killed run's processes are gone and only its checkpoint is left; `purged` if that is to go too. */
  remains: z.enum(['kept', 'purged']).optional(),

  // Written by workers, too.
  /** Rises whenever `workers` changes, tokens included. Links start afresh, and pending trees replay. */
  generation: count,
  /** Whether tuples may have flowed. From then on, a failed `prepare` is retried and lost locals matter. */
  started: z.boolean(),
  /** What to go back to, until new code has started. Meanwhile no position or checkpoint is stored. */
  fallback: versionSchema
    .extend({
      workers: z.array(placementSchema),
      started: z.boolean(),
      outcome: outcomeSchema.optional(),
      dropping: z.array(droppedStateSchema).optional(),
    })
    .optional(),
  /** The last generation and command that every worker has carried out. */
  reached: z.object({ generation: count, command: count }).optional(),
  positions: z.array(storedPositionSchema),
  /** The last committed checkpoint. `positions` are its positions. */
  checkpoint: checkpointPointerSchema.optional(),
  /** State in that checkpoint which a restore leaves out. */
  dropping: z.array(droppedStateSchema).optional(),
  setbacks: z.array(rollbackSchema),
  /** Set when the work is over and the tasks are being closed, so that a new generation opens none. */
  closing: z.enum(['completed', 'killed']).optional(),
  /** Set with `closing` by a kill whose drain saw every tuple through. */
  drained: z.boolean().optional(),
  /** Once set, the workers close their tasks and exit, and only a resume starts them again. */
  outcome: outcomeSchema.optional(),
});
export type TopologyRecord = z.infer<typeof topologyRecordSchema>;

export function slotName({ supervisor, slot }: Slot): string {
  return `${supervisor}:${slot}`;
}

export function sameSlot(a: Slot, b: Slot): boolean {
  return a.supervisor === b.supervisor && a.slot === b.slot;
}

/** The worker whose process has this token, if the record is of its run. */
export function assignmentOf(
  record: TopologyRecord,
  { run, token }: { run: string; token: string },
): WorkerAssignment | undefined {
  return record.run === run ? record.workers.find((worker) => worker.token === token) : undefined;
}

/** The positions that spouts open with. Those of rewound spouts are kept only until the new code has started. */
export function startingPositions({ positions, fallback, deployment }: TopologyRecord): StoredPosition[] {
  return positions.filter(({ component }) => !(fallback && deployment?.rewind?.includes(component)));
}

export function hasAllInputEnded(positions: readonly StoredPosition[]): boolean {
  return positions.length > 0 && positions.every(({ ended }) => ended);
}

/** Whether the run has ended with progress to go on from. A job that starts again unasked keeps its positions too. */
export function isResumable(record: TopologyRecord): boolean {
  const { outcome, checkpoint, remains, stateFolder, release, positions } = record;
  const keepsPositions = stateFolder !== undefined || release !== undefined;
  const hasProgress = checkpoint !== undefined || (keepsPositions && positions.length > 0);
  return hasProgress && outcome !== undefined && outcome.kind !== 'completed' && remains !== 'purged';
}

/** Advice on how to have an ended topology run again: from its checkpoint, if it is resumable. */
export function howToRestart(record: TopologyRecord): string {
  const [resumes, completed] = [isResumable(record), record.outcome?.kind === 'completed'];
  if (record.stateFolder !== undefined)
    return resumes ? 'run it again to go on' : `run it again${completed ? ' with --fresh' : ''}`;
  if (!targetRelease(record))
    return resumes ? 'submit it with --resume to go on' : 'submit it again to run it';
  const which = completed || record.wanted === 'killed' ? 'replicas with a new --revision' : 'a replica';
  return `start ${which} to ${resumes ? 'go on' : 'run it again'}`;
}

/** The start of a command about this topology, as an operator would type it. */
export function commandOn(
  command: string,
  { name, stateFolder }: Pick<TopologyRecord, 'name' | 'stateFolder'>,
): string {
  if (stateFolder === undefined) return `natstorm ${command} ${name}`;
  return `natstorm ${command} --state ${shellWord(stateFolder)} ${name}`;
}

/** For a run that has ended: whether it may have left tuples under way. */
export function isUnfinished({ started, drained, outcome }: TopologyRecord): boolean {
  return started && !drained && outcome?.kind !== 'completed';
}

/** The current one, and those of an update that is under way. */
export function submissionsOf({ submission, move, fallback }: TopologyRecord): string[] {
  return [submission, move?.update?.submission, fallback?.submission].filter((id) => id !== undefined);
}

/** The release that runs, or that an update is about to start. */
export function targetRelease(record: TopologyRecord): Release | undefined {
  return (record.move?.update ?? record).release;
}

/** Tells whether the workers have a task, which after an update need not be so for all that stored something. */
export function taskTest(record: TopologyRecord): (task: { component: string; index: number }) => boolean {
  const counts = taskCounts(record);
  return ({ component, index }) => index < (counts.get(component) ?? 0);
}

/** The number of tasks of each component whose state is not being dropped. */
export function keptTaskCounts(record: TopologyRecord): Map<string, number> {
  const counts = taskCounts(record);
  for (const { component, store } of record.dropping ?? []) if (store === undefined) counts.delete(component);
  return counts;
}

function taskCounts({ workers }: TopologyRecord): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { component, tasks } of workers.flatMap(({ executors }) => executors))
    counts.set(component, (counts.get(component) ?? 0) + tasks.length);
  return counts;
}
