/** A flow's key, as a key of state: equal just when the keys are, and for the usual ones still readable. */
import type { StateKey } from '../../api/index.js';
import { parseSpelled, spellAll } from '../windows/window-key.js';
import { Unfit } from './errors.js';

type KeyPart = string | number | bigint | boolean | Date | null | undefined;
export type Key = KeyPart | readonly KeyPart[];

/** Starts a list as JSON. */
const LIST = '['.charCodeAt(0);
/** Starts a spelled value, or with `[` after it a spelled list. */
const ESCAPE = 0;

export function encodeKey(key: unknown): StateKey {
  if (typeof key === 'number' || typeof key === 'boolean' || typeof key === 'bigint') return key;
  if (typeof key === 'string' && !isEncoded(key)) return key;
  const isList = Array.isArray(key);
  if (isList && key.length === 2 && Number.isFinite(key[0]) && Number.isFinite(key[1]))
    return `[${key[0]},${key[1]}]`;
  if (isList && key.every(fitsJson)) return JSON.stringify(key);
  const spelled = spellAll(isList ? key : [key]);
  if (spelled !== undefined) return `\0${isList ? '[' : ''}${spelled}`;
  throw new Unfit('the key is an object: use a string, number, bigint, boolean or Date, or a list of those');
}

export function decodeKey(key: StateKey): Key {
  if (typeof key !== 'string' || !isEncoded(key)) return key;
  if (key.charCodeAt(0) === LIST) return JSON.parse(key) as Key;
  return (key.charCodeAt(1) === LIST ? parseSpelled(key.slice(2)) : parseSpelled(key.slice(1))[0]) as Key;
}

/** As in SQL, such a key matches nothing in a join. */
export function hasNull(key: Key): boolean {
  return Array.isArray(key) ? key.some(hasNull) : key === null || key === undefined;
}

/** Negative if `a` is the lower. Lists compare part by part, and keys of unlike types by the types' names. */
export function compareKeys(a: Key, b: Key): number {
  const [typeA, typeB] = [typeOf(a), typeOf(b)];
  if (typeA !== typeB) return typeA < typeB ? -1 : 1;
  if (typeA !== 'list') return a! < b! ? -1 : a! > b! ? 1 : 0;
  const [x, y] = [a as KeyPart[], b as KeyPart[]];
  for (let at = 0; at < x.length && at < y.length; at++) {
    const order = compareKeys(x[at], y[at]);
    if (order !== 0) return order;
  }
  return x.length - y.length;
}

/** The key of state for one numbered part, such as a span of time, of what is kept for a key. */
export function partOf(key: StateKey, part: number): string {
  return `${part} ${typeof key} ${key}`;
}

/** The key that `partOf` was given. Undefined for any other key of state. */
export function wholeOf(part: StateKey): StateKey | undefined {
  const [, type, text = ''] = /^-?\d+ (\w+) (.*)$/s.exec(String(part)) ?? [];
  if (type === 'bigint') return /^-?\d+$/.test(text) ? BigInt(text) : undefined;
  if (type === 'boolean') return text === 'true';
  return type === 'number' ? Number(text) : type && text;
}

function typeOf(key: Key): string {
  if (typeof key !== 'object') return Number.isNaN(key) ? 'NaN' : typeof key;
  return key === null ? 'null' : key instanceof Date ? 'Date' : 'list';
}

function isEncoded(text: string): boolean {
  const first = text.charCodeAt(0);
  return first === LIST || first === ESCAPE;
}

function fitsJson(part: unknown): boolean {
  return typeof part === 'number'
    ? Number.isFinite(part)
    : typeof part === 'string' || typeof part === 'boolean' || part === null;
}
