import { z } from 'zod';
import type { ActorSystem } from '../../actors/actor-system.js';
import { backoff } from '../../actors/backoff.js';
import { sleep } from '../../platform/clock.js';
import { messageOf } from '../../values/errors.js';
import type { Platform } from '../../platform/platform.js';
import { TransportError, type KeyValue } from '../../transport/transport.js';
import type { Addresses } from '../messages/addresses.js';
import { ErrorLogs } from './error-logs.js';
import { describeLoss, isBehind, isRevived, STALE_READ_MS, withoutWorkersAhead } from './lost-writes.js';
import { Records, UnreadableRecord, type Versioned } from './records.js';
import { tombstoneSchema, type Stored, type Tombstone } from './tombstone.js';
import { topologyRecordSchema, type TopologyRecord } from './topology-record.js';

const MAX_CONFLICTS = 20;

const storedSchema = z.discriminatedUnion('erased', [topologyRecordSchema, tombstoneSchema]);

/** Returns the record to write, or undefined to leave it. It may be called again, even after its write applied. */
export type Change = (
  record: TopologyRecord | undefined,
  stored: Stored | undefined,
) => TopologyRecord | undefined;

export function recordIn(stored: Stored | undefined): TopologyRecord | undefined {
  return stored?.erased ? undefined : stored;
}

interface Known extends Versioned<Stored> {
  /** When reads began to find something older. */
  doubtedAt?: number;
}

/** What a read found, and the newer version that was known before it, if there was one. */
interface Reading {
  readonly found: Versioned<Stored> | undefined;
  readonly newer?: Known | undefined;
}

/**
 * The topologies' records, by name. A read that finds an older record than one seen before is either stale, as
 * just after a leader change, or shows that JetStream has lost writes. A compare-and-set tells which.
 */
export class Topologies {
  private readonly records: Records<Stored>;
  private readonly errors: ErrorLogs;
  private readonly newest = new Map<string, Known>();

  constructor(
    bucket: KeyValue,
    private readonly actors: ActorSystem,
    private readonly addresses: Addresses,
    private readonly platform: Platform,
  ) {
    this.records = new Records(bucket, 'topology', storedSchema);
    this.errors = new ErrorLogs(bucket);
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

  /** Unreadable records are passed over. */
  async ofRun(run: string): Promise<TopologyRecord | undefined> {
    for (const name of await this.names()) {
      const entry = await this.get(name).catch((error: unknown) => {
        if (!(error instanceof UnreadableRecord)) throw error;
      });
      if (entry?.value.run === run) return entry.value;
    }
    return undefined;
  }

  /** Writes nothing, so it believes an older record only once that has outlasted any stale read. */
  async read(name: string): Promise<Versioned<Stored> | undefined> {
    const { found, newer } = await this.fetch(name);
    if (!newer) return found;
    const now = this.platform.clock.monotonic();
    newer.doubtedAt ??= now;
    return now - newer.doubtedAt < STALE_READ_MS ? newer : found;
  }

  /** For a process that may write. If JetStream has lost writes, this ends the workers that are ahead of it. */
  async readAndRecover(name: string): Promise<Versioned<Stored> | undefined> {
    const { found, newer } = await this.fetchAndRecover(name);
    return newer ?? found;
  }

  /**
   * Reads, changes and writes by compare-and-set, again on a conflict, and resolves to the record as it then
   * stands. Unless `quiet`, it publishes a hint for those who follow the record. They also poll, so it may be lost.
   */
  async change(name: string, change: Change, { quiet = false } = {}): Promise<TopologyRecord | undefined> {
    const { clock, random } = this.platform;
    for (let conflicts = 1; conflicts <= MAX_CONFLICTS; conflicts++) {
      const { found, newer } = await this.fetchAndRecover(name);
      const current = newer ?? found;
      const record = recordIn(current?.value);
      const value = change(record, current?.value);
      if (!value) return record;
      // After lost writes, a remembered revision may have come to stand for another record.
      if (!newer && (await this.write(name, value, current?.revision ?? 0))) {
        if (!quiet) this.announce(name);
        return value;
      }
      await sleep(clock, random.fraction() * backoff(conflicts, 4, 500));
    }
    throw new TransportError('unavailable', `the record of topology "${name}" keeps changing: try again`);
  }

  /** Resolves to false if the name has been written since `revision`. */
  async putTombstone(tombstone: Tombstone, revision: number): Promise<boolean> {
    const written = await this.write(tombstone.name, tombstone, revision);
    if (written) this.announce(tombstone.name);
    return written;
  }

  /** Spares anything written after `revision`, such as a new run under the same name. */
  async erase(name: string, revision: number): Promise<void> {
    await this.records.erase(name, revision);
    this.newest.delete(name);
  }

  private async fetch(name: string): Promise<Reading> {
    const before = this.newest.get(name);
    const found = await this.records.get(name).catch((error: unknown) => {
      if (error instanceof UnreadableRecord)
        error.message += `; to give the topology up, run "natstorm kill ${name} --purge"`;
      throw error;
    });
    if (!found) return { found };
    const known = this.newest.get(name);
    if (known && isBehind(found, known)) {
      // It may just have been overtaken by another call in this process.
      const overtaken = known !== before && !(before && isBehind(found, before));
      return overtaken ? { found: known } : { found, newer: known };
    }
    this.newest.set(name, { ...found });
    return { found };
  }

  /** Writes over an older record at its own revision, which succeeds only if the read was not stale. */
  private async fetchAndRecover(name: string): Promise<Reading> {
    const { found, newer } = await this.fetch(name);
    if (!found || !newer) return { found };
    const restarted = withoutWorkersAhead(found.value, newer.value);
    const value = restarted ?? found.value;
    const revision = await this.records.compareAndSet(name, value, found.revision);
    if (revision === undefined) return { found, newer };
    this.newest.set(name, { value, revision });
    if (!value.erased && (restarted || isRevived(value, newer.value))) {
      this.announce(name);
      await this.reportLoss(value);
    }
    return { found: { value, revision } };
  }

  private async reportLoss(record: TopologyRecord): Promise<void> {
    const { clock, log } = this.platform;
    const message = describeLoss(record);
    log.warn({ topology: record.name }, message);
    try {
      await this.errors.add(record.run, [{ message, at: clock.now(), count: 1 }]);
    } catch (error) {
      log.warn({ topology: record.name }, `could not add that to the run's errors: ${messageOf(error)}`);
    }
  }

  private async write(name: string, value: Stored, after: number): Promise<boolean> {
    const before = this.newest.get(name);
    const revision = await this.records.compareAndSet(name, value, after);
    if (revision === undefined) return false;
    const known = this.newest.get(name);
    const overtaken = known !== before && known !== undefined && known.revision > revision;
    if (!overtaken) this.newest.set(name, { value, revision });
    return true;
  }

  private announce(name: string): void {
    this.actors.broadcast(this.addresses.changes(name), { topology: name });
  }
}
