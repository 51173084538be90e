import { MB, showSize } from '../../values/size.js';
import type { Clock } from '../../platform/clock.js';
import { Semaphore } from '../../values/semaphore.js';
import { TransportError, type KeyValue } from '../../transport/transport.js';
import { sum } from '../../values/sum.js';
import { estimateBytes, ownerOf, sizeOf } from './bucket-sizes.js';
import { remedies, type Limit, type Storage, type StoreName } from './storage.js';

/** An owner may hold this many times what it leaves free: four fifths of the room, if it is alone. */
const HELD_PER_FREE = 4;
/** A reading is taken again after this long, or once this part of the room that it found has been written. */
const READING_MS = 1000;
const READING_PART = 1 / 16;
const WRITE_BYTES_AT_ONCE = 8 * MB;
/** Bounds the number of small writes too. */
const LEAST_WRITE_BYTES = 32 * 1024;

interface Reading {
  readonly limit: Limit;
  /** At most what the owner holds. It is worked out closely only when room is short. */
  readonly held: number;
  /** The count of bytes written when the reading began. */
  readonly written: number;
  readonly staleAt: number;
}

export interface QuotaOptions {
  readonly store: StoreName;
  readonly bucket: KeyValue;
  /** Erases what an owner no longer needs. */
  readonly collect?: (owner: string) => Promise<void>;
  readonly remedy: (owner: string) => string;
}

/** Writes to a bucket that several owners share. A key's first token names its owner, and each has a quota. */
export class QuotaWriter {
  private readonly writes = new Semaphore(WRITE_BYTES_AT_ONCE);
  private readonly quotas = new Map<string, Quota>();

  constructor(
    private readonly storage: Storage,
    private readonly clock: Clock,
    private readonly options: QuotaOptions,
  ) {}

  /** Rejects with `full` if the owner has had its share. */
  put(key: string, value: Uint8Array): Promise<number> {
    const owner = ownerOf(key);
    const quota = this.quotas.get(owner) ?? new Quota(owner, this.storage, this.clock, this.options);
    this.quotas.set(owner, quota);
    return this.writes.run(() => quota.put(key, value), Math.max(value.length, LEAST_WRITE_BYTES));
  }
}

/**
 * Keeps one owner from taking all the room in a shared bucket. What it may hold shrinks with the room that is
 * left, so the largest owner is refused first, and some room always remains for small ones.
 */
class Quota {
  private reading: Reading | undefined;
  private underWay: Promise<Reading> | undefined;
  private written = 0;
  private readonly writes = new Set<Promise<unknown>>();
  private inFlight = 0;
  /** The sizes of the owner's entries, kept while room is short. */
  private sizes: Map<string, number> | undefined;

  constructor(
    private readonly owner: string,
    private readonly storage: Storage,
    private readonly clock: Clock,
    private readonly options: QuotaOptions,
  ) {}

  async put(key: string, value: Uint8Array): Promise<number> {
    const size = sizeOf(key, value);
    let { reading } = this;
    const isStale = !reading || this.clock.monotonic() >= reading.staleAt;
    if (
      !reading ||
      (this.allows(reading, size) ? this.isUsedUp(reading) : isStale || this.hasWritten(reading))
    )
      reading = await this.read(size);
    // While there is room, no write waits for a reading, and one that fails is simply taken again.
    else if (isStale) this.read(size).catch(() => undefined);
    if (!this.allows(reading, size) && (this.writes.size > 0 || this.hasWritten(reading))) {
      // A write that landed while the reading was taken counts twice.
      await Promise.allSettled([...this.writes, this.underWay]);
      reading = await this.read(size);
    }
    if (!this.allows(reading, size)) throw this.refusal(reading);

    const write = this.write(key, value, size);
    this.writes.add(write);
    return write.finally(() => this.writes.delete(write));
  }

  private async write(key: string, value: Uint8Array, size: number): Promise<number> {
    this.inFlight += size;
    try {
      const revision = await this.options.bucket.put(key, value);
      this.written += size;
      this.sizes?.set(key, size);
      return revision;
    } finally {
      this.inFlight -= size;
    }
  }

  private allows({ held, limit, written }: Omit<Reading, 'staleAt'>, size: number): boolean {
    const added = this.written - written + this.inFlight + size;
    return held + added <= HELD_PER_FREE * (limit.free - added);
  }

  private hasWritten({ written }: Reading): boolean {
    return this.written > written;
  }

  private isUsedUp({ limit, written }: Reading): boolean {
    return this.written - written > limit.free * READING_PART;
  }

  private read(size: number): Promise<Reading> {
    return (this.underWay ??= this.measure(size).finally(() => (this.underWay = undefined)));
  }

  private async measure(size: number): Promise<Reading> {
    const startedAt = this.clock.monotonic();
    let found = await this.look(size);
    if (!this.allows(found, size) && this.options.collect) {
      await this.options.collect(this.owner);
      found = await this.look(size);
    }
    // Listing very many keys is slow, and must not take up the server.
    const now = this.clock.monotonic();
    return (this.reading = { ...found, staleAt: now + Math.max(READING_MS, 4 * (now - startedAt)) });
  }

  private async look(size: number): Promise<Omit<Reading, 'staleAt'>> {
    const { written } = this;
    const whole = { ...(await this.storage.roomIn(this.options.store)), written };
    // With room to spare even if the whole store were the owner's, nothing more need be known.
    if (this.allows(whole, size + Math.min(whole.limit.free * READING_PART, Number.MAX_SAFE_INTEGER))) {
      this.sizes = undefined;
      return whole;
    }
    return { ...whole, held: Math.min(whole.held, await this.ownBytes()) };
  }

  private async ownBytes(): Promise<number> {
    const { bucket } = this.options;
    const keys = await bucket.keys(`${this.owner}.>`);
    const sizes = new Map<string, number>();
    const unknown: string[] = [];
    for (const key of keys) {
      const size = this.sizes?.get(key);
      if (size === undefined) unknown.push(key);
      else sizes.set(key, size);
    }
    this.sizes = sizes;
    return sum(sizes.values()) + (await estimateBytes(bucket, unknown, (key, size) => sizes.set(key, size)));
  }

  /** The message has no figure that changes, so that an error log counts its repeats as one. */
  private refusal({ limit }: Reading): TransportError {
    return new TransportError(
      'full',
      `${limit.name} is full for this topology, as the rest of its ${showSize(limit.limit)} is in use or kept for others: ${remedies(limit, this.options.remedy(this.owner))}`,
    );
  }
}
