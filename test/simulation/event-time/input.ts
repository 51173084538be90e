import type { Dice } from '../dice.js';

export const KEYS = 3;
/** All tuples but the tails have times below this. */
export const SPAN_MS = 2000;

/** What every component of a timed topology emits. */
export interface Reading {
  readonly key: number;
  readonly at: number;
  readonly value: number;
}

export interface SplitPlan {
  /** Undefined if the task does not name its only split. */
  readonly name: string | undefined;
  /** How it lets time go on past its other tuples: with a tail, which is one more with a later time, or by saying so. */
  readonly last: 'tail' | 'endSplit' | 'caughtUp';
}

/** What one spout task reads. */
export interface TaskInput {
  readonly splits: readonly SplitPlan[];
  /** In the order of emitting, the tails last. */
  readonly entries: readonly {
    readonly split: SplitPlan;
    readonly tuple: Reading;
    readonly isTail: boolean;
  }[];
}

export function passesFilter({ value }: Reading): boolean {
  return value % 3 !== 0;
}

/** `disorderMs` is how far out of order a split may be. `timed` says that the spout has `time`. */
export function planInput(dice: Dice, tasks: number, numbers: number, { disorderMs, timed }): TaskInput[] {
  const tupleAt = (at: number) => ({ key: dice.int(0, KEYS - 1), at, value: dice.int(0, 2 ** 30) });
  // On a coarse grid, tuples meet each other and the edges of windows.
  const gridMs = dice.pick([1, 10, 50]);
  const onGrid = (mostMs: number) => gridMs * dice.int(0, Math.floor(Math.min(SPAN_MS - 1, mostMs) / gridMs));

  return Array.from({ length: tasks }, (_, task) => {
    const names = dice.pick([[undefined], ['a'], ['a', 'b'], ['a', 'b', 'c']]);
    const splits = names.map((name, index): SplitPlan => {
      const last =
        task + index === 0 ? 'tail' : dice.pick(['tail', 'tail', 'caughtUp', name ? 'endSplit' : 'tail']);
      return { name, last };
    });
    const tails = splits
      .filter(({ last }) => last === 'tail')
      .map((split) => {
        const tuple = tupleAt(SPAN_MS + onGrid(500));
        // Only a spout with `time` moves it with tuples that are filtered out.
        return { split, tuple: timed || passesFilter(tuple) ? tuple : { ...tuple, value: 1 }, isTail: true };
      });

    const turns = Array.from({ length: numbers - tails.length }, () => dice.pick(splits));
    // Files are read one after the other, and partitions side by side.
    if (dice.chance(0.3)) turns.sort((a, b) => splits.indexOf(a) - splits.indexOf(b));
    const sorted = new Map(
      splits.map((split) => {
        const times = turns.filter((turn) => turn === split).map(() => onGrid(SPAN_MS));
        return [split, times.sort((a, b) => a - b)];
      }),
    );
    const entries = turns.map((split) => {
      const behindMs = dice.pick([0, onGrid(disorderMs), Math.min(SPAN_MS, disorderMs)]);
      return { split, tuple: tupleAt(Math.max(0, sorted.get(split).shift() - behindMs)), isTail: false };
    });
    return { splits, entries: [...entries, ...tails] };
  });
}
