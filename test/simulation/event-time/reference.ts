/** What each bolt of a timed topology has to emit, worked out with plain lists and no watermarks. */
import { KEYS, passesFilter, type Reading } from './input.js';
import type { StepPlan, TimedPlan, WindowShape } from './plan.js';

export interface Result extends Reading {
  /** False if it may wait for more input, or for the end of input. */
  readonly due: boolean;
}

interface Bounds {
  readonly start: number;
  readonly end: number;
}

/** A component's output once its spouts have emitted everything. */
interface Stream {
  readonly results: Result[];
  /** For a timed bolt with this lag, the least that the watermark from here must then have reached. */
  watermark(lagMs: number | undefined): number;
}

/** Does not depend on the order of its parts, and shows one that is missing or repeated. */
export function sumOf(values: readonly number[]): number {
  return values.reduce((sum, value) => (sum + value + 1) % 2 ** 30, 0);
}

export function rekeyed(tuple: Reading): Reading {
  return { ...tuple, key: tuple.value % KEYS };
}

export function resultOf(
  { stamp }: StepPlan,
  bounds: Bounds,
  key: number | undefined,
  value: number,
): Reading {
  return { key: key ?? 0, at: bounds[stamp], value };
}

/** Undefined for most pairs, which keeps their number down. */
export function valueOfPair(left: Reading, right: Reading | undefined): number | undefined {
  const value = sumOf([left.value, left.value, right?.value ?? 0]);
  return right && value % 4 >= 2 ? undefined : value;
}

/** By component. The sink's are the rows that it has to write. */
export function referenceOf({ spouts, bolts, ends }: TimedPlan): Map<string, Result[]> {
  const streams = new Map<string, Stream>();
  for (const { name, input, time } of spouts) {
    const entries = input.flatMap(({ entries }) => entries);
    const slowest = Math.min(...entries.filter(({ isTail }) => isTail).map(({ tuple }) => tuple.at));
    streams.set(name, {
      results: entries.map(({ tuple }) => ({ ...tuple, due: true })),
      watermark: (lagMs = 0) => (ends ? Infinity : slowest - Math.max(lagMs, time?.lagMs ?? 0)),
    });
  }
  for (const step of bolts) {
    const inputs = step.inputs.map(({ from }) => streams.get(from));
    const lists = inputs.map(({ results }) => results);
    const watermark = (lagMs) => Math.min(...inputs.map((input) => input.watermark(lagMs)));
    streams.set(
      step.name,
      step.time
        ? timed(step, lists, watermark(step.time.lagMs))
        : { results: untimed(step, lists.flat()), watermark },
    );
  }
  return new Map([...streams].map(([name, { results }]) => [name, results]));
}

function untimed({ kind }: StepPlan, tuples: Result[]): Result[] {
  return kind === 'filter' ? tuples.filter(passesFilter) : kind === 'rekey' ? tuples.map(rekeyed) : tuples;
}

function timed(step: StepPlan, inputs: Result[][], watermark: number): Stream {
  const { kind, keyed, window, delayMs } = step;
  const sided = inputs.flatMap((tuples, side) => tuples.map((tuple) => ({ ...tuple, side })));
  const results: Result[] = [];
  let longestMs = 0;
  for (const key of keyed === false ? [undefined] : new Set(sided.map(({ key }) => key))) {
    const own = sided.filter((tuple) => key === undefined || tuple.key === key);
    const times = [...new Set(own.map(({ at }) => at))].sort((a, b) => a - b);
    const all =
      kind === 'timer' ? times.map((at) => ({ start: at, end: at + delayMs })) : windowsOf(window, times);
    for (const bounds of all) {
      const { start, end } = bounds;
      const tuples = own.filter(({ at }) => (kind === 'timer' ? at === start : at >= start && at < end));
      const values = kind === 'join' ? pairsOf(step, tuples) : [sumOf(tuples.map(({ value }) => value))];
      for (const value of values)
        results.push({ ...resultOf(step, bounds, key, value), due: end <= watermark });
      longestMs = Math.max(longestMs, end - start);
    }
  }
  const hold =
    watermark - (step.time.declaresHold ? 0 : Math.max(longestMs, window?.length ?? window?.gap ?? 0));
  return { results, watermark: (lagMs = 0) => hold - lagMs };
}

/** Those that hold any of these times, which are in order. */
function windowsOf(shape: WindowShape, times: number[]): Bounds[] {
  if ('gap' in shape) {
    const sessions = [];
    for (const at of times) {
      if (at < sessions.at(-1)?.end) sessions.at(-1).end = at + shape.gap;
      else sessions.push({ start: at, end: at + shape.gap });
    }
    return sessions;
  }
  const { length, slide } = shape;
  const ends = new Set<number>();
  for (const at of times)
    for (let end = (Math.floor(at / slide) + 1) * slide; end - length <= at; end += slide) ends.add(end);
  return [...ends].map((end) => ({ start: end - length, end }));
}

function pairsOf({ joinType }: StepPlan, tuples: (Reading & { side: number })[]): number[] {
  const [lefts, rights] = [0, 1].map((wanted) => tuples.filter(({ side }) => side === wanted));
  if (rights.length === 0 && joinType === 'left') rights.push(undefined);
  return lefts.flatMap((left) => rights.flatMap((right) => valueOfPair(left, right) ?? []));
}
