import type { Spout } from '../../api/index.js';
import { Encoding } from './encoding.js';
import { checkPath, lineSpout } from './line-spout.js';
import { STRIPE_BYTES } from './stripes.js';

export interface FileLinesOptions {
  /** Any name that TextDecoder knows, such as "utf-16le", "latin1" or "shift_jis". "utf-8" by default. */
  readonly encoding?: string | undefined;
}

type Line = { line: string };

/**
 * Emits each line of a text file, or of the files that match a glob, without its LF or CRLF; a lone CR is part
 * of its line. The tasks share each file, as it was when they first started. A relative path starts from the
 * submitter's folder.
 */
export function fileLines(path: string | undefined, options: FileLinesOptions = {}): Spout<Line> {
  return stripedLines(checkPath('fileLines', path), new Encoding(options.encoding ?? 'utf-8'), STRIPE_BYTES);
}

export function stripedLines(path: string, encoding: Encoding, stripeBytes: number): Spout<Line> {
  return lineSpout({
    path,
    fields: ['line'],
    encoding,
    stripeBytes,
    take: (out, reader, splits) => splits.emit(out, { line: reader.takeLine() }),
  }) as Spout<Line>;
}
