import { DiscardPolicy, nanos, StorageType } from 'nats';
import { inBatches } from '../../values/semaphore.js';
import { bucketFull, checkEntry, checkKey, checkKeyFilter, storedSize } from '../limits.js';
import { hasFault, type BucketOptions, type Entry, type KeyValue, type Usage } from '../transport.js';
import { hasWildcard } from '../wildcards.js';
import type { Stream, StreamPlan } from './stream.js';

const DELETE_MARKER = /^(?:KV-Operation: *(?:DEL|PURGE)|Nats-Marker-Reason:)/m;
const MARKERS_AT_ONCE = 64;
/** How much of a stream's max_bytes is safe to use on a server that miscounts. */
const SAFE_PART = 0.9;

/** The stream behind a standard KV bucket, which any NATS client can open. */
export function bucketConfig(bucket: string, options: BucketOptions): StreamPlan {
  return {
    accountShare: options.accountShare,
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
  /** Resolves once every write that has begun is stored or refused. */
  private writesSettled: Promise<unknown> = Promise.resolve();
  private mayWrite = true;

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
    if (this.stream.miscountsBytes && upToRevision === undefined) await this.overwrite(filter);
    await this.stream.purge(this.prefix + filter, upToRevision);
  }

  async keys(filter: string, { few = false } = {}): Promise<string[]> {
    checkKeyFilter(filter);
    const subjects = await this.stream.subjects(this.prefix + filter, few);
    return Array.from(subjects, (subject) => subject.slice(this.prefix.length)).sort();
  }

  async usage(): Promise<Usage> {
    return { used: (await this.stream.usage()).used, limit: this.limit };
  }

  accountUsage(): Promise<Usage> {
    return this.stream.accountUsage();
  }

  serverLimit(): Promise<number | undefined> {
    return this.stream.serverLimit();
  }

  private get limit(): number {
    const { maxBytes, miscountsBytes } = this.stream;
    return Math.min(this.maxBytes ?? Infinity, Math.floor(maxBytes * (miscountsBytes ? SAFE_PART : 1)));
  }

  /** Replaces values with delete markers. A server that miscounts purges does count that as room set free. */
  private async overwrite(filter: string): Promise<void> {
    if (!this.mayWrite) return;
    try {
      await inBatches(hasWildcard(filter) ? await this.keys(filter) : [filter], MARKERS_AT_ONCE, (key) =>
        this.stream.mark(this.prefix + key, 'KV-Operation', 'DEL'),
      );
    } catch (error) {
      if (!hasFault(error, 'full', 'forbidden')) throw error;
      this.mayWrite = hasFault(error, 'full');
    }
  }

  /** Writers keep the limit themselves, and can overshoot it by what other writers have on its way. */
  private ifRoom<T>(key: string, value: Uint8Array, write: () => Promise<T>): Promise<T> {
    const keptByServer = this.maxBytes === undefined && !this.stream.miscountsBytes;
    if (keptByServer || this.limit === Infinity) return write();
    const size = storedSize(this.stream.bucket, key, value);
    const earlier = this.writesSettled;
    this.bytesOnTheirWay += size;
    const written = this.checkRoom(size, earlier)
      .then(write)
      .finally(() => (this.bytesOnTheirWay -= size));
    const afterEarlier = (): Promise<unknown> => earlier;
    this.writesSettled = written.then(afterEarlier, afterEarlier);
    return written;
  }

  private async checkRoom(size: number, earlier: Promise<unknown>): Promise<void> {
    if (await this.hasRoom(this.bytesOnTheirWay)) return;
    // An earlier write counted twice if it landed before the measurement, and for nothing if it is refused.
    await earlier;
    if (!(await this.hasRoom(size))) throw bucketFull(this.stream.bucket);
  }

  private async hasRoom(bytes: number): Promise<boolean> {
    const { used, limit } = await this.usage();
    return used + bytes <= limit;
  }
}
