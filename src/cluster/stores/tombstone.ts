import { z } from 'zod';
import { count, format, name } from '../schema.js';
import { receiptSchema } from './receipts.js';
import type { TopologyRecord } from './topology-record.js';

/**
 * Takes the place of a killed topology's record for some minutes, and hands its receipts on to the next run.
 * As it has the same key, neither a stale read nor a late write can bring the topology back.
 */
export const tombstoneSchema = z.object({
  format,
  name,
  erased: z.literal(true),
  epoch: count,
  receipts: z.array(receiptSchema),
  /** Set if the run was stopped with tuples under way, so that `kill` can say so. */
  unfinished: z.boolean().optional(),
});
export type Tombstone = z.infer<typeof tombstoneSchema>;

/** What is stored under a topology's name. */
export type Stored = TopologyRecord | Tombstone;
