/** Shows a task's state by its user's keys. It needs none of the user's code, so that a client can do it too. */
import type { StateKey } from '../api/index.js';
import { isBookkeeping, OPERATOR_STORES, toJson } from '../toolkit.js';
import { resultsOf } from './flows/aggregation.js';
import { decodeKey, encodeKey, partOf, wholeOf } from './flows/keys.js';
import { SPANS_STORE } from './flows/running.js';
import { FLOW_STORE } from './flows/stored-settings.js';
import { StoredWindows, type StoreReader } from './windows/stored-windows.js';

export { FLOW_STORE };

export type StateReader = StoreReader & { readonly stores: readonly string[] };

export interface ShownEntry {
  readonly state: string;
  /** One that state could not take as it is, such as a list, is shown as JSON. */
  readonly key: StateKey;
  readonly value: unknown;
}

/** What stands for all the stores of windows. */
export const WINDOWS = 'windows';
/** Of a flow's stores, those that have an entry for each key. */
const KEYED_IN_FLOWS = ['totals', 'states', 'kept', 'table', 'versions'];

/** The names of the stores that a user would know of. */
export function shownStores(stores: readonly string[]): string[] {
  if (stores.includes(OPERATOR_STORES.windows)) return [...stores.filter(isUsersOwn), WINDOWS];
  const keyed = stores.includes(FLOW_STORE) ? stores.filter((name) => KEYED_IN_FLOWS.includes(name)) : [];
  return keyed.length > 0 ? keyed : stores.filter((name) => !name.startsWith('__') && name !== FLOW_STORE);
}

/** The same for one task, less those that an update has dropped. */
export function storesOf(reader: StateReader): string[] {
  return shownStores(reader.stores.filter((name) => !schemaOf(reader, name)?.dropped));
}

/** All entries, or those of these keys. The value of a key that has windows is a list of the open ones. */
export function entriesOf(reader: StateReader, keys?: readonly unknown[]): ShownEntry[] {
  const isFlow = reader.stores.includes(FLOW_STORE) && reader.find(FLOW_STORE, 'operator') !== undefined;
  if (isFlow && reader.stores.includes(SPANS_STORE)) reader = byWholeKey(reader, 'kept', keys);
  const resultsIn = (store: string): ((value: unknown) => unknown) => {
    const schema = isFlow ? schemaOf(reader, store) : undefined;
    return (value) => (schema?.layout ? resultsOf(schema.layout, value) : value);
  };
  const flowKeys = isFlow ? { encode: encodeKey, decode: decodeKey } : undefined;
  return storesOf(reader).flatMap((state) => {
    const windows = state === WINDOWS && StoredWindows.of(reader, flowKeys, resultsIn('window-parts'));
    const codec = windows ? windows.keys : flowKeys;
    const wanted = keys?.flatMap((key) => (codec ? (codec.encode(key) ?? []) : isStateKey(key) ? key : []));
    return [...new Set(wanted ?? (windows ? windows.allKeys() : reader.keys(state)))].flatMap((stored) => {
      const found = windows ? windows.of(stored) : reader.find(state, stored);
      if (!found) return [];
      const key = codec ? codec.decode(stored) : stored;
      const value = windows ? found.value : resultsIn(state)(found.value);
      return { state, key: isStateKey(key) ? key : key === undefined ? '' : toJson(key), value };
    });
  });
}

/** Tells which records `entriesOf` may read for these keys. */
export function recordTest(keys: readonly unknown[]): (store: string, key: StateKey) => boolean {
  const wanted = new Set([...keys, ...keys.map(encodeKey)]);
  return (store, key) =>
    !isUsersOwn(store) || wanted.has(key) || (store === 'kept' && wanted.has(wholeOf(key)));
}

function schemaOf(reader: StateReader, store: string): { layout?: string; dropped?: boolean } | undefined {
  return reader.find('__stores', store)?.value as ReturnType<typeof schemaOf>;
}

/** For a store that has an entry for each key and span of time: gives each key the list of those, in order. */
function byWholeKey(reader: StateReader, store: string, keys: readonly unknown[] | undefined): StateReader {
  const lists = new Map<StateKey, number[]>();
  for (const part of keys ? partsOf(reader, keys) : reader.keys(store)) {
    const [key, found] = [wholeOf(part)!, reader.find(store, part)];
    if (found) (lists.get(key) ?? lists.set(key, []).get(key)!).push(found.value as number);
  }
  return {
    stores: reader.stores,
    keys: (name) => (name === store ? lists.keys() : reader.keys(name)),
    find: (name, key) =>
      name === store
        ? lists.get(key) && { value: lists.get(key)!.toSorted((a, b) => a - b) }
        : reader.find(name, key),
  };
}

/** The entries that these keys may have. */
function partsOf(reader: StateReader, keys: readonly unknown[]): Set<StateKey> {
  const encoded = keys.flatMap((key) => encodeKey(key) ?? []);
  const spans = [...reader.keys(SPANS_STORE)] as number[];
  return new Set(spans.flatMap((span) => encoded.map((key) => partOf(key, span))));
}

function isUsersOwn(store: string): boolean {
  return !/^(__|window-)/.test(store) && !isBookkeeping(store);
}

function isStateKey(key: unknown): key is StateKey {
  return ['string', 'number', 'bigint', 'boolean'].includes(typeof key);
}
