import { createHash, type Hash } from 'node:crypto';
import { DiscardPolicy, StorageType, type ObjectInfo } from 'nats';
import type { Platform } from '../../platform/platform.js';
import { decodeJson, encodeJson } from '../json.js';
import { checkObjectName, objectStoreFull } from '../limits.js';
import { TransportError, type ObjectStore, type Usage } from '../transport.js';
import type { Stream, StreamPlan } from './stream.js';

type Description = Pick<
  ObjectInfo,
  'name' | 'bucket' | 'nuid' | 'size' | 'chunks' | 'digest' | 'mtime' | 'deleted'
>;

const CHUNK_BYTES = 512 * 1024;
const CHUNK_TIMEOUT_MS = 10_000;
const ACCOUNT_SHARE = 0.08;

export function objectStoreConfig(bucket: string): StreamPlan {
  return {
    accountShare: ACCOUNT_SHARE,
    subjects: [`$O.${bucket}.C.>`, `$O.${bucket}.M.>`],
    storage: StorageType.File,
    discard: DiscardPolicy.New,
    allow_rollup_hdrs: true,
  };
}

/**
 * Objects in NATS's standard layout, moved a chunk at a time. The library's own store blocks the event
 * loop while it hashes, can hang on a read, and purges a whole object's chunks when one ack is lost.
 * Here a chunk's subject includes its object's name, so an upload cut short is still listed and deletable.
 */
export class NatsObjectStore implements ObjectStore {
  private readonly prefix: string;

  constructor(
    private readonly stream: Stream,
    private readonly maxBytes: number | undefined,
    private readonly platform: Platform,
  ) {
    this.prefix = `$O.${stream.bucket}`;
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    const token = nameToken(name);
    if (this.maxBytes) {
      const { used, limit } = await this.usage();
      if (used + bytes.length > limit) throw objectStoreFull(this.stream.bucket, limit);
    }
    const nuid = `${token}.${this.platform.random.id()}`;
    const hash = createHash('sha256');
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      const chunk = bytes.subarray(start, start + CHUNK_BYTES);
      hash.update(chunk);
      await this.stream.append(`${this.prefix}.C.${nuid}`, chunk, CHUNK_TIMEOUT_MS);
    }
    const description: Description = {
      name,
      bucket: this.stream.bucket,
      nuid,
      size: bytes.length,
      chunks: Math.ceil(bytes.length / CHUNK_BYTES),
      digest: digestOf(hash),
      mtime: new Date(this.platform.clock.now()).toISOString(),
      deleted: false,
    };
    await this.stream.append(`${this.prefix}.M.${token}`, encodeJson(description));
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    const description = await this.describe(name);
    if (!description || description.deleted) return undefined;
    const hash = createHash('sha256');
    const chunks: Buffer[] = [];
    for (let sequence = 0; chunks.length < description.chunks;) {
      const chunk = await this.stream.next(`${this.prefix}.C.${description.nuid}`, sequence);
      if (!chunk) break;
      hash.update(chunk.data);
      chunks.push(chunk.data);
      sequence = chunk.sequence;
    }
    if (digestOf(hash) === description.digest) return Buffer.concat(chunks);
    const deletedMeanwhile = !(await this.describe(name));
    if (deletedMeanwhile) return undefined;
    throw new TransportError(
      'refused',
      `object ${name} in ${this.stream.bucket} is damaged, as it does not match its digest: store it again`,
    );
  }

  async delete(name: string): Promise<void> {
    const token = nameToken(name);
    const nuid = (await this.describe(name))?.nuid;
    await this.stream.purge(`${this.prefix}.M.${token}`);
    if (this.stream.miscountsBytes) await this.deleteEach(`${this.prefix}.C.${token}.*`);
    await this.stream.purge(`${this.prefix}.C.${token}.*`);
    // Other clients name their chunks differently.
    if (nuid && /^\w+$/.test(nuid)) await this.stream.purge(`${this.prefix}.C.${nuid}`);
  }

  async names(): Promise<string[]> {
    const names = new Set<string>();
    for (const subject of await this.stream.subjects(`${this.prefix}.>`)) {
      const [, , kind, token, upload] = subject.split('.');
      if (kind === 'M' || upload) names.add(Buffer.from(token!, 'base64url').toString());
    }
    return [...names].sort();
  }

  async usage(): Promise<Usage> {
    const { used, limit } = await this.stream.usage();
    return { used, limit: Math.min(limit, this.maxBytes ?? Infinity) };
  }

  /** A server that miscounts purges does count a deleted message as room set free. */
  private async deleteEach(filter: string): Promise<void> {
    for (const subject of await this.stream.subjects(filter, true)) {
      let chunk = await this.stream.next(subject, 0);
      for (; chunk; chunk = await this.stream.next(subject, chunk.sequence))
        await this.stream.delete(chunk.sequence);
    }
  }

  private async describe(name: string): Promise<Description | undefined> {
    const message = await this.stream.last(`${this.prefix}.M.${nameToken(name)}`);
    return message && (decodeJson(message.data) as Description);
  }
}

function nameToken(name: string): string {
  checkObjectName(name);
  return paddedBase64Url(Buffer.from(name));
}

function digestOf(hash: Hash): string {
  return `SHA-256=${paddedBase64Url(hash.digest())}`;
}

function paddedBase64Url(bytes: Buffer): string {
  return bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');
}
