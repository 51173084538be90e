import { z } from 'zod';
import { MAX_DURATION_MS } from '../api/limits.js';
import { name } from './schema.js';
import { graphSchema, storedBundleSchema } from './submission.js';

/** Chosen by the asker. A request repeated with the same id takes effect once. */
const id = z.string().min(1).max(64);
const drainLimitMs = z.number().min(0).max(MAX_DURATION_MS).optional();
const about = { id, name };

const submitSchema = z.object({
  type: z.literal('submit'),
  ...about,
  workers: z.number().default(1),
  args: z.record(z.string(), z.string()).default({}),
  folder: z.string().default('/'),
  graph: graphSchema,
  /** The bundle's bytes (in base64, in JSON); or, for a large one, where the asker has stored them. */
  bundle: z.union([
    z.custom<Uint8Array>((value) => value instanceof Uint8Array),
    z.base64(),
    storedBundleSchema,
  ]),
});
export type SubmitRequest = z.infer<typeof submitSchema>;

const rebalanceSchema = z.object({
  type: z.literal('rebalance'),
  ...about,
  workers: z.number().optional(),
  parallelism: z.record(z.string(), z.number()).optional(),
  drainLimitMs,
});
export type RebalanceRequest = z.infer<typeof rebalanceSchema>;

export const nimbusMessageSchema = z.discriminatedUnion('type', [
  submitSchema,
  rebalanceSchema,
  z.object({ type: z.literal('activate'), ...about }),
  z.object({ type: z.literal('deactivate'), ...about, drainLimitMs }),
  /** With `run`, a late repeat cannot kill a newer run of the same name. */
  z.object({ type: z.literal('kill'), ...about, run: name.optional(), drainLimitMs }),
  /** From a supervisor that has arrived or is leaving: look at the heartbeats now. */
  z.object({ type: z.literal('hosts-changed') }),
]);
export type NimbusMessage = z.infer<typeof nimbusMessageSchema>;
export type NimbusRequest = Extract<NimbusMessage, { id: string }>;

/** The result of any request: it has been recorded, and the topology's status shows when it holds. */
export interface Accepted {
  readonly name: string;
  readonly run: string;
}
