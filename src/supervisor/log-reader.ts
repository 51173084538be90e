import { open, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { LogChunk, LogCursor, SlotExtent } from '../cluster/messages/logs.js';
import type { Clock } from '../platform/clock.js';
import { entriesOf, unlessMissing } from '../platform/folders.js';

/** A chunk fits in an answer even if it is not UTF-8, so that each byte becomes three. */
const CHUNK_BYTES = 256 * 1024;
const HEAD_BYTES = 256;
/** A last line that has had no end for this long will get none. */
const UNENDED_MS = 1000;
const NEWLINE = 0x0a;
const EMPTY = 0;

/** One of a slot's two log files: the current one, or the rotated one. */
interface LogFile {
  readonly handle: FileHandle;
  /** A checksum of its first line, which identifies it across a rotation. */
  readonly head: number;
  readonly size: number;
  readonly modifiedAt: number;
}

/** Reads the logs in a supervisor's folder, while their workers write and rotate them. */
export class LogReader {
  constructor(
    private readonly folder: string,
    private readonly clock: Clock,
  ) {}

  async slots(topology: string, lines: number | undefined): Promise<SlotExtent[]> {
    const names = await entriesOf(join(this.folder, topology));
    const extents: SlotExtent[] = [];
    for (const slot of names.flatMap((name) => /^slot-(\d+)\.log$/.exec(name)?.[1] ?? []).map(Number)) {
      await this.withFiles(topology, slot, async (files) => {
        const { head, size } = files.at(-1) ?? { head: EMPTY, size: 0 };
        const start = lines === undefined ? { head, offset: 0 } : await startOfLast(files, lines);
        extents.push({ slot, start, end: { head, offset: size } });
      });
    }
    return extents;
  }

  read(topology: string, slot: number, from: LogCursor): Promise<LogChunk> {
    return this.withFiles(topology, slot, async (files) => {
      const nothing = { text: '', next: from, more: false, skipped: false, modifiedAt: this.clock.now() };
      const found = from.head === EMPTY ? files.at(-1) : files.find(({ head }) => head === from.head);
      const file = found ?? files[0];
      if (!file) return nothing;
      const offset = found ? from.offset : 0;
      const bytes = await readAt(file.handle, offset, CHUNK_BYTES);
      if ((await headOf(file.handle)) !== file.head) return { ...nothing, more: true };

      const following = files[files.indexOf(file) + 1];
      const full = bytes.length === CHUNK_BYTES;
      const ended = !full && (following !== undefined || this.clock.now() - file.modifiedAt >= UNENDED_MS);
      const length = ended ? bytes.length : bytes.lastIndexOf(NEWLINE) + 1 || (full ? bytes.length : 0);
      return {
        text: bytes.toString('utf8', 0, length),
        next:
          following && !full
            ? { head: following.head, offset: 0 }
            : { head: file.head, offset: offset + length },
        more: full || following !== undefined,
        skipped: !found,
        modifiedAt: file.modifiedAt,
      };
    });
  }

  /** Opens a slot's log files for the time of `use`, the older first. */
  private async withFiles<T>(
    topology: string,
    slot: number,
    use: (files: LogFile[]) => Promise<T>,
  ): Promise<T> {
    const path = join(this.folder, topology, `slot-${slot}.log`);
    const handles: FileHandle[] = [];
    try {
      const files: LogFile[] = [];
      // The newer is looked at first: once that has been truncated, the older is whole.
      for (const name of [path, `${path}.1`]) {
        const handle = await open(name).catch(unlessMissing);
        if (!handle) continue;
        handles.push(handle);
        const head = await headOf(handle);
        const { size, mtimeMs } = await handle.stat();
        // In the middle of a rotation, the older is a copy of the newer.
        if (head !== files[0]?.head) files.unshift({ handle, head, size, modifiedAt: mtimeMs });
      }
      return await use(files);
    } finally {
      await Promise.all(handles.map((handle) => handle.close()));
    }
  }
}

async function startOfLast(files: readonly LogFile[], lines: number): Promise<LogCursor> {
  let start: LogCursor = { head: EMPTY, offset: 0 };
  let left = lines;
  for (const { handle, head, size } of files.toReversed()) {
    if (left === 0) return start.head === EMPTY ? { head, offset: size } : start;
    // The file's last byte ends a line, and starts none.
    for (let end = size - 1; end > 0; end -= CHUNK_BYTES) {
      const offset = Math.max(0, end - CHUNK_BYTES);
      const bytes = await readAt(handle, offset, end - offset);
      for (let at = bytes.length; at > 0 && (at = bytes.lastIndexOf(NEWLINE, at - 1)) >= 0;) {
        if (--left === 0) return { head, offset: offset + at + 1 };
      }
    }
    start = { head, offset: 0 };
    if (size > 0) left--;
  }
  return start;
}

async function headOf(handle: FileHandle): Promise<number> {
  const bytes = await readAt(handle, 0, HEAD_BYTES);
  const length = bytes.indexOf(NEWLINE) + 1 || (bytes.length === HEAD_BYTES ? HEAD_BYTES : 0);
  return length === 0 ? EMPTY : crc32(bytes.subarray(0, length)) + 1;
}

async function readAt(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read({ buffer: Buffer.allocUnsafe(length), position });
  return buffer.subarray(0, bytesRead);
}
