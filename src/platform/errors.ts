import { fileURLToPath } from 'node:url';
import { messageOf } from '../values/errors.js';
import { OWN_CODE } from './own-code.js';

type Remedies = (error: Error) => string | undefined;
const remedies: Remedies[] = [];

/** For errors that users' code throws at any time, and whose cause only the code's loader can know. */
export function addRemedies(remedyFor: Remedies): void {
  remedies.push(remedyFor);
}

/** The message of anything that was thrown, after what to do about it, if that is known. */
export function messageWithRemedy(error: unknown): string {
  const remedy = error instanceof Error && remedies.map((remedyFor) => remedyFor(error)).find(Boolean);
  return remedy ? `${remedy} (${messageOf(error)})` : messageOf(error);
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

export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? '');
}
