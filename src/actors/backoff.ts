/** The wait after the nth failure in a row, from 1: it doubles from `firstMs` up to `longestMs`. */
export function backoff(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(longestMs, firstMs * 2 ** (failures - 1));
}
