import { quote } from '../values/names.js';
import { stackOf } from '../platform/errors.js';
import { messageOf } from '../values/errors.js';
import type { PlacedPackage } from './format.js';
import { ASSETS_FOLDER, PACKAGES_FOLDER } from './layout.js';

const NOT_FOUND = /\bENOENT\b|Cannot find (?:module|package)/;
/** How packages word it when they have looked for themselves: "Missing a.wasm", "unable to determine". */
const SOUNDS_NOT_FOUND =
  /ENOENT|missing|not found|no such|(?:cannot|could not|unable to|failed to) (?:find|load|locate|resolve|determine|open|read)/i;

/** What to do about an error, if its cause is a file that the bundle in `folder` does not carry. */
export function remedyForMissingFile(
  error: Error,
  folder: string,
  packages: readonly PlacedPackage[],
): string | undefined {
  const [message, stack] = [messageOf(error), stackOf(error) ?? ''];
  // Node lists the importing files after the first line, or after "imported from".
  const [complaint] = message.split(/\n| imported from /);
  const path = NOT_FOUND.test(message) ? complaint!.split(`${folder}/`)[1]?.replace(/'.*$/, '') : undefined;
  if (path === undefined) {
    const thrower = /^\s+at (?!.*\bnode:).*$/m.exec(stack)?.[0] ?? '';
    const found = packages.find(({ modules }) => modules.some((module) => thrower.includes(`${module}:`)));
    return found && SOUNDS_NOT_FOUND.test(message)
      ? `if ${quote(found.via)} needs files that are not in the bundle, ${makeExternal(found)}`
      : undefined;
  }
  const [top, ...rest] = path.split('/');
  const found = top === PACKAGES_FOLDER ? packages[Number(rest[0])] : undefined;
  if (found) return `${quote(found.via)} needs files that are not in the bundle: ${makeExternal(found)}`;
  return top === ASSETS_FOLDER
    ? `${quote(rest.join('/'))} is not in the bundle: list it in the topology's "assets" option`
    : `a bundle carries only files inside the topology's folder: move the file there, and list it in the topology's "assets" option`;
}

function makeExternal({ via }: PlacedPackage): string {
  return `pass "--external ${via}", and install it on every host`;
}
