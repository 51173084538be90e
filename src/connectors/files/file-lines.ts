import type { Spout } from '../../api/index.js';
import { Encoding } from './encoding.js';
import { fileSpout, type FileOptions } from './file-spout.js';
import { checkPath } from './file-pattern.js';
import { LineReader } from './line-reader.js';
import { STRIPE_BYTES } from './stripes.js';

export type FileLinesOptions = FileOptions;

type Line = { line: string };

/**
 * Emits each line of a text file, or of the files that match a glob, without its LF or CRLF; a lone CR is part
 * of its line, unless the file has no LF. The tasks share each file. Gzip is unpacked. A relative path starts from
 * the submitter's folder, and "-" is standard input.
 */
export function fileLines(path: string | undefined, options: FileLinesOptions = {}): Spout<Line> {
  return stripedLines(checkPath('fileLines', path), options, STRIPE_BYTES);
}

export function stripedLines(path: string, options: FileOptions, stripeBytes: number): Spout<Line> {
  return fileSpout<LineReader>(
    path,
    { ...options, stripeBytes },
    {
      fields: ['line'],
      encoding: new Encoding(options.encoding ?? 'utf-8'),
      open: (input) => new LineReader(input),
      take: (out, reader, emitter) => emitter.emit(out, { line: reader.takeLine() }),
    },
  ) as Spout<Line>;
}
