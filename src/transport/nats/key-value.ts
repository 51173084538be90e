import { DiscardPolicy, nanos, StorageType, type StreamConfig } from 'nats';
import { bucketFull, checkEntry, checkKey, checkKeyFilter, storedSize } from '../limits.js';
import { hasFault, type BucketOptions, type Entry, type KeyValue } from '../transport.js';
import type { Stream } from './stream.js';

const DELETE_MARKER = /^(?:KV-Operation: *(?:DEL|PURGE)|Nats-Marker-Reason:)/m;

/** The stream behind a standard KV bucket, which any NATS client can open. */
export function bucketConfig(bucket: string, options: BucketOptions): Partial<StreamConfig> {
  return {
    subjects: [`$KV.${bucket}.>`],
    storage: StorageType.File,
    max_msgs_per_subject: 1,
    max_age: nanos(options.ttlMs ?? 0),
    discard: DiscardPolicy.New,
    allow_rollup_hdrs: true,
    deny_delete: true,
    // Direct reads come from any replica, and are often stale.
    allow_direct: false,
  };
}

export class NatsKeyValue implements KeyValue {
  private readonly prefix: string;
  private bytesOnTheirWay = 0;

  constructor(
    private readonly stream: Stream,
    private readonly maxBytes: number | undefined,
  ) {
    this.prefix = `$KV.${stream.bucket}.`;
  }

  async get(key: string): Promise<Entry | undefined> {
    checkKey(key);
    const message = await this.stream.last(this.prefix + key);
    if (!message) return undefined;
    if (!DELETE_MARKER.test(message.headers)) return { value: message.data, revision: message.sequence };
    // Another client deleted the key. Its marker would stay listed, and block the key's creation.
    await this.erase(key, message.sequence).catch((error: unknown) => {
      if (!hasFault(error, 'forbidden')) throw error;
    });
    return undefined;
  }

  async put(key: string, value: Uint8Array): Promise<number> {
    checkEntry(key, value);
    return this.ifRoom(key, value, () => this.stream.append(this.prefix + key, value));
  }

  async compareAndSet(key: string, value: Uint8Array, revision: number): Promise<number | undefined> {
    checkEntry(key, value);
    const write = (): Promise<number | undefined> =>
      this.ifRoom(key, value, () => this.stream.appendAfter(this.prefix + key, value, revision));
    const written = await write();
    if (written !== undefined || revision !== 0 || (await this.get(key))) return written;
    // What stood in the way was a delete marker, which the read has cleared.
    return write();
  }

  async erase(filter: string, upToRevision?: number): Promise<void> {
    checkKeyFilter(filter);
    await this.stream.purge(this.prefix + filter, upToRevision);
  }

  async keys(filter: string, { few = false } = {}): Promise<string[]> {
    checkKeyFilter(filter);
    const subjects = await this.stream.subjects(this.prefix + filter, few);
    return Array.from(subjects, (subject) => subject.slice(this.prefix.length)).sort();
  }

  /**
   * Writers keep the limit themselves, and can overshoot it by what other writers have on its way.
   * Close to a stream's own `max_bytes`, nats-server 2.9.10 takes the write and drops the oldest entry.
   */
  private async ifRoom<T>(key: string, value: Uint8Array, write: () => Promise<T>): Promise<T> {
    if (this.maxBytes === undefined) return write();
    const size = storedSize(this.stream.bucket, key, value);
    const needed = (this.bytesOnTheirWay += size);
    try {
      if ((await this.stream.bytes()) + needed > this.maxBytes) throw bucketFull(this.stream.bucket);
      return await write();
    } finally {
      this.bytesOnTheirWay -= size;
    }
  }
}
