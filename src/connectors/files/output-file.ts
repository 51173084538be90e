/**
 * Exactly once, with no lock: before a batch is written, a note says where it starts, and afterwards another says
 * that it is done. Whoever is offered an unfinished batch again writes the same bytes to the same place. That
 * completes a torn write, and makes harmless a frozen worker that wakes.
 */
import { constants, mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fatal, stuckOn, type SinkId } from '../../api/index.js';
import { MAX_TUPLE_BYTES } from '../../toolkit.js';
import { BatchNotes, syncFolder, type BatchId, type Note } from './batch-notes.js';
import { fingerprintOf, hasFingerprint, readBytes, type Fingerprint } from './fingerprint.js';
import { InputFile } from './input-file.js';

const LINE_FEED = Buffer.from('\n');
/** JSON takes up to six bytes for one. */
const MAX_WRITTEN_LINE_BYTES = 6 * MAX_TUPLE_BYTES;

const LASTING_FAILURES = new Map([
  ['EISDIR', 'it is a folder: give the path of a file'],
  ['EACCES', 'permission is denied: let the user that runs the workers write there'],
]);

/** A file that one task adds lines to. It is opened for each batch, so that it can be rotated. */
export class OutputFile {
  private readonly notes: BatchNotes;
  /** The file as the last batch left it. */
  private written: (Fingerprint & { id: string }) | undefined;
  /** The unfinished batch that the operator has agreed to have written anew. */
  private skipped: number | undefined;

  private constructor(
    private readonly path: string,
    private readonly report: (error: Error) => void,
  ) {
    this.notes = new BatchNotes(path);
  }

  static async create(path: string, report: (error: Error) => void): Promise<OutputFile> {
    const output = new OutputFile(path, report);
    try {
      await output.withFile('a+', async () => {});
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

  append(lines: Buffer): Promise<void> {
    return this.withFile('a+', async (file, size) => {
      const bytes = await onNewLine(file, size, lines);
      const wasTorn = bytes !== lines && (await this.blankTornLine(file, size));
      const added = wasTorn ? lines : bytes;
      await file.writeFile(added);
      await this.settle(file, size + added.length);
    });
  }

  async appendOnce(lines: Buffer, id: BatchId): Promise<void> {
    const flags = constants.O_RDWR | constants.O_CREAT;
    while (!(await this.withFile(flags, (file, size) => this.tryBatch(file, size, lines, id))));
  }

  /** False if the batch is still to be written, at the file's new end. */
  private async tryBatch(file: FileHandle, size: number, lines: Buffer, id: BatchId): Promise<boolean> {
    // The size was taken before the notes are read. If they lack this batch, none of it is in that size.
    const notes = await this.notes.of(id);
    const own = notes.filter(({ checkpoint }) => checkpoint === id.checkpoint);
    if (notes.some(({ checkpoint }) => checkpoint > id.checkpoint) || own.some(({ done }) => done))
      return true;
    const note = await this.notes.begin(id, own[0]?.start ?? size, notes);
    const { start } = note;

    const bytes = await onNewLine(file, start, lines);
    const lastByte = (): Promise<Buffer> => readBytes(file, Math.max(0, start - 1), Math.min(1, start));
    const [before] = await lastByte();
    const isNew = own.length === 0;
    if (!(await fits(file, start, bytes)) || (!isNew && (await this.wasEmptied(file, note)))) {
      if (!isNew && this.skipped !== id.checkpoint) throw this.inDoubt(note);
      await this.notes.remove([note]);
      return false;
    }
    for (let done = 0; done < bytes.length;)
      done += (await file.write(bytes, done, bytes.length - done, start + done)).bytesWritten;
    // Had the file been truncated just before the write, it now holds only zeros and the batch.
    if (before && (await lastByte())[0] === 0) {
      await file.truncate(0);
      await this.notes.remove([note]);
      return false;
    }
    await this.settle(file, start + bytes.length);
    await this.notes.finish(note);
    return true;
  }

  /** An empty file that is newer than the note has been rotated or truncated since. */
  private async wasEmptied(file: FileHandle, note: Note): Promise<boolean> {
    const { size, mtimeMs } = await file.stat();
    return size === 0 && mtimeMs > (await this.notes.timeOf(note));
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
    this.report(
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

/** What was there may end in the middle of a line. */
async function onNewLine(file: FileHandle, start: number, lines: Buffer): Promise<Buffer> {
  const isClean = start === 0 || LINE_FEED.equals(await readBytes(file, start - 1, 1));
  return isClean ? lines : Buffer.concat([LINE_FEED, lines]);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
