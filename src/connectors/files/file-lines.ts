import { TopologyError } from '../../api/errors.js';
import type { SpoutOutput } from '../../api/output.js';
import { spout, type Spout } from '../../api/spout.js';
import type { Task } from '../../api/task.js';
import { Encoding } from './encoding.js';
import { LineReader, type LinePosition } from './line-reader.js';
import { STRIPE_BYTES } from './stripes.js';

export interface FileLinesOptions {
  /** Any name that TextDecoder knows, such as "utf-16le", "latin1" or "shift_jis". "utf-8" by default. */
  readonly encoding?: string | undefined;
}

type Line = { line: string };

/**
 * Emits each line of a text file, without its LF or CRLF; a lone CR is part of its line. The tasks share the
 * file, as it was when they first opened it. A relative path starts from the submitter's folder.
 */
export function fileLines(path: string | undefined, options: FileLinesOptions = {}): Spout<Line> {
  if (!path) {
    throw new TopologyError('fileLines has no path: pass one, for example with --arg input=FILE');
  }
  return stripedLines(path, new Encoding(options.encoding ?? 'utf-8'), STRIPE_BYTES);
}

export function stripedLines(path: string, encoding: Encoding, stripeBytes: number): Spout<Line> {
  return spout({
    fields: ['line'],
    open(task: Task<LinePosition>) {
      const share = { index: task.index, count: task.count, stripeBytes };
      return LineReader.open(task.resolvePath(path), encoding, share, task.position);
    },
    nextTuple: (out: SpoutOutput<Line>, reader) =>
      reader.hasLine ? out.emit({ line: reader.takeLine() }) : readAndEmit(out, reader),
    position: (reader) => reader.position,
    close: (reader) => reader.close(),
  });
}

async function readAndEmit(out: SpoutOutput<Line>, reader: LineReader): Promise<void> {
  await reader.readChunk();
  if (reader.hasLine) out.emit({ line: reader.takeLine() });
  else out.end();
}
