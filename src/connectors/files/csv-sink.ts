import Papa from 'papaparse';
import { fatal, type Bolt } from '../../api/index.js';
import { quoteAll, toJson, TopologyError } from '../../toolkit.js';
import { checkDelimiter, parseRows, rowEnds } from './csv-syntax.js';
import { fileSink, type FileSinkOptions } from './file-sink.js';
import { checkPath } from './file-pattern.js';

/** What a spreadsheet would run. A number with a sign is no formula. */
const FORMULA = /^(?![-+][.,]?\d[\d.,]*(?:[eE][-+]?\d+)?$)(?:[\t\r]|\s*[-=+@＝＋－＠])/;

export interface CsvSinkOptions extends FileSinkOptions {
  /** The columns, in order. Other keys are left out. By default, those of the file's header, or else of its first tuples. */
  readonly fields?: readonly string[] | undefined;
  /** A comma by default, or a tab if the path ends in ".tsv". */
  readonly delimiter?: string | undefined;
}

/**
 * Appends each tuple to a CSV file as a row, under a header. Text that starts like a formula gets a "'" before it,
 * so that a spreadsheet does not run it. Files are written as by `jsonLinesSink`.
 */
export function csvSink(path: string | undefined, options: CsvSinkOptions = {}): Bolt<object, never> {
  const file = checkPath('csvSink', path, 'output');
  const { fields, delimiter = /\.tsv(\.gz)?$/i.test(file) ? '\t' : ',' } = options;
  checkDelimiter('csvSink', delimiter);
  if (fields && (fields.length === 0 || new Set(fields).size < fields.length))
    throw new TopologyError(`the fields of csvSink are ${quoteAll(fields)}: name each column once`);

  function lines(rows: readonly (readonly unknown[])[]): string {
    if (rows.length === 0) return '';
    // Quotes tell a row of one empty cell from an empty line.
    const quotes = (cell: unknown): boolean => cell === '' && rows[0]!.length === 1;
    return `${Papa.unparse(rows as unknown[][], { delimiter, newline: '\n', escapeFormulae: FORMULA, quotes })}\n`;
  }

  function columnsIn(start: string, output: string): string[] {
    const [end] = rowEnds(start, delimiter, 1, true);
    const [cells = []] = parseRows(start.slice(0, end), delimiter, 1) ?? [];
    const columns = cells.map((cell) =>
      cell.startsWith("'") && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell,
    );
    if (!fields || (fields.length === columns.length && fields.every((field) => columns.includes(field))))
      return columns;
    throw fatal(
      `cannot write ${output}: its header has ${quoteAll(columns.slice(0, 30))}, and the sink's fields are ${quoteAll(fields)}: give it another file`,
    );
  }

  return fileSink('csvSink', file, options, {
    preamble: fields ? lines([fields]) : '',
    blanksTornLines: false,
    async text(batch, firstLine, output) {
      const tuples = batch.tuples as readonly Record<string, unknown>[];
      const start = (await firstLine())?.replace(/^\uFEFF/, '') || undefined;
      const columns = start === undefined ? (fields ?? keysOf(tuples)) : columnsIn(start, output);
      const known = new Set(columns);
      const rows: (readonly unknown[])[] = start === undefined && columns.length > 0 ? [columns] : [];
      for (const [index, tuple] of tuples.entries()) {
        const others = fields
          ? []
          : Object.keys(tuple).filter((key) => !known.has(key) && tuple[key] !== undefined);
        if (others.length === 0 && columns.length > 0)
          rows.push(columns.map((column) => (Object.hasOwn(tuple, column) ? cellOf(tuple[column]) : '')));
        else {
          const reason = `the header of ${output} has no column for its keys (${quoteAll(others)}): give csvSink its "fields", and a new file`;
          await batch.reject(index, reason);
        }
      }
      return lines(rows);
    },
  });
}

function keysOf(tuples: readonly object[]): string[] {
  const keys = new Set<string>();
  for (const tuple of tuples) for (const key of Object.keys(tuple)) keys.add(key);
  return [...keys];
}

/** A value that JSON has as a string, such as a Date, is that string. Any other object is its JSON. */
function cellOf(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value ?? '';
  const json = toJson(value);
  return json.startsWith('"') ? JSON.parse(json) : json;
}
