import { inspect } from 'node:util';
import { z } from 'zod';
import { messageWithRemedy, stackOf, userLocation } from '../platform/errors.js';
import { count, format } from './schema.js';

const MAX_MESSAGE_LENGTH = 1000;
const MAX_STACK_LENGTH = 3000;
const MAX_ERRORS_KEPT = 30;

export const errorReportSchema = z.object({
  message: z.string(),
  /** The user's `file:line`. */
  location: z.string().optional(),
  stack: z.string().optional(),
  component: z.string().optional(),
  task: count.optional(),
  /** The hook that threw. */
  hook: z.string().optional(),
  /** The tuple it threw on, shortened for display. */
  tuple: z.string().optional(),
  /** `supervisor:slot`. */
  worker: z.string().optional(),
  /** Set if it is a warning, as from `report`: the task went on. */
  reported: z.boolean().optional(),
  /** Set when the worker's process died of it. */
  crashed: z.boolean().optional(),
});
export type ErrorReport = z.infer<typeof errorReportSchema>;

const loggedErrorSchema = errorReportSchema.extend({ at: z.number(), count });
export type LoggedError = z.infer<typeof loggedErrorSchema>;

/** A run's latest distinct errors, oldest first. */
export const errorLogSchema = z.object({ format, errors: z.array(loggedErrorSchema) });

export function reportOf(error: unknown, context: Partial<ErrorReport> = {}): ErrorReport {
  const stack = stackOf(error);
  return {
    message: messageWithRemedy(error).slice(0, MAX_MESSAGE_LENGTH),
    location: userLocation(stack),
    stack: stack?.slice(0, MAX_STACK_LENGTH),
    ...context,
  };
}

/** For a report's `tuple`. */
export function describeTuple(tuple: unknown): string {
  return inspect(tuple, { breakLength: Infinity, maxStringLength: 200 }).slice(0, 500);
}

/** Adds an error to a bounded list. A repeat replaces its twin, and adds to its count. */
export function withError(errors: readonly LoggedError[], added: LoggedError): LoggedError[] {
  const twin = errors.find(
    ({ message, component, hook }) =>
      message === added.message && component === added.component && hook === added.hook,
  );
  const others = errors.filter((error) => error !== twin);
  return [...others, { ...added, count: added.count + (twin?.count ?? 0) }].slice(-MAX_ERRORS_KEPT);
}
