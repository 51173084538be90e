import { z } from 'zod';
import type { Clock } from '../../platform/clock.js';
import { Semaphore } from '../../values/semaphore.js';
import { decode, encode } from '../../transport/codec.js';
import type { Entry, KeyValue } from '../../transport/transport.js';
import { countKeysByOwner } from './bucket-sizes.js';
import { QuotaWriter } from './quota.js';
import { count, format, name, parser } from '../schema.js';
import type { Storage } from './storage.js';

export const DEAD_LETTER_STORE_BYTES = 256 * 1024 * 1024;
const READS_AT_ONCE = 32;
const REMOVALS_AT_ONCE = 64;

const deadLetterSchema = z.object({
  format,
  topology: name,
  run: name,
  /** Sorts by time of death. */
  id: name,
  at: z.number(),
  component: name,
  /** The index, within its component, of the task that gave it up. */
  taskIndex: count,
  /** The input it came by. A spout's letter has none. */
  input: z.object({ name: name.optional(), from: name, stream: name }).optional(),
  /** The fused step that gave it up, and all those of its component at the time. */
  step: z.object({ name: z.string(), among: z.array(z.string()) }).optional(),
  tuple: z.record(z.string(), z.unknown()),
  error: z.string(),
});
export type DeadLetter = z.infer<typeof deadLetterSchema>;

const parse = parser(deadLetterSchema);

/** Tuples that were given up on, in msgpack. They belong to a topology's name, and outlive its runs. */
export class DeadLetters {
  private readonly removals = new Semaphore(REMOVALS_AT_ONCE);
  private readonly writer: QuotaWriter;

  constructor(
    private readonly bucket: KeyValue,
    storage: Storage,
    clock: Clock,
  ) {
    this.writer = new QuotaWriter(storage, clock, {
      store: 'deadLetters',
      bucket,
      remedy: (topology) => `make room with "natstorm dead-letters ${topology} --purge"`,
    });
  }

  /** Safe to repeat, and to call for many letters at once. Rejects with `full` rather than drop anything. */
  async add(letter: DeadLetter): Promise<void> {
    await this.writer.put(keyOf(letter), encode(letter));
  }

  async count(topology: string, run = '*'): Promise<number> {
    return (await this.bucket.keys(`${topology}.*.${run}`)).length;
  }

  /** By topology, in the order of their names. */
  counts(): Promise<Map<string, number>> {
    return countKeysByOwner(this.bucket);
  }

  /** Oldest first. */
  keys(topology: string): Promise<string[]> {
    return this.bucket.keys(`${topology}.>`);
  }

  /** Oldest first. */
  async *read(topology: string): AsyncGenerator<DeadLetter> {
    yield* this.readKeys(await this.keys(topology));
  }

  /** Leaves out those that have been removed. */
  async *readKeys(keys: readonly string[]): AsyncGenerator<DeadLetter> {
    const ahead: Promise<Entry | undefined>[] = [];
    for (let next = 0; next < keys.length || ahead.length > 0;) {
      while (next < keys.length && ahead.length < READS_AT_ONCE) {
        const reading = this.bucket.get(keys[next++]!);
        // Its failure is thrown when its turn comes.
        reading.catch(() => {});
        ahead.push(reading);
      }
      const entry = await ahead.shift();
      if (entry) yield parse(decode(entry.value));
    }
  }

  /** Safe to repeat, and to call for many letters at once. */
  remove(letter: DeadLetter): Promise<void> {
    return this.removals.run(() => this.bucket.erase(keyOf(letter)));
  }

  purge(topology: string): Promise<void> {
    return this.bucket.erase(`${topology}.>`);
  }
}

function keyOf({ topology, id, run }: DeadLetter): string {
  return `${topology}.${id}.${run}`;
}
