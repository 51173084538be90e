import type { z } from 'zod';
import { messageOf } from '../../values/errors.js';
import { decodeJson, encodeJson } from '../../transport/codec.js';
import { TransportError, type Entry, type KeyValue } from '../../transport/transport.js';
import { FORMAT, parser } from '../schema.js';

const MAX_CONFLICTS = 20;

export interface Versioned<T> {
  readonly value: T;
  readonly revision: number;
}

export class UnreadableRecord extends Error {
  override readonly name = 'UnreadableRecord';

  constructor(
    message: string,
    readonly revision: number,
  ) {
    super(message);
  }
}

/** The JSON records of one kind in a bucket, each under `<kind>.<id>`. */
export class Records<T> {
  private readonly parse: (value: unknown) => T;

  constructor(
    private readonly bucket: KeyValue,
    private readonly kind: string,
    schema: z.ZodType<T>,
  ) {
    this.parse = parser(schema);
  }

  async get(id: string): Promise<Versioned<T> | undefined> {
    const entry = await this.bucket.get(this.key(id));
    return entry && { value: this.read(id, entry), revision: entry.revision };
  }

  async ids(): Promise<string[]> {
    const keys = await this.bucket.keys(this.key('*'), { few: true });
    return keys.map((key) => key.slice(this.kind.length + 1));
  }

  async all(): Promise<Versioned<T>[]> {
    const entries = await Promise.all((await this.ids()).map((id) => this.get(id)));
    return entries.filter((entry) => entry !== undefined);
  }

  put(id: string, value: T): Promise<number> {
    return this.bucket.put(this.key(id), encodeJson(value));
  }

  compareAndSet(id: string, value: T, revision: number): Promise<number | undefined> {
    return this.bucket.compareAndSet(this.key(id), encodeJson(value), revision);
  }

  /** Reads, changes and writes, again on a conflict. If `change` gives back what it got, nothing is written. */
  async update(id: string, initial: T, change: (value: T) => T): Promise<T> {
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const { value = initial, revision = 0 } = (await this.get(id)) ?? {};
      const next = change(value);
      if (next === value || (await this.compareAndSet(id, next, revision)) !== undefined) return next;
    }
    throw new TransportError('unavailable', `the record ${this.key(id)} keeps changing: try again`);
  }

  erase(id: string, upToRevision?: number): Promise<void> {
    return this.bucket.erase(this.key(id), upToRevision);
  }

  key(id: string): string {
    return `${this.kind}.${id}`;
  }

  private read(id: string, { value: bytes, revision }: Entry): T {
    try {
      const value = decodeJson(bytes) as { format?: unknown } | null;
      if (typeof value?.format === 'number' && value.format > FORMAT) {
        throw new Error(`it has format ${value.format}, from a newer natstorm; upgrade this one`);
      }
      return this.parse(value);
    } catch (error) {
      throw new UnreadableRecord(
        `the stored record ${this.key(id)} cannot be read: ${messageOf(error)}`,
        revision,
      );
    }
  }
}
