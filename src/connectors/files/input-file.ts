import { open, stat, type FileHandle } from 'node:fs/promises';
import { fatal } from '../../api/errors.js';

const MISSING = 'there is no such file on this host: check the path, and that every host has the file';

/** Failures to open that no retry can mend. Others, such as too many open files, may pass. */
const LASTING_FAILURES = new Map([
  ['ENOENT', MISSING],
  ['ENOTDIR', MISSING],
  ['ENAMETOOLONG', MISSING],
  ['ELOOP', MISSING],
  ['EACCES', 'permission is denied: let the user that runs the workers read it'],
]);

/** The first `size` bytes of a file. What is appended later is not part of it. */
export class InputFile {
  private constructor(
    readonly path: string,
    private readonly handle: FileHandle,
    readonly size: number,
  ) {}

  /** `size` is what an earlier reader of the file found, if there was one. */
  static async open(path: string, size: number | undefined): Promise<InputFile> {
    try {
      // Before opening it, since opening a pipe waits for a writer.
      const stats = await stat(path);
      if (!stats.isFile()) {
        const kind = stats.isDirectory() ? 'a folder' : 'a pipe or a device';
        throw unreadable(path, `it is ${kind}: give the path of a file`);
      }
      if (size !== undefined && stats.size < size) throw shrunk(path, size, stats.size);
      return new InputFile(path, await open(path), size ?? stats.size);
    } catch (error) {
      const cause = LASTING_FAILURES.get((error as NodeJS.ErrnoException).code ?? '');
      throw cause ? unreadable(path, cause) : error;
    }
  }

  /** Exactly these bytes, or as many of them as lie within `size`. */
  async read(start: number, end: number): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(Math.min(end, this.size) - start);
    for (let filled = 0; filled < bytes.length;) {
      const { bytesRead } = await this.handle.read(bytes, filled, bytes.length - filled, start + filled);
      if (bytesRead === 0) throw shrunk(this.path, this.size, (await this.handle.stat()).size);
      filled += bytesRead;
    }
    return bytes;
  }

  error(cause: string): Error {
    return unreadable(this.path, cause);
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}

function shrunk(path: string, before: number, now: number): Error {
  return unreadable(
    path,
    `it has shrunk from ${before} to ${now} bytes since reading began: restore it, or start the topology afresh`,
  );
}

function unreadable(path: string, cause: string): Error {
  return fatal(`cannot read ${JSON.stringify(path)}: ${cause}`);
}
