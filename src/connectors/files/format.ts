import type { SpoutOutput } from '../../api/index.js';
import type { Content } from './content.js';
import type { Encoding } from './encoding.js';
import { unlessLineFeed, withLineFeeds, type LineEndTest } from './line-ends.js';
import { firstLineOf, MAX_SHOWN_BYTES, type ReaderInput, type RecordReader } from './record-reader.js';
import type { Share } from './stripes.js';

export type Tuple = Record<string, unknown>;
export type Out = SpoutOutput<Tuple>;

/** Emits a tuple of the file that is being read, in that file's split. */
export interface Emitter {
  emit(out: Out, tuple: Tuple): void;
}

/** How text becomes tuples: as lines, JSON Lines or CSV. */
export interface Format<Reader extends RecordReader = RecordReader> {
  readonly fields: readonly string[];
  readonly encoding: Encoding;
  readonly endsLinesInCr?: LineEndTest;
  /** Undefined if the file has no header yet. */
  open(input: ReaderInput): Reader | Promise<Reader | undefined>;
  /** Completes "the file …", if it seems not to repeat the header of the one that it has replaced. */
  lacksHeader?(reader: Reader, before: Reader): string | undefined;
  /** Takes the reader's next record, and deals with it. False if there was nothing in it to emit or reject. */
  take(out: Out, reader: Reader, emitter: Emitter): void | false | Promise<void>;
}

/** Where one task's records come from: files as they were, files as they grow, or standard input. */
export interface Source extends Emitter {
  readonly reader: RecordReader | undefined;
  readonly position: unknown;
  /** The share of the input that has been read, where its size is known. */
  readonly progress?: number | undefined;
  /** The splits of event time that have not ended. */
  readonly splits: readonly string[];
  /** Reads more records into `reader`, or else makes one dead letter, finds nothing new, or ends. A throw loses nothing. */
  readOn(out: Out): Promise<'records' | 'rejected' | 'nothing' | 'ended'>;
  close(): Promise<void>;
}

/** Closes the file unless it gives a reader. */
export async function openReader(
  format: Format,
  file: Content,
  share: Share,
  offset: number,
): Promise<RecordReader | undefined> {
  const { encoding, endsLinesInCr = unlessLineFeed } = format;
  let reader: RecordReader | undefined;
  try {
    const firstLine = await firstLineOf(file, encoding);
    const text = await withLineFeeds({ file, encoding, firstLine }, endsLinesInCr);
    reader = await format.open({
      file: text,
      encoding,
      share,
      firstLine,
      offset: Math.max(offset, firstLine),
    });
    return reader;
  } finally {
    if (!reader) await file.close();
  }
}

/** Makes a dead letter of a record that has been taken. `complaint` completes "line 7 of the file …". */
export async function rejectRecord(
  out: Out,
  reader: RecordReader,
  byte: number,
  text: string,
  complaint: string,
): Promise<void> {
  const { path } = reader.file;
  // The record is taken, so a throw here would lose it.
  const line = await reader.lineNumber(byte).catch(() => undefined);
  const place = line === undefined ? `the line at byte ${byte}` : `line ${line}`;
  out.reject(`${place} of ${JSON.stringify(path)} ${complaint}`, {
    file: path,
    line,
    byte,
    text: text.slice(0, MAX_SHOWN_BYTES),
  });
}
