import { inspect } from 'node:util';

/** A mistake in a topology's definition. Its message is complete: it needs no stack. */
export class TopologyError extends Error {
  override readonly name = 'TopologyError';
}

/** An error that no retry can mend. Thrown from any hook, it fails the topology. */
export function fatal(message: string, options?: ErrorOptions): Error {
  const error = Object.assign(new Error(message, options), { natstormFatal: true });
  Error.captureStackTrace(error, fatal);
  return error;
}

// A mark, not a class: a bundle from 0.1.0 carries its own copy of the SDK.
export function isFatal(error: unknown): boolean {
  return typeof error === 'object' && error !== null && 'natstormFatal' in error;
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  // A failed connect to a name with several addresses has only its parts' messages.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  if (error instanceof Error) return String(error.message || error.name);
  return typeof error === 'string' ? error : inspect(error, { breakLength: Infinity });
}
