import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';

const OWN_CODE = fileURLToPath(new URL('..', import.meta.url));

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  // A failed connect to a name with several addresses has only its parts' messages.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  if (error instanceof Error) return String(error.message || error.name);
  return typeof error === 'string' ? error : inspect(error, { breakLength: Infinity });
}

export function stackOf(error: unknown): string | undefined {
  return error instanceof Error && typeof error.stack === 'string' ? error.stack : undefined;
}

/** The innermost `file:line` of a stack that is the user's: not Node's, a dependency's or natstorm's. */
export function userLocation(stack: string | undefined): string | undefined {
  for (const [, place, line] of stack?.matchAll(/^\s+at (?:async )?(?:.*? \()?(.+):(\d+):\d+\)?$/gm) ?? []) {
    const file = place!.startsWith('file://') ? fileURLToPath(place!) : place!;
    if (!/^node:|^eval at|\bnode_modules\b/.test(file) && !file.startsWith(OWN_CODE))
      return `${file}:${line}`;
  }
  return undefined;
}
