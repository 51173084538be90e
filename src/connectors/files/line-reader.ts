import { MAX_TUPLE_BYTES } from '../../toolkit.js';
import type { Encoding } from './encoding.js';
import type { InputFile } from './input-file.js';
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

/** A dead letter must fit in a message, along with its place and its error. */
const MAX_SHOWN_BYTES = 100_000;

const FAULTS = {
  encoding: `pass the file's own encoding, as in { encoding: "latin1" } or { encoding: "utf-16le" }`,
  length: 'break it up with LF or CRLF (a lone CR does not end a line)',
};

/** A line that cannot be given as text. All the task's lines before it have been taken. */
export class BadLine extends Error {
  constructor(
    message: string,
    readonly remedy: string,
    readonly record: { file: string; line: number | undefined; byte: number; bytes: Buffer },
    /** Where the next line starts. */
    readonly end: number,
  ) {
    super(message);
  }
}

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

  /** Undefined if no line starts at `offset`, so that the file has changed. It then closes the file. */
  static async open(
    file: InputFile,
    encoding: Encoding,
    share: Share,
    offset: number,
  ): Promise<LineReader | undefined> {
    let reader: LineReader | undefined;
    try {
      const head = await file.read(0, HEAD_BYTES);
      const other = encoding.contradictedBy(head);
      if (other) {
        throw file.error(`it starts as ${other} does, not ${encoding.name}: pass { encoding: "${other}" }`);
      }
      const firstLine = encoding.markBytes(head);
      const startsLine =
        offset <= firstLine ||
        encoding.lineEnd(await file.read(offset - encoding.unitBytes, offset), 0) !== -1;
      if (startsLine) reader = new LineReader(file, encoding, share, firstLine, Math.max(offset, firstLine));
      return reader;
    } finally {
      if (!reader) await file.close();
    }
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
    const { file, share } = this;
    let chunk: Chunk | undefined;
    let stripe = nextStripe(share, this.offset);
    for (; !chunk && stripe.start < file.size; stripe = nextStripe(share, stripe.end))
      chunk = await this.readLinesStartingIn({ start: stripe.start, end: Math.min(stripe.end, file.size) });
    await file.verify();
    if (!chunk) return;

    let text = this.decode(chunk);
    while (typeof text !== 'string') {
      const bad: Chunk = this.linesOf(chunk).find((line) => typeof this.decode(line) !== 'string') ?? chunk;
      if (bad.start === chunk.start) throw await this.badLine(bad);
      chunk = { start: chunk.start, bytes: chunk.bytes.subarray(0, bad.start - chunk.start) };
      text = this.decode(chunk);
    }
    this.moveTo(chunk.start);
    this.chunk = chunk;
    this.text = text;
  }

  /** `offset` is where a line starts. */
  moveTo(offset: number): void {
    this.chunk = { start: offset, bytes: Buffer.alloc(0) };
    this.text = '';
    this.byteIndex = this.textIndex = 0;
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

  /** A line that was half written when the file was listed is read to its end. One that is too long is cut. */
  private async readLinesStartingIn({ start, end }: Range): Promise<Chunk | undefined> {
    const { file, encoding } = this;
    // A line starts in the stripe if a line feed starts in the same range, moved back by one unit.
    const base = start === this.firstLine ? start : start - encoding.unitBytes;
    let bytes = await file.read(base, end + OVERHANG_BYTES);
    const first = start === this.firstLine ? 0 : encoding.lineEnd(bytes, 0);
    if (first === -1 || base + first >= end) return undefined;

    let last: number;
    while ((last = encoding.lineEnd(bytes, Math.max(0, end - encoding.unitBytes - base))) === -1) {
      const readTo = base + bytes.length;
      const more = await file.read(readTo, readTo + bytes.length);
      if (more.length === 0 || readTo - end > MAX_RAW_LINE_BYTES)
        return { start: base + first, bytes: bytes.subarray(first) };
      bytes = Buffer.concat([bytes, more]);
    }
    return { start: base + first, bytes: bytes.subarray(first, last) };
  }

  private decode({ start, bytes }: Chunk): string | { fault: keyof typeof FAULTS } {
    const text = this.encoding.decode(bytes);
    if (text === undefined) return { fault: bytes.length > MAX_RAW_LINE_BYTES ? 'length' : 'encoding' };
    if (start === this.firstLine && !text.includes('\n') && text.includes('\r')) {
      throw this.file.error(`its lines end in a lone CR: save it with LF or CRLF, as "tr '\\r' '\\n'" does`);
    }
    // A UTF-16 unit is at most three bytes of UTF-8. Only the last line can be longer than a stripe.
    if (text.length * 3 > MAX_LINE_BYTES) {
      const lastLine = text.slice(text.lastIndexOf('\n', text.length - 2) + 1).replace(/\r?\n$/, '');
      if (Buffer.byteLength(lastLine) > MAX_LINE_BYTES) return { fault: 'length' };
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

  private async badLine({ start, bytes }: Chunk): Promise<BadLine> {
    const { file, encoding } = this;
    const { fault } = this.decode({ start, bytes }) as { fault: keyof typeof FAULTS };
    const line = await this.lineNumber(start);
    const place = line === undefined ? `the line at byte ${start}` : `line ${line} (at byte ${start})`;
    const complaint =
      fault === 'length' ? `is over the limit of ${MAX_LINE_BYTES} bytes` : `is not valid ${encoding.name}`;
    return new BadLine(
      `cannot read ${JSON.stringify(file.path)}: ${place} ${complaint}`,
      FAULTS[fault],
      { file: file.path, line, byte: start, bytes: bytes.subarray(0, MAX_SHOWN_BYTES) },
      await this.endOfLine(start, bytes),
    );
  }

  /** `bytes` are the line's first ones. */
  private async endOfLine(start: number, bytes: Buffer): Promise<number> {
    for (; bytes.length > 0; bytes = await this.file.read(start, start + COUNTING_STEP_BYTES)) {
      const end = this.encoding.lineEnd(bytes, 0);
      if (end !== -1) return start + end;
      start += bytes.length;
    }
    return start;
  }
}
