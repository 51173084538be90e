/**
 * Exactly once, with no lock: before a batch is written, a note says where it starts, and afterwards another says
 * that it is done. Whoever is offered an unfinished batch again writes the same bytes to the same place. That
 * completes a torn write, and makes harmless a frozen worker that wakes.
 */
import { existsSync } from 'node:fs';
import { constants, mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { constants as zlib, gunzipSync, gzip } from 'node:zlib';
import { fatal, stuckOn, type SinkBatch, type SinkId, type Task } from '../../api/index.js';
import { isJson, MAX_TUPLE_BYTES } from '../../toolkit.js';
import { BatchNotes, notesFolderOf, syncFolder, type BatchId, type Note } from './batch-notes.js';
import { fingerprintOf, hasFingerprint, readBytes, type Fingerprint } from './fingerprint.js';
import { isGzip } from './gzip.js';
import { InputFile } from './input-file.js';
import type { OutputFormat } from './output-format.js';
import { WriteMarker } from './write-marker.js';

const LINE_FEED = Buffer.from('\n');
/** JSON takes up to six bytes for one. */
const MAX_WRITTEN_LINE_BYTES = 6 * MAX_TUPLE_BYTES;
/** Enough for a header of thousands of columns. */
export const START_BYTES = 64 * 1024;

const gzipped = promisify(gzip);

const LASTING_FAILURES = new Map([
  ['EISDIR', 'it is a folder: give the path of a file'],
  ['EACCES', 'permission is denied: let the user that runs the workers write there'],
]);

/** A file that one task adds lines to. It is opened for each batch, so that it can be rotated. In gzip, each batch is a member. */
export class OutputFile {
  private readonly notes: BatchNotes;
  /** The file as the last batch left it. */
  private written: (Fingerprint & { id: string }) | undefined;
  /** The unfinished batch that the operator has agreed to have written anew. */
  private skipped: number | undefined;

  private readonly isGzip: boolean;
  /** Absent if a torn line can be blanked. */
  private readonly marker: WriteMarker | undefined;

  private constructor(
    readonly path: string,
    private readonly format: OutputFormat,
    private readonly task: Pick<Task, 'report' | 'topology'>,
    notesFolder: string,
  ) {
    this.notes = new BatchNotes(path, notesFolder, task.topology);
    this.isGzip = path.endsWith('.gz');
    if (this.isGzip || !format.blanksTornLines) this.marker = new WriteMarker(notesFolder);
  }

  static async create(
    path: string,
    format: OutputFormat,
    task: Pick<Task, 'report' | 'topology'>,
    notesFolder = notesFolderOf(path),
  ): Promise<OutputFile> {
    const output = new OutputFile(path, format, task, notesFolder);
    try {
      const isNew = !existsSync(path);
      await output.withFile('a+', (file, size) => output.begin(file, size, isNew));
    } catch (error) {
      const cause = LASTING_FAILURES.get((error as NodeJS.ErrnoException).code ?? '');
      throw cause ? fatal(`cannot write ${JSON.stringify(path)}: ${cause}`) : error;
    }
    return output;
  }

  async lastCommitted(id: SinkId): Promise<number | undefined> {
    const notes = await this.notes.of(id);
    return notes.length > 0 ? Math.max(...notes.map(({ checkpoint }) => checkpoint)) : undefined;
  }

  async write(batch: SinkBatch<object>): Promise<void> {
    const { id } = batch;
    if (!id) return this.withFile('a+', (file, size) => this.append(file, size, batch));
    const flags = constants.O_RDWR | constants.O_CREAT;
    while (!(await this.withFile(flags, (file, size) => this.tryBatch(file, size, batch, id))));
  }

  /** True if the file now holds whole batches and something, and no batch will be offered for it again. */
  makeWhole(id: SinkId): Promise<boolean> {
    return this.withFile('a+', async (file, size) => {
      const notes = await this.notes.of(id);
      const latest = Math.max(...notes.map(({ checkpoint }) => checkpoint));
      if (notes.length > 0 && !notes.some(({ checkpoint, done }) => done && checkpoint === latest))
        return false;
      await syncFolder(this.notes.folder);
      return ((await this.marker?.cutTornWrite(file, size)) ?? size) > 0;
    });
  }

  private async begin(file: FileHandle, size: number, isNew: boolean): Promise<void> {
    const { preamble } = this.format;
    if (size > 1 && isGzip(await readBytes(file, 0, 2)) !== this.isGzip) {
      const fault = this.isGzip
        ? 'is not gzip, though its name ends in ".gz"'
        : 'is gzip, and its name lacks ".gz"';
      throw fatal(`cannot write ${JSON.stringify(this.path)}: it ${fault}: give the sink another file`);
    }
    if (!isNew || size > 0 || preamble === undefined || (preamble === '' && !this.isGzip)) return;
    await file.writeFile(await this.encode(preamble));
    await file.datasync();
  }

  private async append(file: FileHandle, size: number, batch: SinkBatch<object>): Promise<void> {
    const start = (await this.marker?.cutTornWrite(file, size)) ?? size;
    const lines = await this.bytesOf(batch, file, start);
    const bytes = await this.onNewLine(file, start, lines);
    const wasTorn = bytes !== lines && !this.marker && (await this.blankTornLine(file, start));
    const added = wasTorn ? lines : bytes;
    await this.marked(file, start, start + added.length, async () => {
      await file.writeFile(added);
      await this.settle(file, start + added.length);
    });
  }

  /** False if the batch is still to be written, at the file's new end. */
  private async tryBatch(
    file: FileHandle,
    size: number,
    batch: SinkBatch<object>,
    id: BatchId,
  ): Promise<boolean> {
    // The size was taken before the notes are read. If they lack this batch, none of it is in that size.
    const notes = await this.notes.of(id);
    const own = notes.filter(({ checkpoint }) => checkpoint === id.checkpoint);
    if (notes.some(({ checkpoint }) => checkpoint > id.checkpoint) || own.some(({ done }) => done))
      return true;
    // A write that is torn, and not of this batch, is of an earlier run and will never be completed.
    const start = own[0]?.start ?? (await this.marker?.cutTornWrite(file, size)) ?? size;
    const bytes = await this.onNewLine(file, start, await this.bytesOf(batch, file, start));
    const note = await this.notes.begin(id, start, notes);

    const notedAt = await this.notes.timeOf(note);
    // Another writer has overtaken this one, and the notes will show how far it has come.
    if (notedAt === undefined) return false;

    // A byte before the batch that is not zero, as the last of a gzip member mostly is.
    const witness = (): Promise<Buffer> =>
      readBytes(file, this.isGzip ? 0 : Math.max(0, start - 1), Math.min(1, start));
    const [before] = await witness();
    const isNew = own.length === 0;
    if (!(await fits(file, start, bytes)) || (!isNew && (await this.wasEmptied(file, notedAt)))) {
      if (!isNew && this.skipped !== id.checkpoint) throw this.inDoubt(note);
      await this.notes.remove([note]);
      return false;
    }
    let wasTruncated = false;
    await this.marked(file, start, start + bytes.length, async () => {
      for (let done = 0; done < bytes.length;)
        done += (await file.write(bytes, done, bytes.length - done, start + done)).bytesWritten;
      // Had the file been truncated just before the write, it now holds only zeros and the batch.
      wasTruncated = Boolean(before) && (await witness())[0] === 0;
      await (wasTruncated ? file.truncate(0) : this.settle(file, start + bytes.length));
    });
    await (wasTruncated ? this.notes.remove([note]) : this.notes.finish(note));
    return !wasTruncated;
  }

  private marked(file: FileHandle, start: number, end: number, write: () => Promise<void>): Promise<void> {
    return this.marker ? this.marker.around(file, start, end, write) : write();
  }

  /** The batch as it is to be written at `start`. It depends on nothing that lies after that. */
  private async bytesOf(batch: SinkBatch<object>, file: FileHandle, start: number): Promise<Buffer> {
    const firstLine = async (): Promise<string | undefined> => {
      // Text is seldom packed to less than a quarter, and what unpacks to more takes longer.
      const bytes = await readBytes(file, 0, Math.min(start, this.isGzip ? START_BYTES / 4 : START_BYTES));
      const isPacked = this.isGzip && bytes.length > 0;
      return (
        (isPacked ? gunzipSync(bytes, { finishFlush: zlib.Z_SYNC_FLUSH }) : bytes).toString() || undefined
      );
    };
    const text = await this.format.text(batch, firstLine, JSON.stringify(this.path));
    return text === '' ? Buffer.alloc(0) : this.encode(text);
  }

  private async encode(text: string): Promise<Buffer> {
    return this.isGzip ? gzipped(text) : Buffer.from(text);
  }

  /** What was there may end in the middle of a line. */
  private async onNewLine(file: FileHandle, start: number, lines: Buffer): Promise<Buffer> {
    const isClean = start === 0 || this.isGzip || LINE_FEED.equals(await readBytes(file, start - 1, 1));
    return isClean ? lines : Buffer.concat([LINE_FEED, lines]);
  }

  /** An empty file that is newer than the note has been rotated or truncated since. */
  private async wasEmptied(file: FileHandle, notedAt: number): Promise<boolean> {
    const { size, mtimeMs } = await file.stat();
    return size === 0 && mtimeMs > notedAt;
  }

  private inDoubt({ checkpoint, start }: Note): Error {
    return stuckOn(
      { file: this.path, byte: start },
      `${JSON.stringify(this.path)} was rotated or changed after a batch was begun at byte ${start}, and before it was known to be whole: put the file back, or skip to write the whole batch at its end, which repeats any of its lines that the old file holds`,
      () => (this.skipped = checkpoint),
    );
  }

  /**
   * A crash can cut a line short. Its tuple comes again, so the piece is turned into spaces, which JSON allows
   * before the next object. Unlike truncating, that cannot harm later lines if a frozen worker does it late.
   */
  private async blankTornLine(file: FileHandle, size: number): Promise<boolean> {
    const length = Math.min(size, MAX_WRITTEN_LINE_BYTES);
    const tail = await readBytes(file, size - length, length);
    const piece = tail.subarray(tail.lastIndexOf(LINE_FEED) + 1);
    const text = piece.toString();
    if (!/^ *(\{"|\{?$)/.test(text) || isJson(text)) return false;
    // A file that is open for appending takes no writes elsewhere.
    const again = await open(this.path, 'r+');
    try {
      if ((await again.stat()).ino !== (await file.stat()).ino) return false;
      await again.write(Buffer.alloc(piece.length, ' '), 0, piece.length, size - piece.length);
      return true;
    } finally {
      await again.close();
    }
  }

  private async withFile<T>(
    flags: string | number,
    write: (file: FileHandle, size: number) => Promise<T>,
  ): Promise<T> {
    await mkdir(dirname(this.path), { recursive: true });
    const file = await open(this.path, flags);
    try {
      const { size } = await file.stat();
      if (size === 0) await syncFolder(dirname(this.path));
      return await write(file, size);
    } finally {
      await file.close();
    }
  }

  /** Syncs a write that ends at `end`. Rotating by copy and truncate drops what is written between the two. */
  private async settle(file: FileHandle, end: number): Promise<void> {
    const before = this.written;
    const { ino, birthtimeMs } = await file.stat();
    // The inode of a deleted file is soon used again.
    const now = { id: `${ino} ${birthtimeMs}`, ...(await fingerprintOf(file, end)) };
    if (now.id === before?.id && !(await hasFingerprint(file, before))) await this.checkCopied(before);
    await file.datasync();
    this.written = now;
  }

  private async checkCopied({ size, digest }: Fingerprint): Promise<void> {
    const copy = await InputFile.find({ path: this.path, size, digest });
    if (copy) return copy.close();
    this.task.report(
      new Error(
        `${JSON.stringify(this.path)} was emptied or cut short while it was being written, and no file beside it holds all of its ${size} bytes, so lines may be lost: rotate it by renaming`,
      ),
    );
  }
}

/** Whether the file reaches `start`, and holds nothing after it but these bytes. */
async function fits(file: FileHandle, start: number, bytes: Buffer): Promise<boolean> {
  const present = await readBytes(file, start, bytes.length);
  // A power cut can leave zeros where a write was under way.
  return (await file.stat()).size >= start && present.every((byte, at) => byte === bytes[at] || byte === 0);
}
