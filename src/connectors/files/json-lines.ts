import { TopologyError, tupleFromJson } from '../../toolkit.js';
import type { Spout, SpoutOutput } from '../../api/index.js';
import { Encoding } from './encoding.js';
import type { FileLinesOptions } from './file-lines.js';
import type { LineReader } from './line-reader.js';
import { checkPath, lineSpout } from './line-spout.js';
import { STRIPE_BYTES } from './stripes.js';

/** A dead letter must fit in a message, along with its place and its error. */
const MAX_SHOWN_CHARS = 100_000;
/** How a JSON document that is spread over lines begins. */
const OPENING = /^\s*(\[\s*\{?|\{|\[\s*\{.*,)\s*$/;

export interface JsonLinesOptions<Tuple> extends FileLinesOptions {
  /** The keys to emit. Others are left out, and one that a line lacks is `undefined`. */
  readonly fields: readonly (keyof Tuple & string)[];
}

/** As `fileLines`, with a JSON object on each line. It skips blank lines, and makes dead letters of bad ones. */
export function jsonLines<Tuple extends object = Record<string, unknown>>(
  path: string | undefined,
  options: JsonLinesOptions<Tuple>,
): NoInfer<Spout<Tuple>> {
  const fields: readonly string[] = options?.fields;
  if (!fields?.length) {
    throw new TopologyError(
      'jsonLines has no fields: name the keys to emit, as in { fields: ["id", "total"] }',
    );
  }
  return lineSpout({
    path: checkPath('jsonLines', path),
    fields,
    encoding: new Encoding(options.encoding ?? 'utf-8'),
    stripeBytes: STRIPE_BYTES,
    take(out, reader, splits) {
      const { offset } = reader;
      // Trimming also drops the byte order marks of files that were joined with cat.
      const text = reader.takeLine().trim();
      if (text === '') return false;
      let tuple;
      try {
        tuple = tupleFromJson(text, fields);
      } catch (error) {
        return reject(out, reader, offset, text, (error as Error).message);
      }
      try {
        return splits.emit(out, tuple);
      } catch (error) {
        return reject(out, reader, offset, text, `cannot be a tuple: ${(error as Error).message}`);
      }
    },
  }) as Spout as Spout<Tuple>;
}

async function reject(
  out: SpoutOutput<never>,
  reader: LineReader,
  byte: number,
  text: string,
  complaint: string,
): Promise<void> {
  const { file } = reader;
  // The line is taken, so a throw here would lose it.
  const line = await reader.lineNumber(byte).catch(() => undefined);
  if (line === 1 && OPENING.test(text)) {
    throw file.error(
      `it is one JSON document, and not JSON Lines: put each object on a line of its own, as "jq -c '.[]'" does for an array`,
    );
  }
  const place = line === undefined ? `the line at byte ${byte}` : `line ${line}`;
  out.reject(`${place} of ${JSON.stringify(file.path)} ${complaint}`, {
    file: file.path,
    line,
    byte,
    text: text.slice(0, MAX_SHOWN_CHARS),
  });
}
