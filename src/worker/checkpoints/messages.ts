import { z } from 'zod';
import type { Address } from '../../actors/address.js';
import type { Addresses } from '../../cluster/addresses.js';
import { chainSchema, sumUnwritten, unwrittenSchema } from '../../cluster/checkpoint-record.js';
import { count, parser } from '../../cluster/schema.js';
import { storedPositionSchema } from '../../cluster/topology-record.js';

/** Where the checkpoints stand. Like an Order, it replaces all before it. */
const barrierOrderSchema = z.object({
  generation: count,
  /** The checkpoint to take. There is never more than one ahead of `committed`. */
  begun: count,
  committed: count,
  /** The last checkpoint whose output every sink has written. */
  written: count,
  /** As of `committed`. */
  watermarks: z.array(z.object({ component: z.string(), watermark: z.number().optional() })),
  /** The marks of the setbacks that `committed` has not got past. */
  ahead: z.array(z.string()),
});
export type BarrierOrder = z.infer<typeof barrierOrderSchema>;

/** Rises with each BarrierOrder of a generation. */
export function newsIn({ begun, committed, written }: BarrierOrder): number {
  return begun + committed + written;
}

/** What some tasks have stored for one checkpoint, and what they saw on the way to it. */
export const savedSchema = z.object({
  checkpoint: count,
  /** Only those that have changed. */
  chains: z.array(chainSchema),
  bytes: count,
  unwritten: z.array(unwrittenSchema),
  positions: z.array(storedPositionSchema),
  sightings: z.array(
    z.object({
      component: z.string(),
      origin: z.string(),
      highest: z.number(),
      lowest: z.number().optional(),
    }),
  ),
  reaches: z.array(z.object({ component: z.string(), ms: z.number(), backdates: z.boolean() })),
  idle: z.array(z.string()),
  emitted: z.array(z.string()),
  /** The marks of the setbacks that are now behind them. */
  overcome: z.array(z.string()),
});
export type Saved = z.infer<typeof savedSchema>;

export function mergeSaved(checkpoint: number, parts: readonly Partial<Saved>[]): Saved {
  return {
    checkpoint,
    chains: parts.flatMap(({ chains = [] }) => chains),
    bytes: parts.reduce((sum, { bytes = 0 }) => sum + bytes, 0),
    unwritten: sumUnwritten(parts.flatMap(({ unwritten = [] }) => unwritten)),
    positions: parts.flatMap(({ positions = [] }) => positions),
    sightings: parts.flatMap(({ sightings = [] }) => sightings),
    reaches: parts.flatMap(({ reaches = [] }) => reaches),
    idle: parts.flatMap(({ idle = [] }) => idle),
    emitted: parts.flatMap(({ emitted = [] }) => emitted),
    overcome: parts.flatMap(({ overcome = [] }) => overcome),
  };
}

const parse = parser(barrierOrderSchema);

export function barriersAddress(addresses: Addresses, run: string, token: string): Address<BarrierOrder> {
  return { subject: `${addresses.run(run)}.barriers.${token}`, parse };
}
