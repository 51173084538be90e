import { MAX_TUPLE_BYTES } from '../../api/limits.js';
import type { Encoding } from './encoding.js';
import { InputFile } from './input-file.js';
import { nextStripe, type Range, type Share } from './stripes.js';

/** As UTF-8, whatever the file's encoding, so that a line always fits in a tuple. */
export const MAX_LINE_BYTES = MAX_TUPLE_BYTES - 1000;
/** UTF-16 takes up to twice as much, and four bytes more for a CRLF. */
const MAX_RAW_LINE_BYTES = 2 * MAX_LINE_BYTES + 4;
/** Read along with a stripe, as its last line usually ends soon after it. */
const OVERHANG_BYTES = 1024;
const HEAD_BYTES = 1024;
/** Further in than this, an error gives no line number: counting would keep the user waiting. */
const MAX_COUNTED_BYTES = 256 * 1024 * 1024;
const COUNTING_STEP_BYTES = 1024 * 1024;
const UNCOUNTED = { from: 0, line: 1 };
const CR = 0x0d;

/** Where the last line taken ends, and how long the file was when the task first opened it. */
export type LinePosition = readonly [offset: number, size: number];

/** Whole lines, and where in the file they start. */
interface Chunk {
  readonly start: number;
  readonly bytes: Buffer;
}

/** One task's lines of one file. It reads and decodes a stripe at a time. */
export class LineReader {
  private chunk: Chunk;
  private text = '';
  /** The start of the next line, in the chunk's bytes and in its text. */
  private byteIndex = 0;
  private textIndex = 0;
  private counted = UNCOUNTED;

  private constructor(
    readonly file: InputFile,
    private readonly encoding: Encoding,
    private readonly share: Share,
    /** Where the first line starts: after any byte order mark. */
    private readonly firstLine: number,
    offset: number,
  ) {
    this.chunk = { start: offset, bytes: Buffer.alloc(0) };
  }

  static async open(
    path: string,
    encoding: Encoding,
    share: Share,
    position: LinePosition | undefined,
  ): Promise<LineReader> {
    const file = await InputFile.open(path, position?.[1]);
    try {
      const head = await file.read(0, HEAD_BYTES);
      const other = encoding.contradictedBy(head);
      if (other) {
        throw file.error(`it starts as ${other} does, not ${encoding.name}: pass { encoding: "${other}" }`);
      }
      const firstLine = encoding.markBytes(head);
      const reader = new LineReader(file, encoding, share, firstLine, position?.[0] ?? firstLine);
      await reader.checkPosition();
      return reader;
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  get position(): LinePosition {
    return [this.offset, this.file.size];
  }

  /** Where the next line starts, while `hasLine`. */
  get offset(): number {
    return this.chunk.start + this.byteIndex;
  }

  get hasLine(): boolean {
    return this.textIndex < this.text.length;
  }

  /** Only while `hasLine`. */
  takeLine(): string {
    const { text, textIndex } = this;
    const lineFeed = text.indexOf('\n', textIndex);
    if (lineFeed === -1) {
      this.textIndex = text.length;
      this.byteIndex = this.chunk.bytes.length;
      return text.slice(textIndex);
    }
    this.textIndex = lineFeed + 1;
    this.byteIndex = this.encoding.lineEnd(this.chunk.bytes, this.byteIndex);
    return text.slice(textIndex, text.charCodeAt(lineFeed - 1) === CR ? lineFeed - 1 : lineFeed);
  }

  /** If there is still no line afterwards, the task's share has ended. A throw changes nothing. */
  async readChunk(): Promise<void> {
    let stripe = nextStripe(this.share, this.offset);
    for (; stripe.start < this.file.size; stripe = nextStripe(this.share, stripe.end)) {
      const chunk = await this.readLinesStartingIn(stripe);
      if (!chunk) continue;
      this.text = await this.decode(chunk);
      this.chunk = chunk;
      this.byteIndex = this.textIndex = 0;
      return;
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }

  /** Of the line that starts there, from 1. It counts on from the last answer, so that many cost little. */
  async lineNumber(start: number): Promise<number | undefined> {
    let { from, line } = start >= this.counted.from ? this.counted : UNCOUNTED;
    if (start - from > MAX_COUNTED_BYTES) return undefined;
    for (; from < start; from += COUNTING_STEP_BYTES) {
      const bytes = await this.file.read(from, Math.min(start, from + COUNTING_STEP_BYTES));
      for (let at = 0; (at = this.encoding.lineEnd(bytes, at)) !== -1;) line++;
    }
    this.counted = { from: start, line };
    return line;
  }

  private async checkPosition(): Promise<void> {
    const { file, encoding, offset } = this;
    if (offset === this.firstLine || offset === file.size) return;
    const isInside = offset > this.firstLine && offset < file.size;
    if (isInside && encoding.lineEnd(await file.read(offset - encoding.unitBytes, offset), 0) !== -1) return;
    throw file.error(
      `it has changed, for no line starts at byte ${offset}, where reading stopped: restore it, or start the topology afresh`,
    );
  }

  private async readLinesStartingIn({ start, end }: Range): Promise<Chunk | undefined> {
    const { file, encoding } = this;
    // A line starts in the stripe if a line feed starts in the same range, moved back by one unit.
    const base = start === this.firstLine ? start : start - encoding.unitBytes;
    let bytes = await file.read(base, end + OVERHANG_BYTES);
    const first = start === this.firstLine ? 0 : encoding.lineEnd(bytes, 0);
    if (first === -1 || base + first >= Math.min(end, file.size)) return undefined;

    let last: number;
    while ((last = encoding.lineEnd(bytes, end - encoding.unitBytes - base)) === -1) {
      const readTo = base + bytes.length;
      if (readTo === file.size) return { start: base + first, bytes: bytes.subarray(first) };
      if (readTo - end > MAX_RAW_LINE_BYTES) {
        throw await this.tooLong(this.linesOf({ start: base, bytes }).at(-1)!);
      }
      bytes = Buffer.concat([bytes, await file.read(readTo, readTo + bytes.length)]);
    }
    return { start: base + first, bytes: bytes.subarray(first, last) };
  }

  private async decode(chunk: Chunk): Promise<string> {
    const { encoding } = this;
    const text = encoding.decode(chunk.bytes);
    if (text === undefined) {
      const bad = this.linesOf(chunk).find(({ bytes }) => encoding.decode(bytes) === undefined) ?? chunk;
      throw this.file.error(
        `${await this.placeOf(bad)} is not valid ${encoding.name}: pass the file's own encoding, as in { encoding: "latin1" } or { encoding: "utf-16le" }`,
      );
    }
    if (chunk.start === this.firstLine && !text.includes('\n') && text.includes('\r')) {
      throw this.file.error(`its lines end in a lone CR: save it with LF or CRLF, as "tr '\\r' '\\n'" does`);
    }
    // A UTF-16 unit is at most three bytes of UTF-8. Only the last line can be longer than a stripe.
    if (text.length * 3 > MAX_LINE_BYTES) {
      const lastLine = text.slice(text.lastIndexOf('\n', text.length - 2) + 1).replace(/\r?\n$/, '');
      if (Buffer.byteLength(lastLine) > MAX_LINE_BYTES) throw await this.tooLong(this.linesOf(chunk).at(-1)!);
    }
    return text;
  }

  /** For finding the line to blame. */
  private linesOf({ start, bytes }: Chunk): Chunk[] {
    const lines: Chunk[] = [];
    for (let from = 0, to: number; from < bytes.length; from = to) {
      to = this.encoding.lineEnd(bytes, from);
      if (to === -1) to = bytes.length;
      lines.push({ start: start + from, bytes: bytes.subarray(from, to) });
    }
    return lines;
  }

  private async tooLong(line: Chunk): Promise<Error> {
    return this.file.error(
      `${await this.placeOf(line)} is over the limit of ${MAX_LINE_BYTES} bytes: break it up with LF or CRLF; a lone CR does not end a line`,
    );
  }

  private async placeOf({ start }: Chunk): Promise<string> {
    const line = await this.lineNumber(start);
    return line === undefined ? `the line at byte ${start}` : `line ${line} (at byte ${start})`;
  }
}
