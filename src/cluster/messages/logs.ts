/** How workers' logs are read, from the supervisors on whose disks they lie. */

import { z } from 'zod';
import { count, name } from '../schema.js';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];
export const MAX_LOG_LINES = 100_000;

/** A place in a slot's log. `head` tells one file from the next by its first line, and is 0 for an empty one. */
const cursorSchema = z.object({ head: count, offset: count });
export type LogCursor = z.infer<typeof cursorSchema>;

export const logRequestSchema = z.discriminatedUnion('type', [
  /** Answers with a SlotExtent for each slot that the topology has had here. */
  z.object({ type: z.literal('slots'), topology: name, lines: count.max(MAX_LOG_LINES).optional() }),
  /** Answers with a LogChunk. */
  z.object({ type: z.literal('read'), topology: name, slot: count, from: cursorSchema }),
]);
export type LogRequest = z.infer<typeof logRequestSchema>;

export interface SlotExtent {
  readonly slot: number;
  /** Of the last `lines` lines; or else of the newer file. */
  readonly start: LogCursor;
  readonly end: LogCursor;
}

export interface LogChunk {
  /** Whole lines. */
  readonly text: string;
  readonly next: LogCursor;
  readonly more: boolean;
  /** Set when the place asked for has been rotated away, and this starts later. */
  readonly skipped: boolean;
  readonly modifiedAt: number;
}
