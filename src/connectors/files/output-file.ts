/**
 * Exactly once, with no lock: before a batch is written, an empty file in a hidden folder beside the output
 * notes in its name where the batch starts. Whoever is offered that batch again writes the same bytes to the
 * same place. That completes a torn write, and makes harmless a frozen worker that wakes.
 */
import { constants, mkdir, open, readdir, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fatal } from '../../api/errors.js';
import type { CommitBatch } from '../../api/state.js';

const FORMAT = 1;
const LINE_FEED = Buffer.from('\n');

const LASTING_FAILURES = new Map([
  ['EISDIR', 'it is a folder: give the path of a file'],
  ['EACCES', 'permission is denied: let the user that runs the workers write there'],
]);

type BatchId = CommitBatch<unknown>['id'];

interface Note {
  readonly name: string;
  readonly checkpoint: number;
  readonly start: number;
}

/** A file that one task adds lines to. It is opened for each batch, so that it can be rotated. */
export class OutputFile {
  private readonly notesFolder: string;

  private constructor(private readonly path: string) {
    this.notesFolder = join(dirname(path), `.${basename(path)}.commits`);
  }

  static async create(path: string): Promise<OutputFile> {
    const output = new OutputFile(path);
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, '', { flag: 'a' });
    } catch (error) {
      const cause = LASTING_FAILURES.get((error as NodeJS.ErrnoException).code ?? '');
      throw cause ? output.error(cause) : error;
    }
    await syncFolder(dirname(path));
    return output;
  }

  append(lines: Buffer): Promise<void> {
    return this.withFile('a+', async (file, size) => file.writeFile(await onNewLine(file, size, lines)));
  }

  appendOnce(lines: Buffer, id: BatchId): Promise<void> {
    // The size is taken before the notes are read. If they lack this batch, none of it is in that size.
    return this.withFile(constants.O_RDWR | constants.O_CREAT, async (file, size) => {
      const notes = await this.notesOf(id);
      if (notes.some(({ checkpoint }) => checkpoint > id.checkpoint)) return;
      const start = notes.find(({ checkpoint }) => checkpoint === id.checkpoint)?.start ?? size;
      await this.note(id, start, notes);

      const bytes = await onNewLine(file, start, lines);
      const present = await read(file, start, bytes.length);
      // A power cut can leave zeros where a write was under way.
      if ((await file.stat()).size < start || present.some((byte, at) => byte !== bytes[at] && byte !== 0)) {
        throw this.error(
          `something else has changed it from byte ${start} on: restore it, or start the topology afresh`,
        );
      }
      for (let done = 0; done < bytes.length;) {
        done += (await file.write(bytes, done, bytes.length - done, start + done)).bytesWritten;
      }
    });
  }

  private async withFile(
    flags: string | number,
    write: (file: FileHandle, size: number) => Promise<void>,
  ): Promise<void> {
    const file = await open(this.path, flags);
    try {
      await write(file, (await file.stat()).size);
      await file.datasync();
    } finally {
      await file.close();
    }
  }

  private async notesOf({ run, task }: BatchId): Promise<Note[]> {
    if (await mkdir(this.notesFolder, { recursive: true })) await syncFolder(dirname(this.path));
    return (await readdir(this.notesFolder)).flatMap((name) => {
      const [format, itsRun, component, index, checkpoint, start] = name.split('.');
      if (format !== String(FORMAT) || itsRun !== run) return [];
      const writer = `${component}/${index}`;
      if (writer !== task)
        throw this.error(`both ${writer} and ${task} write to it: give each a path of its own`);
      return { name, checkpoint: Number(checkpoint), start: Number(start) };
    });
  }

  private async note({ run, task, checkpoint }: BatchId, start: number, earlier: Note[]): Promise<void> {
    const name = [FORMAT, run, ...task.split('/'), checkpoint, start].join('.');
    await writeFile(join(this.notesFolder, name), '');
    await syncFolder(this.notesFolder);
    for (const old of earlier)
      if (old.checkpoint < checkpoint) await rm(join(this.notesFolder, old.name), { force: true });
  }

  private error(cause: string): Error {
    return fatal(`cannot write ${JSON.stringify(this.path)}: ${cause}`);
  }
}

/** What was there may end in the middle of a line. */
async function onNewLine(file: FileHandle, start: number, lines: Buffer): Promise<Buffer> {
  const isClean = start === 0 || LINE_FEED.equals(await read(file, start - 1, 1));
  return isClean ? lines : Buffer.concat([LINE_FEED, lines]);
}

async function read(file: FileHandle, start: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start);
  return buffer.subarray(0, bytesRead);
}

async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder.
  if (process.platform === 'win32') return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}
