/** Of a long collection, only this many items are looked at. */
const SAMPLE = 6;
const MAX_DEPTH = 5;
const WORD = 8;
const OBJECT = 4 * WORD;

/** About how many bytes of memory a value takes. It is quick however large the value is. */
export function heapSize(value: unknown, depth = 0): number {
  if (typeof value === 'string') return 2 * WORD + value.length;
  if (typeof value === 'number') return (value | 0) === value ? 0 : 2 * WORD;
  if (typeof value !== 'object' || value === null) return 0;
  if (depth === MAX_DEPTH) return 4 * OBJECT;
  if (Array.isArray(value)) return OBJECT + 2 * WORD + sizeOfItems(value, depth + 1);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== null) return sizeOfInstance(value, depth);
  let size = OBJECT;
  let members = 0;
  for (const key in value) {
    // The later members of a dictionary are taken to be like the first.
    size +=
      ++members > 64 ? size / members : WORD + heapSize((value as Record<string, unknown>)[key], depth + 1);
  }
  return members > 64 ? size + members * 2 * OBJECT : size;
}

function sizeOfItems(items: readonly unknown[], depth: number): number {
  const step = Math.max(1, Math.floor(items.length / SAMPLE));
  let size = 0;
  for (let index = 0; index < items.length; index += step) size += WORD + heapSize(items[index], depth);
  return size && (size * items.length) / Math.ceil(items.length / step);
}

function sizeOfInstance(value: object, depth: number): number {
  if (ArrayBuffer.isView(value)) return 4 * OBJECT + value.byteLength;
  if (!(value instanceof Map || value instanceof Set)) return 3 * OBJECT;
  let [size, seen] = [0, 0];
  for (const item of value) {
    size += OBJECT + heapSize(item, depth + 1);
    if (++seen === SAMPLE) break;
  }
  return 6 * OBJECT + (seen && (size * value.size) / seen);
}
