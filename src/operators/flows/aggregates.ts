/** The aggregates of a flow. As in SQL, those that read a number or a value pass over null and undefined. */
import { checkCount, quote, TopologyError } from '../../toolkit.js';
import { checkSync, Unfit } from './errors.js';
import { encodeKey, type Key } from './keys.js';

const MAX_TOP = 100_000;

declare const types: unique symbol;
/** One aggregate of some values. */
export interface Agg<Value, Result> {
  readonly [types]?: (value: Value) => Result;
}

export interface Fold<Value, Total, Result = Total> {
  readonly initial: () => Total;
  /** Returns the new total, which may be the old one, changed. */
  readonly add: (total: Total, value: Value) => Total;
  /** Joins the totals of two stretches of values. Sliding and session windows need it. */
  readonly merge?: (earlier: Total, later: Total) => Total;
  readonly result?: (total: Total) => Result;
}

type Missing = null | undefined;
type Ordered = number | bigint | string | Date;
/** Null if every value was missing, which the types rule out unless one can be. */
type OrNull<Picked, Result> = [Extract<Picked, Missing>] extends [never] ? Result : Result | null;

export interface Aggs<Value> {
  count(counts?: (value: Value) => boolean): Agg<Value, number>;
  sum(of: (value: Value) => number | Missing): Agg<Value, number>;
  mean<Picked extends number | Missing>(of: (value: Value) => Picked): Agg<Value, OrNull<Picked, number>>;
  min<Picked extends Ordered | Missing>(
    of: (value: Value) => Picked,
  ): Agg<Value, OrNull<Picked, NonNullable<Picked>>>;
  max<Picked extends Ordered | Missing>(
    of: (value: Value) => Picked,
  ): Agg<Value, OrNull<Picked, NonNullable<Picked>>>;
  /** By event time if there is one, and then by arrival. So are `last` and `collect`. */
  first(): Agg<Value, Value>;
  first<Picked>(of: (value: Value) => Picked): Agg<Value, Picked>;
  last(): Agg<Value, Value>;
  last<Picked>(of: (value: Value) => Picked): Agg<Value, Picked>;
  collect(): Agg<Value, Value[]>;
  collect<Picked>(of: (value: Value) => Picked): Agg<Value, Picked[]>;
  /** The `n` values with the highest scores. Of equals the earlier wins, or with `ties` all are kept. */
  top(
    n: number,
    score: (value: Value) => number | Missing,
    options?: { readonly ties?: boolean },
  ): Agg<Value, Value[]>;
  countDistinct(of: (value: Value) => Key): Agg<Value, number>;
  fold<Total, Result = Total>(fold: Fold<Value, Total, Result>): Agg<Value, Result>;
}

/** Copies something that a total is about to keep. */
export type Keep = <Kept>(kept: Kept) => Kept;

/** How an aggregate works. Its totals are plain data. */
export interface Reducer<Total = unknown, Picked = unknown> {
  /** It is stored, since a total means nothing to another kind. */
  readonly kind: string;
  /**
   * Runs the user's code, and changes nothing. It gives what `add` needs of a value, or undefined for nothing.
   * A user's own fold has none: its `add` takes the value itself, and may throw, so it runs only at the key's task.
   */
  pick?(value: never, time: number, total: Total | undefined, keep: Keep): Picked | undefined;
  initial(): Total;
  add(total: Total, picked: Picked): Total;
  merge?(earlier: Total, later: Total): Total;
  result(total: Total): unknown;
}

type Of = (value: never) => unknown;
type Timed = [time: number, value: unknown];
type Scored = [score: number, time: number, value: unknown];

const itself = (value: unknown): unknown => value;
const plus = (a: number, b: number): number => a + b;

function numberIn(kind: string, picked: unknown): number | undefined {
  if (typeof picked === 'number' && !Number.isNaN(picked)) return picked;
  if (picked === null || picked === undefined) return undefined;
  throw unfit(kind, picked, 'a number');
}

function unfit(kind: string, picked: unknown, wanted: string): Unfit {
  const given = typeof picked === 'object' ? 'an object' : `the ${typeof picked} ${quote(picked)}`;
  return new Unfit(`${kind} was given ${given}: convert it to ${wanted}, or to null to pass over it`);
}

/** Text comes after all else. Compared with a number, it might be neither lower nor higher, and arrival would decide. */
function isLower(a: Ordered, b: Ordered): boolean {
  return (typeof a === 'string') === (typeof b === 'string') ? a < b : typeof b === 'string';
}

function extreme(kind: 'min' | 'max', of: Of): Reducer<Ordered | null, Ordered> {
  const better = (a: Ordered | null, b: Ordered | null): Ordered | null =>
    a === null || (b !== null && (kind === 'min' ? isLower(b, a) : isLower(a, b))) ? b : a;
  return {
    kind,
    pick(value, _time, _total, keep) {
      const picked = of(value);
      if (typeof picked === 'string' || typeof picked === 'bigint') return keep(picked);
      if (picked instanceof Date && !Number.isNaN(picked.getTime())) return keep(picked);
      return numberIn(kind, picked);
    },
    initial: () => null,
    add: better,
    merge: better,
    result: itself,
  };
}

function edge(kind: 'first' | 'last', of: Of): Reducer<Timed | null, Timed> {
  const replaces = (total: Timed | null | undefined, time: number): boolean =>
    !total || (kind === 'first' ? time < total[0] : time >= total[0]);
  return {
    kind,
    pick(value, time, total, keep) {
      const picked = of(value);
      return replaces(total, time) ? [time, keep(picked)] : undefined;
    },
    initial: () => null,
    add: (_total, picked) => picked,
    merge: (earlier, later) => (later && replaces(earlier, later[0]) ? later : earlier),
    result: (total) => total?.[1],
  };
}

/** `wins` settles between two values that are equal in score and time. */
export function top(
  n: number,
  score: Of,
  ties: boolean,
  wins: (a: never, b: never) => boolean = () => false,
): Reducer<Scored[], Scored> {
  checkCount('the n of top', n, MAX_TOP);
  const isBefore = (a: Scored, b: Scored): boolean =>
    a[0] !== b[0] ? a[0] > b[0] : a[1] !== b[1] ? a[1] < b[1] : wins(a[2] as never, b[2] as never);
  const add = (total: Scored[], scored: Scored): Scored[] => {
    let at = total.length;
    for (; at > 0 && isBefore(scored, total[at - 1]!); at--) total[at] = total[at - 1]!;
    total[at] = scored;
    while (total.length > n && !(ties && total.at(-1)![0] === total[n - 1]![0])) total.pop();
    return total;
  };
  return {
    kind: 'top',
    pick(value, time, total, keep) {
      const points = numberIn('top', score(value));
      return points === undefined || points < (total?.[n - 1]?.[0] ?? -Infinity)
        ? undefined
        : [points, time, keep(value)];
    },
    initial: () => [],
    add,
    merge: (earlier, later) => later.reduce(add, earlier),
    result: (total) => total.map((scored) => scored[2]),
  };
}

const makers = {
  count: (counts?: Of): Reducer<number, number> => ({
    kind: 'count',
    pick: counts ? (value) => (counts(value) ? 1 : undefined) : () => 1,
    initial: () => 0,
    add: plus,
    merge: plus,
    result: itself,
  }),
  sum: (of: Of): Reducer<number, number> => ({
    kind: 'sum',
    pick: (value) => numberIn('sum', of(value)),
    initial: () => 0,
    add: plus,
    merge: plus,
    result: itself,
  }),
  mean: (of: Of): Reducer<[sum: number, count: number], number> => ({
    kind: 'mean',
    pick: (value) => numberIn('mean', of(value)),
    initial: () => [0, 0],
    add: (total, picked) => ((total[0] += picked), total[1]++, total),
    merge: (earlier, later) => [earlier[0] + later[0], earlier[1] + later[1]],
    result: ([sum, count]) => (count > 0 ? sum / count : null),
  }),
  min: (of: Of) => extreme('min', of),
  max: (of: Of) => extreme('max', of),
  first: (of: Of = itself) => edge('first', of),
  last: (of: Of = itself) => edge('last', of),
  collect: (of: Of = itself): Reducer<Timed[], Timed> => ({
    kind: 'collect',
    pick: (value, time, _total, keep) => [time, keep(of(value))],
    initial: () => [],
    add: (total, picked) => (total.push(picked), total),
    merge: (earlier, later) => (later.forEach((picked) => earlier.push(picked)), earlier),
    result: (total) => total.toSorted((a, b) => a[0] - b[0]).map((timed) => timed[1]),
  }),
  countDistinct: (of: Of): Reducer<Set<unknown>, unknown> => ({
    kind: 'countDistinct',
    pick(value, _time, total, keep) {
      const picked = of(value);
      const key = picked === null || picked === undefined ? undefined : encodeKey(picked);
      return key === undefined || total?.has(key) ? undefined : keep(key);
    },
    initial: () => new Set(),
    add: (total, key) => total.add(key),
    merge: (earlier, later) => (later.forEach((key) => earlier.add(key)), earlier),
    result: (total) => total.size,
  }),
};

function fold({
  initial,
  add,
  merge,
  result = itself,
}: Partial<Fold<unknown, unknown, unknown>> = {}): Reducer {
  if (typeof initial !== 'function' || typeof add !== 'function')
    throw new TopologyError(
      'a fold needs two functions: write { initial: () => 0, add: (sum, value) => sum + 1 }',
    );
  const returning =
    (name: string, fn: (a: unknown, b: unknown) => unknown) =>
    (a: unknown, b: unknown): unknown => {
      const total = fn(a, b);
      if (total !== undefined && !(total instanceof Promise)) return total;
      throw new TypeError(
        `the ${name} of a fold ${total ? 'is async' : 'returned nothing'}: return the new total`,
      );
    };
  return {
    kind: 'fold',
    initial,
    add: returning('add', checkSync('fold', add)),
    ...(merge && { merge: returning('merge', checkSync('fold', merge)) }),
    result,
  };
}

export function resultOf(kind: string, total: unknown): unknown {
  if (kind === 'fold') return total;
  const reducer = (
    kind === 'top' ? top(1, itself, false) : makers[kind as keyof typeof makers](itself)
  ) as Reducer;
  return reducer.result(total);
}

const NEEDS_NO_FUNCTION = ['count', 'first', 'last', 'collect'];

export const AGGS = {
  ...Object.fromEntries(
    Object.entries(makers).map(([kind, make]) => [
      kind,
      (of: Of) => make(of === undefined && NEEDS_NO_FUNCTION.includes(kind) ? of : checkSync(kind, of)),
    ]),
  ),
  top: (n: number, score: Of, { ties = false } = {}) => top(n, checkSync('top', score), ties),
  fold,
} as Record<keyof Aggs<unknown>, unknown> as Aggs<never>;
