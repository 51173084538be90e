import { createHash } from 'node:crypto';
import { z } from 'zod';
import { errorReportSchema, type ErrorReport } from '../error-report.js';
import { count, format, name } from '../schema.js';
import { provisionSchema } from './submission.js';

export const HEARTBEAT_MS = 1000;
/** One crash may be bad luck. This many will not stop by themselves. */
export const FAILED_STARTS_LIMIT = 3;

/** How long a daemon or worker may be silent before it counts as lost. A clustered NATS needs time to elect. */
export function silenceLimitMs(clustered: boolean): number {
  return clustered ? 20_000 : 5000;
}

/** Rises when processes can no longer work beside those of the release before, as when frames change. */
export const PROTOCOL = 2;
/** Release 0.1.0 states none. */
const protocol = count.optional();

/** Kept under the Nimbus's id. */
export const nimbusBeatSchema = z.object({
  format,
  protocol,
  id: name,
  host: z.string(),
  pid: count,
  leading: z.boolean(),
});
export type NimbusBeat = z.infer<typeof nimbusBeatSchema>;

/** Kept under the supervisor's id. */
export const supervisorBeatSchema = z.object({
  format,
  protocol,
  id: name,
  /** New at each start, to tell a restart from a second supervisor with the same id. */
  instance: name,
  host: z.string(),
  pid: count,
  slots: count,
  /** Absent where any needs will do, as under `run` and `dev`. */
  offer: provisionSchema.optional(),
  /** What the executors assigned here need of it. */
  reserved: provisionSchema.omit({ tags: true }).optional(),
  /** Set if it is part of a replica: the job, and the id of the release that the replica was started with. */
  serves: z.object({ topology: name, release: name }).optional(),
  /** It has been asked to stop, and wants its work moved. */
  leaving: z.boolean(),
  /** The processes alive in its slots, whether or not they are still assigned. */
  workers: z.array(z.object({ slot: count, topology: name, run: name, pid: count })),
  /** The updates whose workers keep failing here before they have started. */
  failing: z.array(z.object({ submission: name, error: errorReportSchema })).optional(),
});
export type SupervisorBeat = z.infer<typeof supervisorBeatSchema>;

const stuckSchema = errorReportSchema.extend({ attempts: count, since: z.number() });
/** A call that is being retried, or a dead letter that cannot be stored. */
export type Stuck = z.infer<typeof stuckSchema>;

export function stuckAgain(before: Stuck | undefined, report: ErrorReport, now: number): Stuck {
  return { ...report, attempts: (before?.attempts ?? 0) + 1, since: before?.since ?? now };
}

/** Names one stuck tuple for as long as it stays stuck, so that `skip` cannot hit the one after it. */
export function stuckId({ component, task, hook, tuple, since }: Stuck): string {
  // A source stays stuck at one place, though the gap that it shows may grow.
  const what = JSON.stringify([component, task, hook, hook === 'nextTuple' ? '' : tuple, since]);
  return createHash('sha256').update(what).digest('hex').slice(0, 8);
}

const countsSchema = z.object({ component: name, emitted: count, executed: count, replayed: count });
/** Since the worker's process started. */
export type Counts = z.infer<typeof countsSchema>;

/** Kept under the worker's token. */
export const workerBeatSchema = z.object({
  format,
  protocol,
  rssBytes: count,
  counts: z.array(countsSchema),
  stuck: z.array(stuckSchema),
});
export type WorkerBeat = z.infer<typeof workerBeatSchema>;

/** What one executor's state takes of its worker's memory. */
export interface StateMemory {
  readonly component: string;
  readonly bytes: number;
  readonly largest: { readonly store: string; readonly key: string; readonly bytes: number } | undefined;
}

/** What a worker's tasks have to say at each heartbeat. `memory` stays on its host. */
export type HeartbeatStats = Pick<WorkerBeat, 'counts' | 'stuck'> & {
  readonly memory?: StateMemory[] | undefined;
};
