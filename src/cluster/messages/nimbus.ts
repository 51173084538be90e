import { z } from 'zod';
import { MAX_DURATION_MS } from '../../values/limits.js';
import { LOG_LEVELS } from './logs.js';
import { name } from '../schema.js';
import { stampSchema } from '../stores/checkpoint-record.js';
import { droppedStateSchema } from '../stores/manifest.js';
import { releaseSchema } from '../stores/releases.js';
import { graphSchema, storedBundleSchema } from '../stores/submission.js';
import { storedPositionSchema } from '../stores/topology-record.js';

/** Chosen by the asker. A request repeated with the same id takes effect once. */
const id = z.string().min(1).max(64);
const drainLimitMs = z.number().min(0).max(MAX_DURATION_MS).optional();
const about = { id, name };

const code = {
  args: z.record(z.string(), z.string()).default({}),
  folder: z.string().default('/'),
  graph: graphSchema,
  /** Spouts that are to forget their positions, at an update or a resume. */
  rewind: z.array(name).min(1).optional(),
  /** State that the new code starts without. */
  dropState: z.array(droppedStateSchema).min(1).optional(),
  /** The bundle's bytes (in base64, in JSON); or, for a large one, where the asker has stored them. */
  bundle: z.union([
    z.custom<Uint8Array>((value) => value instanceof Uint8Array),
    z.base64(),
    storedBundleSchema,
  ]),
  dryRun: z.boolean().optional(),
};

/** A savepoint, which the asker has stored as a checkpoint of the new `run`. `graph` is the one that made it. */
const startingPointSchema = z.object({
  run: name,
  stamp: stampSchema.readonly(),
  at: z.number(),
  graph: graphSchema,
  positions: z.array(storedPositionSchema),
});
export type StartingPoint = z.infer<typeof startingPointSchema>;

const submitSchema = z.object({
  type: z.literal('submit'),
  ...about,
  ...code,
  workers: z.number().default(1),
  /** Whether `workers` also replaces the number that an updated or resumed topology has. */
  resize: z.boolean().optional(),
  /** Create, update or resume it, whichever is needed. */
  update: z.boolean().optional(),
  /** What to do with a checkpoint that is kept under the name. */
  start: z.enum(['resume', 'fresh']).optional(),
  from: startingPointSchema.optional(),
  /** Set by a replica. */
  release: releaseSchema.optional(),
  drainLimitMs,
});
export type SubmitRequest = z.infer<typeof submitSchema>;

const updateSchema = z.object({ type: z.literal('update'), ...about, ...code, drainLimitMs });
export type UpdateRequest = z.infer<typeof updateSchema>;
export type CodeRequest = SubmitRequest | UpdateRequest;

const boundsSchema = z.object({ min: z.number(), max: z.number(), downAfterMs: z.number().optional() });
export type Bounds = z.infer<typeof boundsSchema>;

const rebalanceSchema = z.object({
  type: z.literal('rebalance'),
  ...about,
  workers: z.number().optional(),
  parallelism: z.record(z.string(), z.number()).optional(),
  autoscale: z.union([boundsSchema, z.literal('off')]).optional(),
  drainLimitMs,
});
export type RebalanceRequest = z.infer<typeof rebalanceSchema>;

export const nimbusMessageSchema = z.discriminatedUnion('type', [
  submitSchema,
  updateSchema,
  rebalanceSchema,
  z.object({ type: z.literal('activate'), ...about }),
  z.object({ type: z.literal('deactivate'), ...about, drainLimitMs }),
  z.object({ type: z.literal('log-level'), ...about, level: z.enum(LOG_LEVELS) }),
  /** With `run`, a late repeat cannot kill a newer run of the same name. */
  z.object({
    type: z.literal('kill'),
    ...about,
    run: name.optional(),
    purge: z.boolean().optional(),
    drainLimitMs,
  }),
  /** From a supervisor that has arrived or is leaving: look at the heartbeats now. */
  z.object({ type: z.literal('hosts-changed') }),
]);
export type NimbusMessage = z.infer<typeof nimbusMessageSchema>;
export type NimbusRequest = Extract<NimbusMessage, { id: string }>;

export type Action = 'create' | 'update' | 'resume' | 'none';

/** The result of any request: it has been recorded, and the topology's status shows when it holds. */
export interface Accepted {
  readonly name: string;
  readonly run: string;
  /** What a submit or an update does. */
  readonly action?: Action;
}

/** The result of a dry run. */
export interface Forecast {
  readonly name: string;
  readonly action: Action;
}
