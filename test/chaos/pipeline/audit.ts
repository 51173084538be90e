import { KEYS } from '../ledger-format.js';

export interface Row {
  n: number;
  /** How many numbers with its key there had been, itself included. */
  count: number;
}

/** What is wrong with one sink's rows, which should be those of the numbers below `total`. */
export function flawsIn(rows: readonly Row[], total: number) {
  const seen = new Set<number>();
  const numbers = rows.map(({ n }) => n);
  const repeated = numbers.filter((n) => seen.has(n) || !seen.add(n));
  return {
    missing: Array.from({ length: total }, (_, n) => n).filter((n) => !seen.has(n)),
    repeated,
    miscounted: rows.filter(({ n, count }) => count !== Math.floor(n / KEYS) + 1).map(({ n }) => n),
  };
}
