import { createHash } from 'node:crypto';
import type { Setback } from '../../cluster/checkpoint-record.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import { stuckId } from '../../cluster/heartbeats.js';
import type { TopologyRecord } from '../../cluster/topology-record.js';
import { encode } from '../../transport/codec.js';

const MAX_SETBACKS = 100;
const MAX_MESSAGE_LENGTH = 500;
/** A replay need not make the same tuples, so one that has not turned up by then is forgotten. */
const CHECKPOINTS_REMEMBERED = 30;

/** Why a task asks for a rollback. */
export interface Mishap {
  readonly report: ErrorReport & { readonly component: string };
  readonly fingerprint?: string | undefined;
  /** How many times its tuple may be tried. */
  readonly attempts: number;
}

export function fingerprintOf(component: string, tuple: unknown): string {
  return createHash('sha256').update(component).update(encode(tuple)).digest('base64url').slice(0, 22);
}

/** Recognises a setback's call when it is made again: by its tuple, or else by its task and hook. */
export function markOf({ fingerprint, task, hook }: Pick<Setback, 'fingerprint' | 'task' | 'hook'>): string {
  return fingerprint ?? `${task} ${hook}`;
}

/** Starts a generation, which rolls every task back, and notes why. */
export function rolledBack(
  record: TopologyRecord,
  { report, fingerprint, attempts: allowed }: Mishap,
  now: number,
): TopologyRecord {
  const { stack: _stack, message, ...where } = report;
  const twin = record.setbacks.find(
    (setback) => setback.component === report.component && setback.fingerprint === fingerprint,
  );
  const attempts = (twin?.attempts ?? 0) + 1;
  const setback: Setback = {
    ...where,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
    fingerprint,
    attempts,
    since: twin?.since ?? now,
    checkpoint: record.checkpoint?.stamp[0] ?? 0,
    givenUp: fingerprint !== undefined && (attempts >= allowed || twin?.givenUp === true),
  };
  const setbacks = [...record.setbacks.filter((other) => other !== twin), setback].slice(-MAX_SETBACKS);
  return { ...record, setbacks, generation: record.generation + 1 };
}

export function skippable({ setbacks }: TopologyRecord, ids: readonly string[]): Setback[] {
  return setbacks.filter(
    (setback) => setback.fingerprint && !setback.givenUp && ids.includes(stuckId(setback)),
  );
}

/** Gives up the tuples that keep a component rolling back. */
export function skipped(record: TopologyRecord, ids: readonly string[]): TopologyRecord | undefined {
  const stuck = skippable(record, ids);
  if (stuck.length === 0) return undefined;
  const setbacks = record.setbacks.map((setback) =>
    stuck.includes(setback) ? { ...setback, givenUp: true } : setback,
  );
  return { ...record, setbacks, generation: record.generation + 1 };
}

/** Those that may still lie ahead once this checkpoint is committed. */
export function stillAhead(
  setbacks: readonly Setback[],
  checkpoint: number,
  overcome: readonly string[],
): Setback[] {
  return setbacks.filter(
    (setback) =>
      setback.hook !== 'nextTuple' &&
      !overcome.includes(markOf(setback)) &&
      checkpoint < setback.checkpoint + CHECKPOINTS_REMEMBERED,
  );
}
