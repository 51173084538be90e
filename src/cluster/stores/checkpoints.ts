import { crc32 } from 'node:zlib';
import type { StateKey } from '../../api/state.js';
import { fatal } from '../../values/errors.js';
import { inBatches } from '../../values/semaphore.js';
import { decode, encode } from '../../transport/codec.js';
import type { KeyValue } from '../../transport/transport.js';
import type { CheckpointId } from './checkpoint-record.js';
import { manifestSchema, type Chain, type Manifest, type StoredSegment } from './manifest.js';
import { parser } from '../schema.js';

/** Of a manifest. Those of format 1 are read too. */
const FORMAT = 2;
const PART_BYTES = 512 * 1024;
/** Three big-endian 32-bit numbers: the format, the length of what follows, and the CRC-32 of its name and bytes. */
const HEADER_BYTES = 12;
const PARTS_AT_ONCE = 4;

const parseManifest = parser(manifestSchema);

export type BlobBucket = Pick<KeyValue, 'get' | 'put'>;
export type CheckpointBucket = Pick<KeyValue, 'get' | 'put' | 'keys' | 'erase'>;

/** The changes to one store, in a segment of format 1. */
export interface ChainedChanges {
  readonly store: string;
  readonly keys: StateKey[];
  readonly values: unknown[];
  /** For each key, when it expires. Empty if none does. */
  readonly expiries: number[];
  readonly deleted: StateKey[];
}

/**
 * One run's manifests and segments. Each is written once, in parts, under `<run>.<checkpoint>.<generation>`. Reading
 * one that is missing or damaged rejects with a fatal error.
 */
export class Checkpoints {
  constructor(
    private readonly bucket: BlobBucket,
    private readonly run: string,
  ) {}

  putManifest(stamp: CheckpointId, manifest: Manifest): Promise<void> {
    const name = manifestName(this.run, stamp);
    const payload = encode(manifest);
    const blob = Buffer.concat([Buffer.alloc(HEADER_BYTES), payload]);
    blob.writeUInt32BE(FORMAT, 0);
    blob.writeUInt32BE(payload.length, 4);
    blob.writeUInt32BE(crc32(payload, crc32(name)), 8);
    return this.putParts(name, blob.length, (offset, length) => blob.subarray(offset, offset + length));
  }

  async manifest(stamp: CheckpointId): Promise<Manifest> {
    return parseManifest(await this.getEncoded(manifestName(this.run, stamp)));
  }

  /** `read` is asked for the segment's bytes from start to end, a part at a time. */
  putSegment(segment: StoredSegment, read: (offset: number, length: number) => Uint8Array): Promise<void> {
    return this.putParts(segmentName(this.run, segment), segment.bytes, read);
  }

  async segment(segment: StoredSegment): Promise<Buffer> {
    const name = segmentName(this.run, segment);
    const bytes = Buffer.concat(await this.getParts(name, 0, segment.bytes));
    if (crc32(bytes) !== segment.crc) throw unusable(name, 'is damaged');
    return bytes;
  }

  /** A task's changes in format 1, oldest first. */
  async *chain(chain: Chain): AsyncGenerator<ChainedChanges> {
    for (const name of chainNames(this.run, chain)) yield* (await this.getEncoded(name)) as ChainedChanges[];
  }

  private async putParts(
    name: string,
    size: number,
    read: (offset: number, length: number) => Uint8Array,
  ): Promise<void> {
    await forParts(0, size, async (part) => {
      const offset = part * PART_BYTES;
      await this.bucket.put(`${name}.${part}`, read(offset, Math.min(PART_BYTES, size - offset)));
    });
  }

  private getParts(name: string, first: number, size: number): Promise<Uint8Array[]> {
    return forParts(first, size, async (part) => {
      const entry = await this.bucket.get(`${name}.${part}`);
      if (!entry) throw unusable(name, 'is missing');
      return entry.value;
    });
  }

  private async getEncoded(name: string): Promise<unknown> {
    const first = Buffer.concat(await this.getParts(name, 0, HEADER_BYTES));
    if (first.length < HEADER_BYTES) throw unusable(name, 'is damaged');
    const format = first.readUInt32BE(0);
    if (format < 1 || format > FORMAT)
      throw unusable(name, `is damaged, or has format ${format} from a newer natstorm`);
    const rest = await this.getParts(name, 1, HEADER_BYTES + first.readUInt32BE(4));
    const payload = Buffer.concat([first, ...rest]).subarray(HEADER_BYTES);
    if (crc32(payload, crc32(name)) !== first.readUInt32BE(8)) throw unusable(name, 'is damaged');
    return decode(payload);
  }
}

/** Does something for each part of a blob of this size, from the part `first`, a few at a time. */
function forParts<Result>(
  first: number,
  size: number,
  each: (part: number) => Promise<Result>,
): Promise<Result[]> {
  const parts = Array.from({ length: Math.ceil(size / PART_BYTES) - first }, (_, index) => first + index);
  return inBatches(parts, PARTS_AT_ONCE, each);
}

function unusable(name: string, cause: string): Error {
  return fatal(
    `the checkpoint cannot be restored, as ${name} ${cause}: restore JetStream's files, or start again with --fresh`,
  );
}

/**
 * Erases what the committed checkpoint does not need. Whoever holds any committed manifest may do this, as
 * later ones add only blobs with higher numbers. Of those, the ones from before `generation` go too, since
 * they can no longer be committed. It must be a generation in which `stamp` was the committed checkpoint.
 */
export async function sweepCheckpoints(
  bucket: CheckpointBucket,
  run: string,
  stamp: CheckpointId,
  { segments, chains }: Manifest,
  generation = stamp[1],
): Promise<void> {
  const keys = await bucket.keys(`${run}.>`);
  // A store that lacks the manifest may have gone back in time, and then it needs the older blobs again.
  if (stamp[0] > 0 && !keys.includes(`${manifestName(run, stamp)}.0`)) return;
  const needed = new Set([
    manifestName(run, stamp),
    ...segments.map((segment) => segmentName(run, segment)),
    ...chains.flatMap((chain) => chainNames(run, chain)),
  ]);
  const attemptOf = (name: string): string => name.split('.', 3).join('.');
  const neededAttempts = new Set([...needed].map(attemptOf));
  const unneeded = new Set<string>();
  for (const key of keys) {
    const name = key.slice(0, key.lastIndexOf('.'));
    const [, checkpoint, writtenIn] = name.split('.');
    if (needed.has(name) || (Number(checkpoint) > stamp[0] && Number(writtenIn) >= generation)) continue;
    unneeded.add(neededAttempts.has(attemptOf(name)) ? `${name}.*` : `${attemptOf(name)}.>`);
  }
  for (const filter of unneeded) await bucket.erase(filter);
}

function manifestName(run: string, [checkpoint, generation]: CheckpointId): string {
  return `${run}.${checkpoint}.${generation}.manifest`;
}

function segmentName(run: string, { stamp, name }: StoredSegment): string {
  return `${run}.${stamp.join('.')}.segment.${name}`;
}

function chainNames(run: string, { component, index, segments }: Chain): string[] {
  return segments.map((stamp) => `${run}.${stamp.join('.')}.task.${component}.${index}`);
}

export function eraseCheckpoints(bucket: CheckpointBucket, run: string): Promise<void> {
  return bucket.erase(`${run}.>`);
}
