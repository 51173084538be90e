import { crc32 } from 'node:zlib';
import { fatal } from '../../values/errors.js';
import { decode, encode } from '../../transport/codec.js';
import type { KeyValue } from '../../transport/transport.js';
import {
  manifestSchema,
  type Chain,
  type Manifest,
  type Segment,
  type CheckpointId,
} from './checkpoint-record.js';
import { FORMAT, parser } from '../schema.js';

const PART_BYTES = 512 * 1024;
/** Three big-endian 32-bit numbers: the format, the length of what follows, and the CRC-32 of its name and bytes. */
const HEADER_BYTES = 12;
const READS_AT_ONCE = 8;

const parseManifest = parser(manifestSchema);

export type BlobBucket = Pick<KeyValue, 'get' | 'put'>;
export type CheckpointBucket = Pick<KeyValue, 'get' | 'put' | 'keys' | 'erase'>;
type TaskName = Pick<Chain, 'component' | 'index'>;

/** One run's manifests and segments. Each is written once, in parts, under `<run>.<checkpoint>.<generation>`. */
export class Checkpoints {
  constructor(
    private readonly bucket: BlobBucket,
    private readonly run: string,
  ) {}

  putManifest(stamp: CheckpointId, manifest: Manifest): Promise<void> {
    return this.put(manifestName(this.run, stamp), encode(manifest));
  }

  /** Rejects with a fatal error if it is missing or damaged. */
  async manifest(stamp: CheckpointId): Promise<Manifest> {
    return parseManifest(await this.get(manifestName(this.run, stamp)));
  }

  /** Takes an encoded Segment. */
  putSegment(task: TaskName, stamp: CheckpointId, bytes: Uint8Array): Promise<void> {
    return this.put(segmentName(this.run, stamp, task), bytes);
  }

  /** Oldest first. Throws a fatal error if one is missing or damaged. */
  async *segments(chain: Chain): AsyncGenerator<{ stamp: CheckpointId; segment: Segment }> {
    for (let start = 0; start < chain.segments.length; start += READS_AT_ONCE) {
      const page = chain.segments.slice(start, start + READS_AT_ONCE);
      yield* await Promise.all(
        page.map(async (stamp) => ({
          stamp,
          segment: (await this.get(segmentName(this.run, stamp, chain))) as Segment,
        })),
      );
    }
  }

  private async put(name: string, payload: Uint8Array): Promise<void> {
    const blob = Buffer.concat([Buffer.alloc(HEADER_BYTES), payload]);
    blob.writeUInt32BE(FORMAT, 0);
    blob.writeUInt32BE(payload.length, 4);
    blob.writeUInt32BE(crc32(payload, crc32(name)), 8);
    for (let part = 0; part * PART_BYTES < blob.length; part++) {
      await this.bucket.put(`${name}.${part}`, blob.subarray(part * PART_BYTES, (part + 1) * PART_BYTES));
    }
  }

  private async get(name: string): Promise<unknown> {
    const unusable = (cause: string): Error =>
      fatal(
        `the checkpoint cannot be restored, as ${name} ${cause}: restore JetStream's files, or start again with --fresh`,
      );
    const read = async (part: number): Promise<Uint8Array> => {
      const entry = await this.bucket.get(`${name}.${part}`);
      if (!entry) throw unusable('is missing');
      return entry.value;
    };
    const first = Buffer.from(await read(0));
    if (first.length < HEADER_BYTES) throw unusable('is damaged');
    if (first.readUInt32BE(0) !== FORMAT)
      throw unusable(`is damaged, or has format ${first.readUInt32BE(0)} from a newer natstorm`);
    const parts: Uint8Array[] = [first];
    while (parts.length * PART_BYTES < HEADER_BYTES + first.readUInt32BE(4))
      parts.push(await read(parts.length));
    const payload = Buffer.concat(parts).subarray(HEADER_BYTES);
    if (crc32(payload, crc32(name)) !== first.readUInt32BE(8)) throw unusable('is damaged');
    return decode(payload);
  }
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
  { chains }: Pick<Manifest, 'chains'>,
  generation = stamp[1],
): Promise<void> {
  const keys = await bucket.keys(`${run}.>`);
  // A store that lacks the manifest may have gone back in time, and then it needs the older blobs again.
  if (stamp[0] > 0 && !keys.includes(`${manifestName(run, stamp)}.0`)) return;
  const needed = new Set(
    chains.flatMap((chain) => chain.segments.map((segment) => segmentName(run, segment, chain))),
  );
  needed.add(manifestName(run, stamp));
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

function segmentName(
  run: string,
  [checkpoint, generation]: CheckpointId,
  { component, index }: TaskName,
): string {
  return `${run}.${checkpoint}.${generation}.task.${component}.${index}`;
}

/** The runs that have anything stored, if only part of a first checkpoint. */
export async function checkpointedRuns(bucket: CheckpointBucket): Promise<string[]> {
  const keys = await bucket.keys('>');
  return [...new Set(keys.map((key) => key.slice(0, key.indexOf('.'))))];
}

export function eraseCheckpoints(bucket: CheckpointBucket, run: string): Promise<void> {
  return bucket.erase(`${run}.>`);
}
