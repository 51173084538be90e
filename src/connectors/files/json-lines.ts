import {
  ANY_FIELDS,
  checkSchema,
  conform,
  isFatal,
  isJson,
  messageOf,
  TopologyError,
  tupleFromJson,
  withBigInts,
} from '../../toolkit.js';
import type { Schema, Spout } from '../../api/index.js';
import { Encoding } from './encoding.js';
import { fileSpout, type FileOptions } from './file-spout.js';
import { checkPath } from './file-pattern.js';
import { rejectRecord, type Tuple as AnyTuple } from './format.js';
import { unreadable } from './input-file.js';
import { LineReader } from './line-reader.js';
import type { ReaderInput } from './record-reader.js';

const SAMPLE_BYTES = 64 * 1024;

export interface JsonLinesOptions<Tuple> extends FileOptions {
  /** The keys to emit. Others are left out, and one that a line lacks is `undefined`. By default, all. */
  readonly fields?: readonly (keyof Tuple & string)[];
  /** Checks each object, and makes the tuple of it. One that it refuses is a dead letter. */
  readonly schema?: Schema<Tuple>;
  /** Gives a BigInt for an integer beyond `Number.MAX_SAFE_INTEGER`, such as a 64-bit id. */
  readonly bigints?: boolean;
}

/** As `fileLines`, with a JSON object on each line. It skips blank lines, and makes dead letters of bad ones. */
export function jsonLines<Tuple extends object = Record<string, unknown>>(
  path: string | undefined,
  options: JsonLinesOptions<Tuple> = {},
): NoInfer<Spout<Tuple>> {
  const { schema } = options;
  const fields: readonly string[] | undefined = options.fields;
  if (fields?.length === 0)
    throw new TopologyError(
      'jsonLines has an empty list of fields: name the keys to emit, or leave it out for all',
    );
  if (schema) checkSchema('jsonLines', schema);
  const parse = (text: string): AnyTuple => tupleFromJson(text, fields);
  const source = fileSpout<LineReader>(checkPath('jsonLines', path), options, {
    fields: (!schema && fields) || ANY_FIELDS,
    encoding: new Encoding(options.encoding ?? 'utf-8'),
    async open(input) {
      if (input.offset === input.firstLine) await refuseDocument(input);
      return new LineReader(input);
    },
    take(out, reader, emitter) {
      const { offset } = reader;
      // Trimming also drops the byte order marks of files that were joined with cat.
      const text = reader.takeLine().trim();
      if (text === '') return false;
      let tuple;
      try {
        tuple = options.bigints ? withBigInts(text, parse) : parse(text);
        if (schema) tuple = conform(schema, tuple);
      } catch (error) {
        if (isFatal(error)) throw error;
        const complaint = messageOf(error).replace(/^holds -?\d+, which .*/, '$&, or pass { bigints: true }');
        return rejectRecord(out, reader, offset, text, complaint);
      }
      try {
        return emitter.emit(out, tuple);
      } catch (error) {
        return rejectRecord(out, reader, offset, text, `cannot be a tuple: ${messageOf(error)}`);
      }
    },
  });
  return Object.freeze({ ...source, schema }) as Spout as Spout<Tuple>;
}

/** A document's first line opens what later lines close. So does a line that was cut short, but whole ones follow that. */
async function refuseDocument({ file, encoding, firstLine }: ReaderInput): Promise<void> {
  const sample = encoding.decodeLeniently(await file.read(firstLine, firstLine + SAMPLE_BYTES));
  const lines = sample.trimStart().split('\n').slice(0, -1);
  const [first = '', second = ''] = lines.map((line) => line.trim()).filter(Boolean);
  const opens = /^[[{]/.test(first) && !isJson(first);
  const goesOn = first.endsWith('[') || (/[{,:]$/.test(first) && !isJson(second)) || second.startsWith(',');
  // Minified, a whole array is one line.
  const isMinified = /^\s*\[\s*\{/.test(sample) && !sample.trim().includes('\n');
  if (!(opens && goesOn) && !isMinified) return;
  throw unreadable(
    file.path,
    `it is one JSON document, and not JSON Lines: put each object on a line of its own, as "jq -c '.[]'" does for an array, and "jq -c '.features[]'" for GeoJSON`,
  );
}
