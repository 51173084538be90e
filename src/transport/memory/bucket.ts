import type { Clock } from '../../platform/clock.js';
import { bucketFull, storedSize } from '../limits.js';
import type { BucketOptions, Entry, Usage } from '../transport.js';
import { hasWildcard, matcher } from '../wildcards.js';

interface Stored extends Entry {
  readonly expiresAt: number;
}

/** The in-memory server's side of a key-value bucket. */
export class Bucket {
  readonly ttlMs: number;
  private readonly maxBytes: number;
  /** In order of last write, so the first to expire comes first. */
  private readonly entries = new Map<string, Stored>();
  private revision = 0;
  private bytes = 0;

  constructor(
    readonly name: string,
    options: BucketOptions,
    private readonly clock: Clock,
  ) {
    this.ttlMs = options.ttlMs ?? 0;
    this.maxBytes = options.maxBytes ?? Infinity;
  }

  usage(): Usage {
    this.expire();
    return { used: this.bytes, limit: this.maxBytes };
  }

  get(key: string): Entry | undefined {
    this.expire();
    return this.entries.get(key);
  }

  put(key: string, value: Uint8Array): number {
    this.expire();
    const size = storedSize(this.name, key, value);
    if (this.bytes + size > this.maxBytes) throw bucketFull(this.name);
    this.remove(key);
    const expiresAt = this.clock.monotonic() + this.ttlMs;
    this.entries.set(key, { value, revision: ++this.revision, expiresAt });
    this.bytes += size;
    return this.revision;
  }

  compareAndSet(key: string, value: Uint8Array, revision: number): number | undefined {
    return (this.get(key)?.revision ?? 0) === revision ? this.put(key, value) : undefined;
  }

  /** Returns the keys that it erased. */
  erase(filter: string, upToRevision = Infinity): string[] {
    const keys = this.matching(filter).filter((key) => this.entries.get(key)!.revision <= upToRevision);
    for (const key of keys) this.remove(key);
    return keys;
  }

  matching(filter: string): string[] {
    this.expire();
    if (hasWildcard(filter)) return [...this.entries.keys()].filter(matcher(filter));
    return this.entries.has(filter) ? [filter] : [];
  }

  private expire(): void {
    if (this.ttlMs === 0) return;
    const now = this.clock.monotonic();
    for (const [key, { expiresAt }] of this.entries) {
      if (expiresAt > now) return;
      this.remove(key);
    }
  }

  private remove(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.entries.delete(key);
    this.bytes -= storedSize(this.name, key, entry.value);
  }
}
