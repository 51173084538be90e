import { z } from 'zod';
import { decode, encode } from '../transport/codec.js';
import type { KeyValue } from '../transport/transport.js';
import { count, format, name, parser } from './schema.js';

export const DEAD_LETTER_STORE_BYTES = 256 * 1024 * 1024;
const READS_AT_ONCE = 32;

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
  tuple: z.record(z.string(), z.unknown()),
  error: z.string(),
});
export type DeadLetter = z.infer<typeof deadLetterSchema>;

const parse = parser(deadLetterSchema);

/** Tuples that were given up on, in msgpack. They belong to a topology's name, and outlive its runs. */
export class DeadLetters {
  constructor(private readonly bucket: KeyValue) {}

  /** Safe to repeat. Rejects with `full` rather than drop anything. */
  async add(letter: DeadLetter): Promise<void> {
    await this.bucket.put(keyOf(letter), encode(letter));
  }

  async count(topology: string, run = '*'): Promise<number> {
    return (await this.bucket.keys(`${topology}.*.${run}`)).length;
  }

  /** Oldest first. */
  async *read(topology: string): AsyncGenerator<DeadLetter> {
    const keys = await this.bucket.keys(`${topology}.>`);
    for (let start = 0; start < keys.length; start += READS_AT_ONCE) {
      const page = keys.slice(start, start + READS_AT_ONCE);
      for (const entry of await Promise.all(page.map((key) => this.bucket.get(key)))) {
        if (entry) yield parse(decode(entry.value));
      }
    }
  }

  remove(letter: DeadLetter): Promise<void> {
    return this.bucket.erase(keyOf(letter));
  }

  purge(topology: string): Promise<void> {
    return this.bucket.erase(`${topology}.>`);
  }
}

function keyOf({ topology, id, run }: DeadLetter): string {
  return `${topology}.${id}.${run}`;
}
