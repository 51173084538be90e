/** Compares what two runs have given, in any order. */
import { inspect } from 'node:util';
import { isRecord } from '../../values/kinds.js';

const MAX_DEPTH = 8;

/** What counts when rows are compared. */
export interface View {
  /** If given, only the last row for each value of these members. */
  readonly key?: readonly string[] | undefined;
  /** Members that are left out. */
  readonly ignored: readonly string[];
}

/** Each row as text, with the number of times that it came. */
export type Tally = ReadonlyMap<string, number>;

/** Rows as text. One that is there twice too often is listed twice. */
export interface Difference {
  readonly missing: readonly string[];
  readonly extra: readonly string[];
}

export function tally(rows: readonly unknown[], view: View): Tally {
  const counts = new Map<string, number>();
  for (const row of view.key ? lastRows(rows, view.key) : rows) {
    const text = textOf(row, view.ignored);
    counts.set(text, (counts.get(text) ?? 0) + 1);
  }
  return counts;
}

/** Undefined if there is none. With `repeats`, it does not matter how often a row came. */
export function differenceOf(expected: Tally, got: Tally, repeats = false): Difference | undefined {
  const surplus = (more: Tally, fewer: Tally): string[] =>
    [...more].flatMap(([text, count]) => {
      const excess = repeats ? Number(!fewer.has(text)) : count - (fewer.get(text) ?? 0);
      return new Array<string>(Math.max(0, excess)).fill(text);
    });
  const [missing, extra] = [surplus(expected, got), surplus(got, expected)];
  return missing.length + extra.length > 0 ? { missing, extra } : undefined;
}

export function membersOf(rows: readonly unknown[]): string[] {
  return [...new Set(rows.flatMap((row) => (isRecord(row) ? Object.keys(row) : [])))];
}

/** The same for equal values, whatever the order of their members. */
export function textOf(value: unknown, ignored: readonly string[] = [], depth = 0): string {
  if (typeof value === 'number') return String(rounded(value));
  if (typeof value === 'string') return JSON.stringify(value);
  const inner = (part: unknown): string => textOf(part, [], depth + 1);
  if (depth < MAX_DEPTH && Array.isArray(value)) return `[${value.map(inner).join(', ')}]`;
  if (depth < MAX_DEPTH && isRecord(value)) {
    const names = Object.keys(value).filter((name) => !ignored.includes(name));
    return `{ ${names
      .sort()
      .map((name) => `${name}: ${inner(value[name])}`)
      .join(', ')} }`;
  }
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null };
  return inspect(value, { ...whole, sorted: true, compact: true, breakLength: Infinity });
}

/** A sum of fractions depends in its last digits on the order in which they were added. */
function rounded(number: number): number {
  return Number(Math.abs(number) < 1e6 ? number.toPrecision(9) : number.toFixed(3));
}

function lastRows(rows: readonly unknown[], key: readonly string[]): unknown[] {
  const last = new Map<string, unknown>();
  for (const row of rows as Record<string, unknown>[])
    if (row.final !== false) last.set(textOf(key.map((member) => row[member])), row);
  return [...last.values()];
}
