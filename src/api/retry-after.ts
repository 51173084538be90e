import { parseDurationOrZero, type Duration } from '../values/duration.js';
import { messageOf } from '../values/errors.js';

/**
 * An error by which a hook asks to wait, as after an HTTP 429. Its task makes no call for that long, and then
 * this one again. It does not count towards `retry.attempts`.
 */
export function retryAfter(wait: Duration, cause?: unknown): Error {
  const ms = parseDurationOrZero(wait, 'the wait of retryAfter');
  const message = `asked to wait ${ms} ms${cause === undefined ? '' : `: ${messageOf(cause)}`}`;
  const error = Object.assign(new Error(message, { cause }), { natstormWaitMs: ms });
  Error.captureStackTrace(error, retryAfter);
  return error;
}

export function waitAskedBy(error: unknown): number | undefined {
  return (error as { natstormWaitMs?: number } | null | undefined)?.natstormWaitMs;
}
