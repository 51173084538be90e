import { fileURLToPath } from 'node:url';
import { OWN_CODE } from './own-code.js';

export { messageOf } from '../api/errors.js';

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
