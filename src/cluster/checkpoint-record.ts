import { z } from 'zod';
import { errorReportSchema } from './error-report.js';
import { count, name } from './schema.js';

/** Which attempt at which checkpoint wrote something. A checkpoint that was never committed is tried again. */
export const stampSchema = z.tuple([count, count]);
export type Stamp = readonly [checkpoint: number, generation: number];

/** A task's state is its segments, applied oldest first. */
export const chainSchema = z.object({
  component: name,
  index: count,
  segments: z.array(stampSchema.readonly()),
});
export type Chain = z.infer<typeof chainSchema>;

const originSchema = z.object({
  /** `component/index` of a spout task, or the name of a bolt with `time`. */
  origin: z.string(),
  highest: z.number(),
  /** For a bolt: its own watermark when `highest` last rose. */
  watermark: z.number().optional(),
});
export type OriginTime = z.infer<typeof originSchema>;

/** How far event time has come for one bolt. */
const eventClockSchema = z.object({
  component: name,
  watermark: z.number().optional(),
  origins: z.array(originSchema),
  /** How far behind the watermark its windows and timers have reached, if at all. */
  reachMs: z.number().optional(),
  /** Set once its timers have emitted times of uneven age, so that any within its reach may follow. */
  backdates: z.boolean().optional(),
});
export type EventClock = z.infer<typeof eventClockSchema>;

export const manifestSchema = z.object({ chains: z.array(chainSchema), clocks: z.array(eventClockSchema) });
/** All of a checkpoint but the spouts' positions, which are in the topology's record. */
export type Manifest = z.infer<typeof manifestSchema>;

/** How many tuples a sink had yet to write, and dead letters a bolt had yet to store, at a checkpoint. */
export const unwrittenSchema = z.object({ component: name, tuples: count });
export type Unwritten = z.infer<typeof unwrittenSchema>;

/** One entry for each component that has any. */
export function sumUnwritten(parts: readonly Unwritten[]): Unwritten[] {
  const sums = new Map<string, number>();
  for (const { component, tuples } of parts)
    if (tuples > 0) sums.set(component, (sums.get(component) ?? 0) + tuples);
  return Array.from(sums, ([component, tuples]) => ({ component, tuples }));
}

export const checkpointPointerSchema = z.object({
  stamp: stampSchema.readonly(),
  at: z.number(),
  /** From its barrier until all of it was stored. */
  tookMs: z.number().optional(),
  /** Of the state that it wrote, which is what had changed. */
  bytes: count.optional(),
  unwritten: z.array(unwrittenSchema).optional(),
});
export type CheckpointPointer = z.infer<typeof checkpointPointerSchema>;

/** A call that made a checkpointed topology roll back. It is remembered until a checkpoint has got past it. */
export const setbackSchema = errorReportSchema.omit({ stack: true }).extend({
  component: name,
  /** Recognises the tuple when it is replayed. Absent when there was no tuple. */
  fingerprint: z.string().optional(),
  attempts: count,
  since: z.number(),
  /** The checkpoint that it last rolled back to. */
  checkpoint: count,
  /** The tuple is to become a dead letter, and not be executed again. */
  givenUp: z.boolean(),
});
export type Setback = z.infer<typeof setbackSchema>;

/** The changes to one of a task's stores. */
export interface StoreChanges {
  readonly store: string;
  readonly keys: unknown[];
  readonly values: unknown[];
  /** For each key, about how many bytes it takes with its value. */
  readonly weights: number[];
  /** For each key, when it expires. Empty if none does. */
  readonly expiries: number[];
  readonly deleted: unknown[];
}

export type Segment = readonly StoreChanges[];
