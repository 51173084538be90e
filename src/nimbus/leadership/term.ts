import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import { FORMAT } from '../../cluster/schema.js';
import type { Change, Stored } from '../../cluster/topologies.js';
import type { Tombstone } from '../../cluster/tombstone.js';
import type { TopologyRecord } from '../../cluster/topology-record.js';
import { TransportError } from '../../transport/transport.js';
import type { Election } from './election.js';

/** One spell of leadership. Every write to a topology's record goes through it, and is fenced by its epoch. */
export class Term {
  private queue: Promise<unknown> = Promise.resolve();
  private ended = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly election: Election,
    readonly epoch: number,
  ) {}

  get holds(): boolean {
    return !this.ended && this.election.epoch === this.epoch;
  }

  /** Runs one piece of work at a time, so that no two hand out the same slot. Callers await their turn. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(() => {
      this.check();
      return work();
    });
    this.queue = result.catch(() => {});
    return result;
  }

  async write(name: string, change: Change): Promise<TopologyRecord | undefined> {
    const written = await this.cluster.topologies.change(name, (record, stored) => {
      if (stored) this.heed(stored);
      this.check();
      const changed = change(record, stored);
      return changed && { ...changed, epoch: this.epoch };
    });
    if (written) this.catalog.note(written);
    return written;
  }

  /** Puts a tombstone in the place of what was read at `revision`. Rejects with `unavailable` if that has changed. */
  async bury(stored: Omit<Tombstone, 'format' | 'erased'>, revision: number): Promise<void> {
    const { name, receipts, unfinished } = stored;
    this.heed(stored);
    this.check();
    const tombstone = {
      format: FORMAT,
      name,
      erased: true,
      epoch: this.epoch,
      receipts,
      unfinished,
    } as const;
    if (!(await this.cluster.topologies.bury(tombstone, revision)))
      throw new TransportError('unavailable', `the record of topology "${name}" changed as it was erased`);
  }

  /** Stamps the records of earlier leaders, so that their late writes fail and no picture of them is stale. */
  async takeOver(): Promise<void> {
    for (const { name, epoch } of this.catalog.records) {
      if (epoch === this.epoch || this.catalog.unreadable.has(name)) continue;
      await this.write(name, (record) => (record?.epoch === this.epoch ? undefined : record));
    }
    for (const { value, revision } of this.catalog.tombstones) {
      if (value.epoch !== this.epoch && !this.catalog.unreadable.has(value.name))
        await this.bury(value, revision);
    }
  }

  check(): void {
    if (!this.holds) throw new TransportError('unavailable', 'this Nimbus no longer leads');
  }

  /** Resolves once the work under way has ended. */
  async end(): Promise<void> {
    this.ended = true;
    await this.queue;
  }

  private heed({ epoch }: Pick<Stored, 'epoch'>): void {
    if (epoch > this.epoch && this.holds) this.election.outranked(epoch);
  }
}
