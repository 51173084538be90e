import { open, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { LogChunk, LogCursor, SlotExtent } from '../cluster/log-messages.js';
import type { Clock } from '../platform/clock.js';
import { entriesOf, unlessMissing } from './disk.js';

/** Even if no byte of it is UTF-8, and so each becomes three, it fits in an answer. */
const CHUNK_BYTES = 256 * 1024;
const HEAD_BYTES = 256;
/** A last line that has had no end for this long will get none. */
const UNENDED_MS = 1000;
const NEWLINE = 0x0a;
const EMPTY = 0;

interface Part {
  readonly file: FileHandle;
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
      await this.withParts(topology, slot, async (parts) => {
        const { head, size } = parts.at(-1) ?? { head: EMPTY, size: 0 };
        const start = lines === undefined ? { head, offset: 0 } : await startOfLast(parts, lines);
        extents.push({ slot, start, end: { head, offset: size } });
      });
    }
    return extents;
  }

  read(topology: string, slot: number, from: LogCursor): Promise<LogChunk> {
    return this.withParts(topology, slot, async (parts) => {
      const nothing = { text: '', next: from, more: false, skipped: false, modifiedAt: this.clock.now() };
      const found = from.head === EMPTY ? parts.at(-1) : parts.find(({ head }) => head === from.head);
      const part = found ?? parts[0];
      if (!part) return nothing;
      const offset = found ? from.offset : 0;
      const bytes = await readAt(part.file, offset, CHUNK_BYTES);
      if ((await headOf(part.file)) !== part.head) return { ...nothing, more: true };

      const following = parts[parts.indexOf(part) + 1];
      const full = bytes.length === CHUNK_BYTES;
      const ended = !full && (following !== undefined || this.clock.now() - part.modifiedAt >= UNENDED_MS);
      const length = ended ? bytes.length : bytes.lastIndexOf(NEWLINE) + 1 || (full ? bytes.length : 0);
      return {
        text: bytes.toString('utf8', 0, length),
        next:
          following && !full
            ? { head: following.head, offset: 0 }
            : { head: part.head, offset: offset + length },
        more: full || following !== undefined,
        skipped: !found,
        modifiedAt: part.modifiedAt,
      };
    });
  }

  /** The older file, then the newer. */
  private async withParts<T>(topology: string, slot: number, use: (parts: Part[]) => Promise<T>): Promise<T> {
    const path = join(this.folder, topology, `slot-${slot}.log`);
    const files: FileHandle[] = [];
    try {
      const parts: Part[] = [];
      // The newer is looked at first: once that has been truncated, the older is whole.
      for (const name of [path, `${path}.1`]) {
        const file = await open(name).catch(unlessMissing);
        if (!file) continue;
        files.push(file);
        const head = await headOf(file);
        const { size, mtimeMs } = await file.stat();
        // In the middle of a rotation, the older is a copy of the newer.
        if (head !== parts[0]?.head) parts.unshift({ file, head, size, modifiedAt: mtimeMs });
      }
      return await use(parts);
    } finally {
      await Promise.all(files.map((file) => file.close()));
    }
  }
}

async function startOfLast(parts: readonly Part[], lines: number): Promise<LogCursor> {
  let start: LogCursor = { head: EMPTY, offset: 0 };
  let left = lines;
  for (const { file, head, size } of parts.toReversed()) {
    if (left === 0) return start.head === EMPTY ? { head, offset: size } : start;
    // The file's last byte ends a line, and starts none.
    for (let end = size - 1; end > 0; end -= CHUNK_BYTES) {
      const offset = Math.max(0, end - CHUNK_BYTES);
      const bytes = await readAt(file, offset, end - offset);
      for (let at = bytes.length; at > 0 && (at = bytes.lastIndexOf(NEWLINE, at - 1)) >= 0;) {
        if (--left === 0) return { head, offset: offset + at + 1 };
      }
    }
    start = { head, offset: 0 };
    if (size > 0) left--;
  }
  return start;
}

async function headOf(file: FileHandle): Promise<number> {
  const bytes = await readAt(file, 0, HEAD_BYTES);
  const length = bytes.indexOf(NEWLINE) + 1 || (bytes.length === HEAD_BYTES ? HEAD_BYTES : 0);
  return length === 0 ? EMPTY : crc32(bytes.subarray(0, length)) + 1;
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(length), position });
  return buffer.subarray(0, bytesRead);
}
