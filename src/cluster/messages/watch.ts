/** What anyone who may watch a cluster can ask of its workers and supervisors. None of it changes anything. */

import { z } from 'zod';
import type { StateKey } from '../../api/state.js';
import type { Distribution } from './distribution.js';
import { count, name } from '../schema.js';

/** An answer is cut here, well inside one NATS message. */
export const MAX_ANSWER_BYTES = 768 * 1024;
export const MAX_TAPPED_AT_ONCE = 1000;
const MAX_TAP_MS = 1000;

/** A tuple meets it if one of these fields has this value, as text. */
const conditionSchema = z.object({
  fields: z.array(z.string().min(1).max(200)).min(1).max(8),
  value: z.string().max(1000),
});
export const conditionsSchema = z.array(conditionSchema).max(8);
export type Condition = z.infer<typeof conditionSchema>;

export const watchRequestSchema = z.discriminatedUnion('type', [
  /** Answers with a WorkerReading of the tasks whose ids are above `after`. */
  z.object({ type: z.literal('metrics'), after: count.default(0) }),
  /** Answers, after `ms`, with the first tuples that the component emitted or executed meanwhile. */
  z.object({
    type: z.literal('tap'),
    component: name,
    side: z.enum(['in', 'out']),
    /** One of its fused steps, in place of the component itself; or `*` for itself and all of the user's steps. */
    step: z.string().optional(),
    /** Only tuples that meet them all count. */
    where: conditionsSchema.optional(),
    /** Keeps the tap on for a few seconds more, so that the next request with this id gets what came meanwhile. */
    id: name.optional(),
    limit: count.min(1).max(MAX_TAPPED_AT_ONCE),
    ms: count.max(MAX_TAP_MS),
  }),
  /** Answers with a WorkerLookup, as of that checkpoint or a later one. */
  z.object({
    type: z.literal('lookup'),
    component: name,
    keys: z.array(z.unknown()).max(8),
    /** Both as the topology's record has them. */
    generation: count,
    checkpoint: count,
  }),
]);
export type WatchRequest = z.infer<typeof watchRequestSchema>;
export type TapRequest = Extract<WatchRequest, { type: 'tap' }>;

export type LookupRequest = Extract<WatchRequest, { type: 'lookup' }>;

export interface KeyLookup {
  readonly taskIndex: number;
  readonly stores: readonly string[];
  readonly entries: readonly { readonly state: string; readonly key: StateKey; readonly value: unknown }[];
}

export interface WorkerLookup {
  /** How many of the component's tasks it could look in: none if the answer would be too large. */
  readonly tasks: number;
  /** The names of the component's stores. */
  readonly stores: readonly string[];
  readonly found: readonly KeyLookup[];
}

/** Of one task's own stores. The bytes take in its timers too. */
export interface StateReading {
  readonly keys: number;
  readonly memoryBytes: number;
  readonly diskBytes: number;
  /** Since it was last restored: how often a key was looked for, and how often that was not settled in memory. */
  readonly reads: number;
  readonly misses: number;
}

export const FAILURE_CAUSES = ['threw', 'timedOut', 'failed', 'rejected', 'lost'] as const;
export type Failures = Record<(typeof FAILURE_CAUSES)[number], number>;

export type OwnReading =
  | { readonly name: string; readonly kind: 'counter' | 'gauge'; readonly value: number }
  | { readonly name: string; readonly kind: 'histogram'; readonly values: Distribution };

/** For one timed bolt: the split of a spout task that is furthest behind. */
export interface SlowestSplit {
  readonly bolt: string;
  /** Empty if the spout names none. */
  readonly split: string;
  /** Its highest time, less the lag. Undefined before any. */
  readonly watermark?: number | undefined;
  /** How long that has stood still. */
  readonly stillMs: number;
  /**
   * - `reading`: its tuples are coming.
   * - `quiet`: it has emitted nothing for a while.
   * - `behind`: the same, but its spout says that its source has more, or does not answer.
   * - `unseen`: it emits, but no time comes of that: its tuples do not reach the bolt, or not as its own.
   * - `finite`: no lag is stated, so it is read to its end first.
   * - `unread`: it is a part of finite input that has not been begun.
   * - `following`: it is caught up and quiet, as are all of the task's splits.
   */
  readonly why: 'reading' | 'quiet' | 'behind' | 'unseen' | 'finite' | 'unread' | 'following';
}

/** A task's part in event time. */
export interface TimeReading {
  /** Tuples whose time was too far ahead to move anything. */
  readonly ahead: number;
  /** In a timed bolt: its late tuples, and the lag that would have covered them all. */
  readonly late?: number;
  readonly neededLagMs?: number;
  /** In a timed bolt: the spout or timed bolt that is furthest behind, and how long the watermark has stood. */
  readonly waitsFor?: string | undefined;
  readonly stillMs?: number;
  /** In a timed bolt: the time of its next timer or window, and how far its sources must be past that. */
  readonly nextTimer?: number | undefined;
  readonly lagMs?: number;
  /** In any bolt: how long the oldest watermark has waited for tuples that are queued, held or batched here. */
  readonly holdingMs?: number;
  /** In a spout. It has none once it has ended, or while it is idle. */
  readonly splits?: readonly SlowestSplit[];
  /** In a spout: whether it reads no more until slower sources have caught up. */
  readonly heldBack?: boolean;
}

/** One task's totals, since it first started in its worker's process. */
export interface TaskReading {
  readonly task: number;
  readonly component: string;
  readonly executed: number;
  readonly emitted: number;
  /** In a spout with fused steps: the values that it gave them. `emitted` counts what came out. */
  readonly read?: number | undefined;
  readonly replayed: number;
  readonly failures: Readonly<Failures>;
  /** These three add up to the task's age. */
  readonly busyMs: number;
  readonly blockedMs: number;
  readonly idleMs: number;
  /** The part of `busyMs` in which it had the event loop, and was not awaiting. */
  readonly runningMs: number;
  /** A bolt's calls of `execute`; a spout's tuple trees, from emit to done. */
  readonly latencyMs: Distribution;
  /** Tuples waiting for it. */
  readonly queued: number;
  /** Tuple trees that it has started, and that are not done. */
  readonly pending: number;
  /** Its component's cap, in tuples a second. */
  readonly rateLimit?: number | undefined;
  readonly lag?: number | undefined;
  /** In a spout, if it is known: the share of its input that it has read. */
  readonly progress?: number | undefined;
  readonly watermark?: number | undefined;
  readonly time?: TimeReading | undefined;
  readonly stateBytes?: number | undefined;
  readonly state?: StateReading | undefined;
  readonly own: readonly OwnReading[];
  /** The values that each fused step has given. */
  readonly steps?: readonly number[] | undefined;
}

export interface ProcessUsage {
  readonly rssBytes: number;
  /** Of all its threads. */
  readonly cpuMs: number;
  /** How long its main event loop has been at work, and waiting. */
  readonly activeMs: number;
  readonly idleMs: number;
  /** How long its main thread has been ready to run, with no core free. Only Linux tells. */
  readonly starvedMs?: number | undefined;
}

export interface WorkerReading {
  readonly usage?: ProcessUsage | undefined;
  /** In order of id. */
  readonly tasks: readonly TaskReading[];
  /** Whether there may be further tasks to ask for. */
  readonly more: boolean;
}

export interface TappedTuple {
  readonly at: number;
  readonly task: number;
  /** Where it was seen: in this component, and in a flow perhaps after one of its steps. */
  readonly component: string;
  readonly step?: string | undefined;
  /** The component that emitted it, and on which stream. */
  readonly from: string;
  readonly stream: string;
  /** One too large to show whole has the start of it, as text, in `preview`. */
  readonly tuple?: Record<string, unknown> | undefined;
  readonly preview?: string | undefined;
}
