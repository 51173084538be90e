import { z } from 'zod';
import type { ActorSystem } from '../actors/actor-system.js';
import { backoff } from '../actors/backoff.js';
import { sleep } from '../platform/clock.js';
import type { Platform } from '../platform/platform.js';
import { TransportError, type KeyValue } from '../transport/transport.js';
import type { Addresses } from './addresses.js';
import { Records, UnreadableRecord, type Versioned } from './records.js';
import { tombstoneSchema, type Tombstone } from './tombstone.js';
import { topologyRecordSchema, type TopologyRecord } from './topology-record.js';

const MAX_CONFLICTS = 20;

/** What is stored under a topology's name. */
export type Stored = TopologyRecord | Tombstone;
const storedSchema = z.discriminatedUnion('erased', [topologyRecordSchema, tombstoneSchema]);

/** Returns the record to write, or undefined to leave it. It may be called again, even after its write applied. */
export type Change = (
  record: TopologyRecord | undefined,
  stored: Stored | undefined,
) => TopologyRecord | undefined;

export function recordIn(stored: Stored | undefined): TopologyRecord | undefined {
  return stored?.erased ? undefined : stored;
}

/** The topologies' records, by name. */
export class Topologies {
  private readonly records: Records<Stored>;
  /** The newest version seen of each, since a read just after a leader change may be stale. */
  private readonly newest = new Map<string, Versioned<Stored>>();

  constructor(
    bucket: KeyValue,
    private readonly actors: ActorSystem,
    private readonly addresses: Addresses,
    private readonly platform: Platform,
  ) {
    this.records = new Records(bucket, 'topology', storedSchema);
  }

  /** Those with a tombstone too. */
  async names(): Promise<string[]> {
    const names = await this.records.ids();
    const stored = new Set(names);
    for (const name of this.newest.keys()) if (!stored.has(name)) this.newest.delete(name);
    return names;
  }

  async get(name: string): Promise<Versioned<TopologyRecord> | undefined> {
    const entry = await this.read(name);
    const value = recordIn(entry?.value);
    return value && { value, revision: entry!.revision };
  }

  async read(name: string): Promise<Versioned<Stored> | undefined> {
    try {
      const entry = await this.records.get(name);
      return entry && this.remember(name, entry);
    } catch (error) {
      if (error instanceof UnreadableRecord)
        error.message += `; to give the topology up, run "natstorm kill ${name} --purge"`;
      throw error;
    }
  }

  /**
   * Reads, changes and writes by compare-and-set, again on a conflict, and resolves to the record as it then
   * stands. Unless `quiet`, it nudges those who follow the record; they also poll, so a lost nudge only delays.
   */
  async change(name: string, change: Change, { quiet = false } = {}): Promise<TopologyRecord | undefined> {
    const { clock, random } = this.platform;
    for (let conflicts = 1; conflicts <= MAX_CONFLICTS; conflicts++) {
      const current = await this.read(name);
      const record = recordIn(current?.value);
      const value = change(record, current?.value);
      if (!value) return record;
      if (await this.write(name, value, current?.revision ?? 0)) {
        if (!quiet) this.announce(name);
        return value;
      }
      await sleep(clock, random.fraction() * backoff(conflicts, 4, 500));
    }
    throw new TransportError('unavailable', `the record of topology "${name}" keeps changing: try again`);
  }

  /** Resolves to false if the name has been written since `revision`. */
  async bury(tombstone: Tombstone, revision: number): Promise<boolean> {
    const written = await this.write(tombstone.name, tombstone, revision);
    if (written) this.announce(tombstone.name);
    return written;
  }

  /** Spares anything written after `revision`, such as a new run under the same name. */
  async erase(name: string, revision: number): Promise<void> {
    await this.records.erase(name, revision);
    this.newest.delete(name);
  }

  private async write(name: string, value: Stored, after: number): Promise<boolean> {
    const revision = await this.records.compareAndSet(name, value, after);
    if (revision !== undefined) this.remember(name, { value, revision });
    return revision !== undefined;
  }

  private announce(name: string): void {
    this.actors.broadcast(this.addresses.changes(name), { topology: name });
  }

  private remember(name: string, entry: Versioned<Stored>): Versioned<Stored> {
    const newest = this.newest.get(name);
    if (newest && newest.revision > entry.revision) return newest;
    this.newest.set(name, entry);
    return entry;
  }
}
