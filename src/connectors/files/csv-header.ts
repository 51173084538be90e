/** Finds a CSV file's delimiter and header, as spreadsheets and people save them. */
import { quote, quoteAll } from '../../toolkit.js';
import { DELIMITERS, isBlank, parseRows, rowEnds } from './csv-syntax.js';
import { unreadable } from './input-file.js';
import { MAX_RAW_LINE_BYTES, type ReaderInput } from './record-reader.js';

/** How many rows with something in them are looked at. */
const SAMPLE_ROWS = 30;
const FIRST_SAMPLE_BYTES = 8 * 1024;

export interface HeaderOptions {
  readonly delimiter?: string | undefined;
  readonly header?: number | readonly string[] | undefined;
  /** The columns that are asked for, if any are. */
  readonly names: readonly string[];
  /** Those of them that a file must have. */
  readonly required: readonly string[];
  /** Whether the other columns are given too. */
  readonly keepsOthers: boolean;
}

export interface Header {
  readonly delimiter: string;
  /** As they are written. */
  readonly cells: readonly string[];
  /** How many cells it has, with the empty ones at its right if the first rows have those too. */
  readonly width: number;
  readonly keepsOthers: boolean;
  /** The name in a tuple of each column that is given. */
  readonly columns: readonly { readonly name: string; readonly index: number }[];
  /** Where the first row starts. */
  readonly end: number;
  /** The rows after it that were looked at. */
  readonly firstRows: readonly (readonly string[])[];
}

interface Row {
  readonly cells: string[];
  readonly line: number;
  readonly nextLine: number;
  readonly end: number;
}

interface Sample {
  readonly delimiter: string;
  readonly rows: Row[];
}

/** Undefined if the file has no header so far. One that is complete and has no text gets a header of nothing. */
export async function findHeader(input: ReaderInput, options: HeaderOptions): Promise<Header | undefined> {
  const { file, encoding, firstLine } = input;
  const samples = (await samplesOf(input, options)).sort(
    (a, b) => evenness(b, options) - evenness(a, options),
  );
  const { header, names, keepsOthers } = options;
  const [likeliest] = samples as [Sample];
  const mayGrow = file.unfinished && !file.damage && file.size <= MAX_RAW_LINE_BYTES;
  if (mayGrow && likeliest.rows.length === 0) return undefined;
  if (typeof header === 'object') {
    const { delimiter, rows } = likeliest;
    const columns = columnsOf(file.path, header, options);
    const firstRows = rows.map(({ cells }) => cells);
    return {
      delimiter,
      cells: header,
      width: header.length,
      keepsOthers,
      columns,
      end: firstLine,
      firstRows,
    };
  }
  if (likeliest.rows.length === 0) {
    const text = encoding.decodeLeniently(await file.read(firstLine, firstLine + FIRST_SAMPLE_BYTES));
    if (/[^\s,;|"]/.test(text) && !file.damage) {
      const fault = header ? `it has nothing from line ${header} on` : 'its first line is too long';
      throw unreadable(file.path, `${fault}, so it has no header: check that it is CSV`);
    }
    return { delimiter: ',', cells: [], width: 0, keepsOthers, columns: [], end: firstLine, firstRows: [] };
  }

  const candidates = header ? samples.map((one) => ({ ...one, rows: one.rows.slice(0, 1) })) : samples;
  const [{ delimiter }, row] = (names.length > 0 && byNames(candidates, names)) || [
    likeliest,
    header ? likeliest.rows[0]! : byShape(file.path, likeliest),
  ];
  const isTitle = row.cells.filter((cell) => !isBlank(cell)).length < 2 && likeliest.rows.length < 3;
  if (mayGrow && isTitle && names.length > 1 && matches(row, names) === 0) return undefined;
  if (encoding.decode(await file.read(firstLine, row.end)) === undefined) {
    throw unreadable(
      file.path,
      `its header is not valid ${encoding.name}: pass the file's own encoding, as in { encoding: "latin1" }`,
    );
  }
  const cells = row.cells.slice(0, widthOf(row));
  const { rows } = samples.find((one) => one.delimiter === delimiter)!;
  const firstRows = rows.slice(rows.indexOf(row) + 1).map((one) => one.cells);
  const columns = columnsOf(file.path, cells, options);
  const width = firstRows.every(({ length }) => length === row.cells.length)
    ? row.cells.length
    : cells.length;
  return { delimiter, cells, width, keepsOthers, columns, end: row.end, firstRows };
}

/** The first rows that are not empty, as each delimiter would have them. */
async function samplesOf(
  { file, encoding, firstLine }: ReaderInput,
  options: HeaderOptions,
): Promise<Sample[]> {
  const fromLine = typeof options.header === 'number' ? options.header : 1;
  for (let length = FIRST_SAMPLE_BYTES; ; length *= 4) {
    const bytes = await file.read(firstLine, firstLine + length);
    const units = encoding.units(bytes);
    const isAll = bytes.length < length;
    const isLast = isAll || length > MAX_RAW_LINE_BYTES;
    const samples = (options.delimiter ? [options.delimiter] : DELIMITERS).map((delimiter): Sample => {
      const rows: Row[] = [];
      let [start, line] = [0, 1];
      for (const unitEnd of rowEnds(units, delimiter, Infinity, isAll && !file.unfinished)) {
        const end = unitEnd * encoding.unitBytes;
        const text = encoding.decodeLeniently(bytes.subarray(start, end));
        const [cells = []] = parseRows(text, delimiter, 1) ?? [[text.trim()]];
        const nextLine = line + text.split('\n').length - 1;
        if (line >= fromLine && !cells.every(isBlank))
          rows.push({ cells, line, nextLine, end: firstLine + end });
        [start, line] = [end, nextLine];
        if (rows.length === SAMPLE_ROWS) break;
      }
      return { delimiter, rows };
    });
    if (isLast || samples.every(({ rows }) => rows.length === SAMPLE_ROWS)) return samples;
  }
}

/** How many rows have the same number of cells, above one. More cells settle a tie. */
function evenness({ rows }: Sample, { header }: HeaderOptions): number {
  const counts = rows.map(({ cells }) => cells.length);
  const widths = typeof header === 'object' ? [header.length] : counts.slice(0, header ? 1 : undefined);
  const scores = widths.map((width) => counts.filter((count) => count === width).length + 1 - 1 / width);
  return Math.max(0, ...scores.filter((_, at) => widths[at]! > 1));
}

/** The first of the rows that have the most of the names. */
function byNames(samples: readonly Sample[], names: readonly string[]): [Sample, Row] | undefined {
  let best: [Sample, Row] | undefined;
  let most = 0;
  for (const sample of samples) {
    for (const row of sample.rows) {
      const count = matches(row, names);
      if (count > most) [best, most] = [[sample, row], count];
    }
  }
  return best;
}

/** A title is narrower than the table. But a header may be too, and the row after it must not be taken for it. */
function byShape(path: string, sample: Sample): Row {
  const widest = Math.max(...sample.rows.map(widthOf));
  const rows = sample.rows.filter((one) => !isLabel(one) || widthOf(one) === widest);
  const usual = rows.map(widthOf).sort((a, b) => a - b)[rows.length >> 1]!;
  const at = rows.findIndex((one) => widthOf(one) >= usual);
  const [above, row, below] = [rows[at - 1], rows[at]!, rows.slice(at + 1)];
  if (!above) return row;
  const isPadded = above.cells.length >= usual;
  const isApart = above.nextLine < row.line;
  if (widthOf(above) === 1 && (isPadded ? usual > 2 : isApart && !row.cells.every(startsWithDigit)))
    return row;
  if (row.cells.some(startsWithDigit)) return above;
  const namesNumbers = row.cells.some((_, index) => below.some(({ cells }) => startsWithDigit(cells[index])));
  if (!isPadded || isApart || widthOf(above) === 1 || namesNumbers) return row;
  throw unreadable(
    path,
    `its header may be line ${above.line}, which leaves a column unnamed, or line ${row.line}: pass { header: ${above.line} } or { header: ${row.line} }`,
  );
}

/** Such as "Exported:,today". */
function isLabel(row: Row): boolean {
  return widthOf(row) === 2 && row.cells[0]!.trim().endsWith(':');
}

/** As a number or a date does, and a column's name seldom. */
function startsWithDigit(cell = ''): boolean {
  return /^\s*[-+]?\d/.test(cell);
}

export function unnamed(index: number): string {
  return `column${index + 1}`;
}

function widthOf({ cells }: Row): number {
  return cells.findLastIndex((cell) => !isBlank(cell)) + 1;
}

function matches({ cells }: Row, names: readonly string[]): number {
  const found = new Set(cells.map(loosely));
  return names.filter((name) => found.has(loosely(name))).length;
}

/** So that "Order ID", "order_id" and "orderId" are one name. */
function loosely(name: string): string {
  return (
    name
      .normalize()
      .toLowerCase()
      .replace(/[\s_-]/g, '') || name
  );
}

function columnsOf(path: string, cells: readonly string[], options: HeaderOptions): Header['columns'] {
  const { names, required, keepsOthers } = options;
  const written = cells.map((cell, index) => cell.trim() || unnamed(index));
  const columns = written.flatMap((cell, index) => {
    const name = names.includes(cell)
      ? cell
      : names.find((one) => !written.includes(one) && loosely(one) === loosely(cell));
    return name === undefined && !keepsOthers ? [] : { name: name ?? cell, index };
  });
  const given = new Set<string>();
  for (const { name } of columns) {
    if (given.has(name) || name === '__proto__') {
      const fault = given.has(name) ? 'two columns' : 'a column';
      throw unreadable(path, `it has ${fault} named ${quote(name)}: rename it, or pick others with "fields"`);
    }
    given.add(name);
  }
  const lacking = required.filter((name) => !given.has(name));
  if (lacking.length === 0) return columns;
  throw unreadable(
    path,
    `it has no column ${quoteAll(lacking)}; its header has ${quoteAll(written.slice(0, 30))}: correct the name, or pass "delimiter" or "header" if those are not its columns`,
  );
}
