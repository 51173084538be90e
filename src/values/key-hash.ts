/**
 * The hash behind `byFields` and `partialKey`. It decides which task owns a key, so it must give the same
 * result in every process and every release: never change it.
 */

const FNV_OFFSET = 0x811c9dc5 | 0;
const FNV_PRIME = 0x01000193;

/** Hashes the key fields, at `indexes`, of the tuple whose values start at `offset`. Never negative. */
export function hashKey(values: readonly unknown[], offset: number, indexes: readonly number[]): number {
  let hash = FNV_OFFSET;
  for (let i = 0; i < indexes.length; i++) hash = mixValue(hash, values[offset + indexes[i]!]);
  return avalanche(hash) >>> 2;
}

/** A second, independent hash of the same key. */
export function rehash(hash: number): number {
  return avalanche(hash + FNV_PRIME) >>> 2;
}

function avalanche(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

function mix(hash: number, word: number): number {
  return Math.imul(hash ^ word, FNV_PRIME);
}

function mixText(hash: number, text: string): number {
  for (let i = 0; i < text.length; i++) hash = mix(hash, text.charCodeAt(i));
  return mix(hash, text.length);
}

function mixValue(hash: number, value: unknown): number {
  if (typeof value === 'string') return mixText(hash, value);
  if (typeof value === 'number' && (value | 0) === value) return mix(avalanche(hash ^ value), 0);
  if (typeof value !== 'object' || value === null) return mixText(hash, String(value));
  if (value instanceof Date) return mixValue(hash, value.getTime());
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    for (const item of value as Iterable<unknown>) hash = mixValue(hash, item);
    return hash;
  }
  // A sum, so that the order in which members were added does not matter.
  let sum = 0;
  for (const member of value instanceof Map || value instanceof Set ? value : Object.entries(value)) {
    sum = (sum + avalanche(mixValue(FNV_OFFSET, member))) | 0;
  }
  return mix(hash, sum);
}
