/** A savepoint is its segments, one after another, and then what they belong to. docs/formats.md has the format. */
import { open, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { z } from 'zod';
import { count, name, parser } from '../cluster/schema.js';
import { stampSchema } from '../cluster/stores/checkpoint-record.js';
import { manifestSchema, type StoredSegment } from '../cluster/stores/manifest.js';
import { graphSchema } from '../cluster/stores/submission.js';
import { storedPositionSchema } from '../cluster/stores/topology-record.js';
import { SystemDisk } from '../platform/disk.js';
import { messageOf } from '../values/errors.js';
import { decode, encode } from '../transport/codec.js';
import { CommandError } from './errors.js';

const FORMAT = 1;
const MAGIC = 'natstorm savepoint ';
const HEAD = Buffer.from(`${MAGIC}${FORMAT}\n`);
/** The length of the contents, and their checksum. */
const TAIL_BYTES = 8;

const contentsSchema = z.object({
  name,
  at: z.number(),
  stamp: stampSchema.readonly(),
  graph: graphSchema,
  positions: z.array(storedPositionSchema),
  manifest: manifestSchema,
  /** Where each of the manifest's segments starts. */
  offsets: z.array(count),
});
export type SavepointContents = Omit<z.infer<typeof contentsSchema>, 'offsets'>;

/** Writes under another name, so that the file is there only once it is whole. */
export class SavepointWriter {
  size = HEAD.length;
  private readonly offsets = new Map<string, number>();

  private constructor(
    private readonly file: FileHandle,
    private readonly path: string,
    private readonly unfinished: string,
  ) {}

  static async create(path: string, id: string): Promise<SavepointWriter> {
    const unwritable = (cause: string): CommandError =>
      new CommandError(`the savepoint cannot be written to ${path}: ${cause}`);
    if ((await stat(path).catch(() => undefined))?.isDirectory())
      throw unwritable('it is a folder, so give the name of a file in it');
    const unfinished = `${path}.${id}.unfinished`;
    const file = await open(unfinished, 'wx', 0o600).catch((error: unknown) => {
      throw unwritable(messageOf(error));
    });
    await file.writeFile(HEAD);
    return new SavepointWriter(file, path, unfinished);
  }

  has({ name }: StoredSegment): boolean {
    return this.offsets.has(name);
  }

  async add({ name }: StoredSegment, bytes: Uint8Array): Promise<void> {
    this.offsets.set(name, this.size);
    await this.append(bytes);
  }

  async finish(contents: SavepointContents): Promise<void> {
    const body = encode({
      ...contents,
      offsets: contents.manifest.segments.map(({ name }) => this.offsets.get(name)),
    });
    const tail = Buffer.alloc(TAIL_BYTES);
    tail.writeUInt32LE(body.length, 0);
    tail.writeUInt32LE(crc32(body), 4);
    await this.append(Buffer.concat([body, tail]));
    await this.file.sync();
    await rename(this.unfinished, this.path);
    // The run may be killed next, and its checkpoint erased.
    await new SystemDisk().sync(dirname(this.path));
  }

  async close(): Promise<void> {
    await this.file.close();
    await rm(this.unfinished, { force: true });
  }

  private async append(bytes: Uint8Array): Promise<void> {
    await this.file.writeFile(bytes);
    this.size += bytes.length;
  }
}

export interface Savepoint {
  readonly contents: SavepointContents;
  /** In the manifest's order. */
  segments(): AsyncIterable<[StoredSegment, Buffer]>;
}

/** What is damaged is refused, when it is come to. */
export async function withSavepoint<Result>(
  path: string,
  use: (savepoint: Savepoint) => Promise<Result>,
): Promise<Result> {
  const unusable = (cause: string): CommandError => new CommandError(`the savepoint ${path} ${cause}`);
  const damaged = (): CommandError => unusable('is damaged or cut short: copy it again, as a binary file');
  const file = await open(path).catch((error: unknown) => {
    throw unusable(`cannot be read: ${messageOf(error)}`);
  });
  try {
    const stats = await file.stat();
    const read = async (position: number, length: number): Promise<Buffer> => {
      if (position < 0 || position + length > stats.size) throw damaged();
      return (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
    };
    const head = stats.isFile() ? await read(0, Math.min(stats.size, HEAD.length)) : Buffer.alloc(0);
    if (!head.toString().startsWith(MAGIC))
      throw unusable('is not one: give a file that "natstorm savepoint" wrote, unpacked');
    if (parseInt(head.toString().slice(MAGIC.length)) > FORMAT)
      throw unusable('is from a newer natstorm: upgrade this one');
    const tail = await read(stats.size - TAIL_BYTES, TAIL_BYTES);
    const body = await read(stats.size - TAIL_BYTES - tail.readUInt32LE(0), tail.readUInt32LE(0));
    if (body.length === 0 || crc32(body) !== tail.readUInt32LE(4)) throw damaged();
    const { offsets, ...contents } = parser(contentsSchema)(decode(body));
    return await use({
      contents,
      async *segments() {
        for (const [index, segment] of contents.manifest.segments.entries()) {
          const bytes = await read(offsets[index]!, segment.bytes);
          if (crc32(bytes) !== segment.crc) throw damaged();
          yield [segment, bytes];
        }
      },
    });
  } finally {
    await file.close();
  }
}
