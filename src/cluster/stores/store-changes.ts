/** What new code does to a stored store. Workers enforce it, and a dry run foretells it. */
import { isBookkeeping } from '../../api/operator-stores.js';
import type { StoredStore } from './manifest.js';

/** How some code opens a store. */
export interface OpenedStore {
  readonly version: number;
  readonly layout?: string | undefined;
  readonly migrates: boolean;
}

/** Why the code cannot go on from the store, if it cannot. `opened` is undefined if its `prepare` leaves that alone. */
export function objectionTo(stored: StoredStore, opened: OpenedStore | undefined): string | undefined {
  const { component, name, version, layout, lazy } = stored;
  const drop = (what: string): string => `or let go of it with --drop-state ${what}`;
  // An operator's stores make sense only together.
  const isOperators = layout !== undefined || name.startsWith('window-');
  const dropStore = drop(isOperators ? component : `${component}/${name}`);
  if (!opened) {
    if (lazy) return undefined;
    return `the new code of "${component}" does not open the state "${name}" in prepare, which would orphan its entries: open it, if only to move them elsewhere, ${dropStore}`;
  }
  if (opened.version === version) {
    if (layout === undefined || opened.layout === layout) return undefined;
    const migrate =
      opened.layout === undefined || isBookkeeping(name)
        ? ''
        : `give it version ${version + 1} and a migrate function, `;
    return `the state of "${component}" is that of ${layout}, and cannot become that of ${opened.layout ?? 'a bolt of its own'}: ${migrate}change it back, ${drop(component)}`;
  }
  const differs = `the state ${isOperators ? '' : `"${name}" `}of "${component}" is stored at version ${version}, and the code has version ${opened.version}`;
  if (opened.version < version)
    return `${differs}: give it version ${version}, or version ${version + 1} and a migrate function that converts back, ${dropStore}`;
  return opened.migrates ? undefined : `${differs}: give it a migrate function, ${dropStore}`;
}
