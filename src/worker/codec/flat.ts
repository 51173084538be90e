/**
 * How a field that holds an object or an array travels. Flattening it is the snapshot, and unflattening it is the
 * reader's copy. In between it is a short list, which costs the codec and the collector far less than a tree does.
 *
 * `codes` has a character for each value in the tree, parents first. `shapes` has the objects' key lists, a line of JSON
 * each, `text` the short strings end to end, and `rest` every other value.
 */
export type Flat = readonly [shapes: string, codes: string, text: string, ...rest: unknown[]];

export const REST_START = 3;
/** `text` starts with this. Without its native part the codec drops a leading U+FEFF, which would shift every string. */
export const TEXT_LEAD = ' ';

/** A lower code is the length of the next string in `text`. */
export const FROM_REST = 96;
/** Its length is next in `rest`. */
export const ARRAY = 97;
/** Plus the index of the object's shape. */
export const OBJECT = 98;
/** So that codes are ASCII. */
export const MAX_SHAPES = 128 - OBJECT;

/** Among a frame's values, no other is an array. */
export function isFlat(value: unknown): value is Flat {
  return Array.isArray(value);
}
