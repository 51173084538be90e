import type { Schema, Spout } from '../../api/index.js';
import { ANY_FIELDS, checkCount, checkSchema, conform, isFatal, messageOf } from '../../toolkit.js';
import { quote, quoteAll, TopologyError } from '../../toolkit.js';
import { columnTypes, type ColumnType } from './column-types.js';
import { cellReader, marksShownBy, type CellReader, type Decimal, type DecimalMark } from './csv-cells.js';
import { findHeader, unnamed, type Header, type HeaderOptions } from './csv-header.js';
import { CsvReader } from './csv-reader.js';
import { checkDelimiter, endsRowsInCr, isBlank } from './csv-syntax.js';
import { Encoding } from './encoding.js';
import { fileSpout, type FileOptions } from './file-spout.js';
import { checkPath } from './file-pattern.js';
import { rejectRecord, type Tuple } from './format.js';
import type { ReaderInput } from './record-reader.js';
import { CSV_STRIPE_BYTES } from './stripes.js';

const MAX_HEADER_LINE = 1000;

export interface CsvRowsOptions extends FileOptions {
  /** By default it is found: a comma, a semicolon, a tab or "|". */
  readonly delimiter?: string | undefined;
  /** The number of the header's line; or, for a file that has none, the names of its columns. By default it is found. */
  readonly header?: number | readonly string[] | undefined;
  /** The decimal mark of the schema's numbers. It is needed only for those such as 1,234, which have two readings. */
  readonly decimal?: Decimal | undefined;
}

/** A reader that knows how its file's cells become a tuple. */
class RowReader extends CsvReader {
  private readonly readers: readonly (CellReader | undefined)[];

  constructor(input: ReaderInput, header: Header, types: readonly ColumnType[], stated: Decimal | undefined) {
    super(input, header);
    const typeOf = (name: string): ColumnType | undefined => types.find((one) => one.name === name);
    const shown = header.columns.map(({ name, index }) =>
      typeOf(name)?.types.some((type) => type === 'number' || type === 'integer')
        ? marksShownBy(header.firstRows.map((cells) => cells[index] ?? ''))
        : [],
    );
    // Semicolons are what a spreadsheet uses where the comma is the decimal mark.
    const usual = header.delimiter.startsWith(';') || shown.flat().includes(',') ? undefined : '.';
    const markOf = (own: readonly Decimal[]): DecimalMark => {
      if (stated) return { mark: stated, basis: 'stated' };
      return own.length === 1 ? { mark: own[0], basis: 'shown' } : { mark: usual, basis: 'usual' };
    };
    const isSpaced = header.cells.slice(1).every((cell) => cell.startsWith(' '));
    this.readers = header.columns.map(({ name, index }, at) => {
      const type = typeOf(name);
      const read = type && cellReader(type, markOf(shown[at]!));
      if (!isSpaced || index === 0) return read;
      // Whoever puts a space after each delimiter of the header means it to be no part of a cell.
      return (cell) => (read ?? String)(cell.replace(/^ /, ''));
    });
  }

  /** Undefined for a row that holds no data. If it is faulty, this throws an error that completes "the row …". */
  tupleOf(cells: string[] | undefined): Tuple | undefined {
    if (!cells)
      throw new Error(
        'has a quote that is not closed, or text after a closing quote: double a quote that is part of a cell',
      );
    const { cells: names, columns, width, keepsOthers } = this.header;
    if (cells.every(isBlank)) return undefined;
    // Files that were joined with cat have their headers in the middle.
    if (names.length > 1 && cells[1] === names[1] && isHeader(cells, names)) return undefined;
    const hasMore = cells.length > names.length && !cells.slice(names.length).every(isBlank);
    if (cells.length < names.length || (hasMore && cells.length !== width)) {
      const remedy =
        cells.length > names.length
          ? `: put quotes around a cell that holds ${quote(this.header.delimiter)}`
          : '';
      throw new Error(
        `has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'}, and the header has ${names.length}${remedy}`,
      );
    }
    const tuple: Tuple = {};
    let at = 0;
    try {
      for (; at < columns.length; at++) {
        const { name, index } = columns[at]!;
        const read = this.readers[at];
        const value = read ? read(cells[index]!) : cells[index];
        if (value !== undefined) tuple[name] = value;
      }
    } catch (cause) {
      throw new Error(`has a cell in the column ${quote(columns[at]!.name)} that is ${messageOf(cause)}`, {
        cause,
      });
    }
    // A spreadsheet pads its header to the widest row, such as one with a remark beside it.
    for (let index = names.length; hasMore && keepsOthers && index < width; index++)
      if (!isBlank(cells[index]!)) tuple[unnamed(index)] = cells[index];
    return tuple;
  }
}

function isHeader(cells: readonly string[], names: readonly string[]): boolean {
  return names.every((name, at) => cells[at]?.replace(/^\uFEFF"(.*)"$/, '$1').trim() === name.trim());
}

/**
 * Emits each row of a CSV file, or of those that match a glob, as an object whose keys are the header's names. Cells
 * are strings, unless a schema wants other types. A faulty row is a dead letter. Files are read as by `fileLines`.
 */
export function csvRows<Row extends object>(
  path: string | undefined,
  options: CsvRowsOptions & {
    /** Names the columns, and gives them their types. A row that it refuses is a dead letter. */
    readonly schema: Schema<Row>;
  },
): Spout<Row>;
export function csvRows<const Field extends string = string>(
  path: string | undefined,
  options?: CsvRowsOptions & {
    /** The columns to emit, which the file must have. By default, all. */
    readonly fields?: readonly Field[];
  },
): NoInfer<Spout<Record<Field, string>>>;
export function csvRows(
  path: string | undefined,
  options: CsvRowsOptions & { readonly schema?: Schema<object>; readonly fields?: readonly string[] } = {},
): Spout<unknown> {
  const { schema, fields, delimiter, header, decimal } = options;
  checkOptions(options);
  if (schema) checkSchema('csvRows', schema);
  const types = schema ? columnTypes(schema) : [];
  const headerOptions: HeaderOptions = {
    delimiter,
    header,
    names: fields ?? types.map(({ name }) => name),
    required: fields ?? types.filter(({ required }) => required).map(({ name }) => name),
    keepsOthers: !fields,
  };
  const source = fileSpout<RowReader>(
    checkPath('csvRows', path),
    { ...options, stripeBytes: CSV_STRIPE_BYTES },
    {
      fields: (!schema && fields) || ANY_FIELDS,
      encoding: new Encoding(options.encoding ?? 'utf-8'),
      endsLinesInCr: endsRowsInCr,
      async open(input) {
        const found = await findHeader(input, headerOptions);
        return found && new RowReader(input, found, types, decimal);
      },
      lacksHeader(reader, before) {
        const [now, then] = [reader, before].map((one) => one.header.cells.map((cell) => cell.trim()));
        if (
          header !== undefined ||
          now!.length === 0 ||
          then!.length === 0 ||
          now!.some((cell) => then!.includes(cell))
        )
          return undefined;
        return `starts with ${quoteAll(now!.slice(0, 30))}, where its header had ${quoteAll(then!.slice(0, 30))} until it was rotated`;
      },
      take(out, reader, emitter) {
        const { offset } = reader;
        let tuple;
        try {
          tuple = reader.tupleOf(reader.takeRow());
          if (!tuple) return false;
          if (schema) tuple = conform(schema, tuple);
        } catch (error) {
          if (isFatal(error)) throw error;
          return rejectRecord(out, reader, offset, reader.textFrom(offset), messageOf(error));
        }
        try {
          return emitter.emit(out, tuple);
        } catch (error) {
          return rejectRecord(
            out,
            reader,
            offset,
            reader.textFrom(offset),
            `cannot be a tuple: ${messageOf(error)}`,
          );
        }
      },
    },
  );
  return Object.freeze({ ...source, schema });
}

function checkOptions({
  delimiter,
  header,
  decimal,
  fields,
}: CsvRowsOptions & { fields?: readonly string[] }): void {
  checkDelimiter('csvRows', delimiter);
  if (typeof header === 'number') checkCount('the header line of csvRows', header, MAX_HEADER_LINE);
  else if (header !== undefined && !(Array.isArray(header) && header.length > 0)) {
    throw new TopologyError(
      `the header of csvRows is ${quote(header)}: leave it out, give the number of its line, or list the columns of a file that has none`,
    );
  }
  if (decimal !== undefined && decimal !== '.' && decimal !== ',')
    throw new TopologyError(`the decimal mark of csvRows is ${quote(decimal)}: give "." or ","`);
  if (fields?.length === 0)
    throw new TopologyError(
      'csvRows has an empty list of fields: name the columns to emit, or leave it out for all',
    );
}
