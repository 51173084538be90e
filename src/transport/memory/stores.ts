import { checkEntry, checkKey, checkKeyFilter, checkObjectName, objectStoreFull } from '../limits.js';
import type { Entry, KeyValue, ObjectStore, Usage } from '../transport.js';
import type { Bucket } from './bucket.js';
import type { MemoryConnection } from './connection.js';

// Bytes are copied on the way in and out, as a socket would.

export class MemoryKeyValue implements KeyValue {
  constructor(
    private readonly connection: MemoryConnection,
    private readonly bucket: Bucket,
  ) {}

  async get(key: string): Promise<Entry | undefined> {
    checkKey(key);
    const { wire } = this.connection;
    const entry = await this.call('read', key, () => {
      const current = this.bucket.get(key);
      return wire.read ? wire.read(this.bucket.name, key, current) : current;
    });
    return entry && { value: Buffer.from(entry.value), revision: entry.revision };
  }

  async put(key: string, value: Uint8Array): Promise<number> {
    checkEntry(key, value);
    const copy = new Uint8Array(value);
    return this.call('write', key, () => {
      const revision = this.bucket.put(key, copy);
      this.accepted(key, { value: copy, revision });
      return revision;
    });
  }

  async compareAndSet(key: string, value: Uint8Array, revision: number): Promise<number | undefined> {
    checkEntry(key, value);
    const copy = new Uint8Array(value);
    return this.call('write', key, () => {
      const written = this.bucket.compareAndSet(key, copy, revision);
      if (written !== undefined) this.accepted(key, { value: copy, revision: written });
      return written;
    });
  }

  async erase(filter: string, upToRevision?: number): Promise<void> {
    checkKeyFilter(filter);
    return this.call('write', filter, () => {
      for (const key of this.bucket.erase(filter, upToRevision)) this.accepted(key, undefined);
    });
  }

  async keys(filter: string): Promise<string[]> {
    checkKeyFilter(filter);
    return this.call('read', filter, () => this.bucket.matching(filter).sort());
  }

  usage(): Promise<Usage> {
    return Promise.resolve(this.bucket.usage());
  }

  accountUsage(): Promise<Usage> {
    return Promise.resolve({ used: 0, limit: Infinity });
  }

  serverLimit(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  private accepted(key: string, entry: Entry | undefined): void {
    this.connection.wire.accepted?.(this.bucket.name, key, entry);
  }

  private call<T>(kind: 'read' | 'write', key: string, operation: () => T): Promise<T> {
    return this.connection.call(kind, `${this.bucket.name}/${key}`, operation);
  }
}

export class MemoryObjectStore implements ObjectStore {
  constructor(
    private readonly connection: MemoryConnection,
    private readonly bucket: string,
    private readonly objects: Map<string, Uint8Array>,
    private readonly maxBytes = Infinity,
  ) {}

  async put(name: string, bytes: Uint8Array): Promise<void> {
    const copy = new Uint8Array(bytes);
    await this.call('write', name, () => {
      if (this.bytes + copy.length > this.maxBytes) throw objectStoreFull(this.bucket, this.maxBytes);
      this.objects.set(name, copy);
    });
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    const bytes = await this.call('read', name, () => this.objects.get(name));
    return bytes && Buffer.from(bytes);
  }

  async delete(name: string): Promise<void> {
    await this.call('write', name, () => this.objects.delete(name));
  }

  names(): Promise<string[]> {
    return this.call('read', '>', () => [...this.objects.keys()].sort());
  }

  usage(): Promise<Usage> {
    return Promise.resolve({ used: this.bytes, limit: this.maxBytes });
  }

  private get bytes(): number {
    return [...this.objects.values()].reduce((sum, { length }) => sum + length, 0);
  }

  private call<T>(kind: 'read' | 'write', name: string, operation: () => T): Promise<T> {
    checkObjectName(name);
    return this.connection.call(kind, `${this.bucket}/${name}`, operation);
  }
}
