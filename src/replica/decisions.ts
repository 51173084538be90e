/** What a replica does about its own release, and whether it is ready: functions of the job's record, with no I/O. */
import { backoff } from '../actors/backoff.js';
import { deploymentFailure } from '../client/effects.js';
import { failed } from '../client/errors.js';
import { statusOf } from '../cluster/phase.js';
import type { Release } from '../cluster/stores/releases.js';
import type { TopologyRecord } from '../cluster/stores/topology-record.js';

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 5 * 60_000;

/** What a replica has seen since it started. A replica that restarts has forgotten it, and so tries afresh. */
export interface Memory {
  /** The request of a deployment that had failed before this replica started, perhaps for a cause since mended. */
  readonly earlierFailure?: string | undefined;
  /** Whether it has seen the job run its release. */
  readonly hasRun?: boolean | undefined;
  /** Why its release did not start in this run, whichever replica asked. Each try pauses the old code. */
  readonly failure?: { readonly run: string; readonly reason: string } | undefined;
  /** Its own requests, since its release last started. */
  readonly attempts?: Attempts | undefined;
  /** The highest number of a release that the job has taken. This is stored, since a kill may erase the record. */
  readonly highestAccepted?: number | undefined;
}

interface Attempts {
  readonly count: number;
  readonly lastAt: number;
  /** Whether there was a job at the last one. */
  readonly hadRecord: boolean;
  readonly refusal: string | undefined;
}

export interface Decision {
  /** `waiting` passes by itself, while `blocked` needs someone to act. */
  readonly state: 'ready' | 'waiting' | 'blocked';
  readonly reason: string;
  /** Whether to ask Nimbus for its release now. */
  readonly deploy?: boolean;
}

export function firstMemory(record: TopologyRecord | undefined): Memory {
  return { earlierFailure: record?.deployment?.error && record.deployment.request };
}

export function afterReading(memory: Memory, own: Release, record: TopologyRecord | undefined): Memory {
  if (!record) return memory;
  if (isRunning(record) && acceptedRelease(record)?.id === own.id)
    return { ...memory, hasRun: true, ...(record.started && { failure: undefined, attempts: undefined }) };
  const { deployment, run } = record;
  if (!deployment?.error || deployment.release !== own.id || deployment.request === memory.earlierFailure)
    return memory;
  return { ...memory, failure: { run, reason: deploymentFailure(record, deployment.request)!.message } };
}

export function afterAttempt(
  memory: Memory,
  record: TopologyRecord | undefined,
  refusal: string | undefined,
  now: number,
): Memory {
  const count = (memory.attempts?.count ?? 0) + 1;
  return { ...memory, attempts: { count, lastAt: now, hadRecord: record !== undefined, refusal } };
}

export function decide(
  own: Release,
  record: TopologyRecord | undefined,
  memory: Memory,
  now: number,
): Decision {
  const { hasRun, failure, attempts, highestAccepted = 0 } = memory;
  const accepted = record && acceptedRelease(record);
  const isOwn = accepted?.id === own.id;
  const blocked = (reason: string): Decision => ({ state: 'blocked', reason });

  if (accepted && !isOwn && accepted.number >= own.number) {
    const reason = `release ${accepted.number} has replaced this replica's release ${own.number}`;
    // One that starts with old code may be meant as a rollback, which must not look as if it had worked.
    if (!hasRun) return blocked(`${reason}: to roll back to it, start the replicas with a new --revision`);
    return { state: 'ready', reason };
  }
  if (record && isOwn && isRunning(record)) {
    if (record.shortage) return blocked(record.shortage);
    return (record.fallback ?? record).started
      ? { state: 'ready', reason: `the job runs release ${own.number}` }
      : { state: 'waiting', reason: 'the job is starting' };
  }
  if (record && isBusy(record))
    return { state: 'waiting', reason: `the job's status is "${statusOf(record)}"` };
  // An orchestrator starts replicas at any time, so only a new release says that someone wants the job back.
  if (record ? isOwn && record.wanted === 'killed' : highestAccepted >= own.number)
    return blocked('the job was killed: to run it again, start the replicas with a new --revision');

  const error =
    record?.outcome?.kind === 'failed' ? failed(record.name, record.outcome.error).message : undefined;
  const deploy =
    !attempts ||
    (attempts.hadRecord && !record) ||
    now - attempts.lastAt >= backoff(attempts.count, FIRST_RETRY_MS, LONGEST_RETRY_MS);
  // No tuple has flowed, so trying again costs nothing. Its database may simply not be up yet.
  if (error && isOwn && !record!.started) return { ...blocked(`${error}; it will be tried again`), deploy };
  if (failure && failure.run === record?.run)
    return blocked(
      `release ${own.number} failed, and is tried again only by a new replica: ${failure.reason}`,
    );
  if (error && hasRun && isOwn) return blocked(`${error}; a replica that starts will run it again`);
  if (attempts?.refusal)
    return { ...blocked(`release ${own.number} is refused: ${attempts.refusal}`), deploy };
  return { state: 'waiting', reason: `release ${own.number} is being deployed`, deploy };
}

/** The last release to have been accepted. New code that may yet be reverted does not count. */
export function acceptedRelease(record: TopologyRecord): Release | undefined {
  return (record.fallback ?? record).release;
}

/** A job that has completed counts, since there is nothing more for its replicas to do. */
function isRunning({ wanted, outcome, fallback }: TopologyRecord): boolean {
  return wanted !== 'killed' && outcome?.kind !== 'failed' && !fallback?.outcome;
}

/** Whether Nimbus would refuse any code until what is under way has ended. */
function isBusy(record: TopologyRecord): boolean {
  return statusOf(record) === 'killing' || (!record.outcome && Boolean(record.move ?? record.fallback));
}
