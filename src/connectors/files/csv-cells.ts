/** A cell is text, and a schema may want a number. This reads the cell as the type that is wanted. */
import { eventTimeOf } from '../../api/index.js';
import { checkDigitsKept, quote } from '../../toolkit.js';
import type { ColumnType } from './column-types.js';

/** Throws an error that completes "the cell is …". */
export type CellReader = (cell: string) => unknown;
export type Decimal = '.' | ',';

/** A column's decimal mark: given by the user, shown by the column's first cells, or only the usual one. */
export interface DecimalMark {
  readonly mark: Decimal | undefined;
  readonly basis: 'stated' | 'shown' | 'usual';
}

/** Undefined if the cell is given as it is. */
export function cellReader(column: ColumnType, decimal: DecimalMark): CellReader | undefined {
  const { types, required } = column;
  const has = (type: string): boolean => types.includes(type);
  let read: CellReader | undefined;
  if (has('string')) read = undefined;
  else if (has('number') || has('integer')) read = (cell) => numberOf(cell, decimal);
  else if (has('bigint')) read = (cell) => bigintOf(plainNumber(cell, decimal));
  else if (has('boolean')) read = booleanOf;
  else if (has('date')) read = dateOf;
  else if (has('object') || has('array')) read = jsonOf;

  const empty = has('null') ? null : undefined;
  if (!read) return required && !has('null') ? undefined : (cell) => (cell === '' ? empty : cell);
  return (cell) => {
    const text = cell.trim();
    if (text !== '') return read(text);
    if (required && !has('null'))
      throw new Error('empty: fill it in, or make the column optional in the schema');
    return empty;
  };
}

/** What needs no thought: at most 15 digits, and no mark that could be one between thousands. */
const SIMPLE_INTEGER = /^-?\d{1,15}$/;
const SIMPLE_FRACTION = /^-?\d{1,15}\.(?:\d\d?|\d{4,20})$/;
const GROUPED = {
  '.': /^[-+]?(?:\d*|[1-9]\d{0,2}([,'’\s])(?:\d{2,3}\1)*\d{3})(?:\.\d*)?(?:e[-+]?\d+)?$/i,
  ',': /^[-+]?(?:\d*|[1-9]\d{0,2}([.'’\s])(?:\d{2,3}\1)*\d{3})(?:,\d*)?(?:e[-+]?\d+)?$/i,
};

function marksThatFit(text: string): Decimal[] {
  return (['.', ','] as const).filter((mark) => GROUPED[mark].test(text));
}

/** The marks of those cells that have only one reading, as 12,5 and 1,234.5 do. */
export function marksShownBy(cells: readonly string[]): Decimal[] {
  const readings = cells.filter((cell) => /\d/.test(cell)).map((cell) => marksThatFit(cell.trim()));
  return [...new Set(readings.flatMap((marks) => (marks.length === 1 ? marks : [])))];
}

function numberOf(cell: string, decimal: DecimalMark): number {
  if (SIMPLE_INTEGER.test(cell) || (decimal.mark !== ',' && SIMPLE_FRACTION.test(cell))) return Number(cell);
  const text = plainNumber(cell, decimal);
  const number = Number(text);
  if (!Number.isFinite(number)) throw new Error(`${quote(cell)}, which is not a number`);
  if (Number.isSafeInteger(number) || !/^[-+]?\d+$/.test(text) || BigInt(text) === BigInt(number))
    return number;
  throw new Error(`${cell}, which JavaScript would round to ${number}: make the column a BigInt or a string`);
}

/** As JavaScript writes it. */
function plainNumber(cell: string, { mark: decimal, basis }: DecimalMark): string {
  const isStated = basis === 'stated';
  const text = cell.replace('−', '-');
  const marks = marksThatFit(text).filter((mark) => !isStated || mark === decimal);
  if (marks.length === 0 || !/\d/.test(text))
    throw new Error(
      `${quote(cell)}, which is not a number${isStated ? ` with the decimal mark "${decimal}"` : ''}`,
    );
  const [plain, other = plain] = marks.map((mark) =>
    text.replace(mark === '.' ? /[,'’\s]/g : /[.'’\s]/g, '').replace(',', '.'),
  );
  if (basis === 'shown') return decimal === '.' ? plain! : other!;
  if (plain === other || (decimal === '.' && text.includes('.'))) return plain!;
  throw new Error(
    `${quote(cell)}, which may be ${Number(plain)} or ${Number(other)}: pass { decimal: "." } or { decimal: "," }`,
  );
}

function bigintOf(text: string): bigint {
  if (/^[-+]?\d+$/.test(text)) return BigInt(text);
  throw new Error(`${quote(text)}, which is not a whole number in digits`);
}

function booleanOf(cell: string): boolean {
  if (/^(true|t|yes|y|1)$/i.test(cell)) return true;
  if (/^(false|f|no|n|0)$/i.test(cell)) return false;
  throw new Error(`${quote(cell)}, which is not true or false`);
}

/** `new Date` would guess at 03/04/2026, and read a time with no offset in the host's zone. */
function dateOf(cell: string): Date {
  const time =
    /^\d+$/.test(cell) && cell.length !== 13 ? NaN : eventTimeOf(cell) || eventTimeOf(respelled(cell));
  if (!Number.isNaN(time)) return new Date(time);
  throw new Error(
    `${quote(cell)}, which is not a date in a known spelling with only one reading: write it as 2026-03-04 or 2026-03-04T10:00:05Z, or have the schema transform a string`,
  );
}

/** A spreadsheet's 2026/3/4, 4.3.2026 and 4 Mar 2026, as event time reads them. */
function respelled(date: string): string {
  return date
    .replace(/ (\d:\d\d)/, ' 0$1')
    .replace(/^(\d\d?)\.(\d\d?)\.(\d{4})\b/, '$3/$2/$1')
    .replace(/^(\d{4})\/(\d\d?)\/(\d\d?)\b/, (_, year: string, month: string, day: string) =>
      [year, month.padStart(2, '0'), day.padStart(2, '0')].join('-'),
    )
    .replace(
      /^(\d\d?)[ -]([A-Z][a-z]{2})[ -](\d{4})( [\d:]+)?$/,
      (_, day: string, month: string, year: string, time = ' 00:00') => `${day} ${month} ${year}${time} GMT`,
    );
}

function jsonOf(cell: string): unknown {
  try {
    const value: unknown = JSON.parse(cell);
    checkDigitsKept(cell, value);
    return value;
  } catch (cause) {
    throw new Error(`${quote(cell)}, which cannot be read as JSON: ${(cause as Error).message}`, { cause });
  }
}
