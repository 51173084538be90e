import { z } from 'zod';
import type { Address } from '../../actors/address.js';
import type { Addresses } from '../../cluster/addresses.js';
import { errorReportSchema } from '../../cluster/error-report.js';
import { count, name, parser } from '../../cluster/schema.js';
import { storedPositionSchema } from '../../cluster/topology-record.js';
import { savedSchema } from '../checkpoints/messages.js';

/** What every worker should be doing now. It replaces all orders before it, so any can be lost or repeated. */
const orderSchema = z.object({
  generation: count,
  /** Rises with each order. In `drain` and `end`, it is also the number of a wave of marks. */
  step: count,
  /**
   * - `wait`: nothing flows yet.
   * - `run`: spouts are active.
   * - `drain`: spouts are deactivated, and what they emitted is seen through.
   * - `end`: as `drain`, but the spouts have run out of input, and stay active.
   * - `pause`: spouts are deactivated, and nothing flows.
   * - `release`: as `pause`, and the tasks that the planned move takes elsewhere are closed: for an update, all.
   */
  mode: z.enum(['wait', 'run', 'drain', 'end', 'pause', 'release']),
  /** In `end`, the bolts up to this rank run `finish` before they pass the wave. */
  finishThrough: count.optional(),
  /** In `release`, the planned move's id. */
  move: name.optional(),
});
export type Order = z.infer<typeof orderSchema>;
export type Mode = Order['mode'];

const progressSchema = z.object({
  /** Its tasks are open, and its executors can be reached. */
  ready: z.boolean(),
  /** The last step it has carried out. */
  done: count,
  /** Whether, as that step's wave passed, none of its executors had a tree pending. */
  clean: z.boolean(),
  /** All its spout tasks have called `end`. */
  ended: z.boolean(),
  /** Empty in a checkpointed topology, which has the next three instead. */
  positions: z.array(storedPositionSchema),
  /** How much news was in the last BarrierOrder it heard. */
  barriers: count.optional(),
  saved: savedSchema.optional(),
  /** The last committed checkpoint, once its sinks have written all that waited for it. */
  written: count.optional(),
});
export type Progress = z.infer<typeof progressSchema>;

/** A worker's whole state, sent when it changes and on a timer. */
const reportSchema = progressSchema.extend({
  generation: count,
  token: name,
  /** Rises with each report. */
  sequence: count,
  /** The step of the order it follows. */
  heard: count,
  /** During an update's drain: a call keeps failing here. */
  stuck: z.boolean(),
  /** Set once it has closed all its tasks and resources for good. */
  closed: z.object({ error: errorReportSchema.optional() }).optional(),
});
export type Report = z.infer<typeof reportSchema>;

const parseOrder = parser(orderSchema);
const parseReport = parser(reportSchema);

export function ordersAddress(addresses: Addresses, run: string, token: string): Address<Order> {
  return { subject: `${addresses.run(run)}.orders.${token}`, parse: parseOrder };
}

export function coordinatorAddress(addresses: Addresses, run: string): Address<Report> {
  return { subject: `${addresses.run(run)}.coordinator`, parse: parseReport };
}

/** Whether tuples move in this mode. */
export function flows(mode: Mode): boolean {
  return mode === 'run' || mode === 'drain' || mode === 'end';
}
