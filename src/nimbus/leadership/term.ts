import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import { FORMAT } from '../../cluster/schema.js';
import type { Change } from '../../cluster/stores/topologies.js';
import type { Stored, Tombstone } from '../../cluster/stores/tombstone.js';
import type { TopologyRecord } from '../../cluster/stores/topology-record.js';
import { TransportError } from '../../transport/transport.js';
import type { Election } from './election.js';

/** The time for which one Nimbus leads. Every write to a topology's record goes through it, and is fenced by its epoch. */
export class Term {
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

  /**
   * Changes a record by compare-and-set. Resolves to undefined if `change` declined to, and rejects with `unavailable`
   * if this Nimbus no longer leads.
   */
  async write(name: string, change: Change): Promise<TopologyRecord | undefined> {
    let changed: TopologyRecord | undefined;
    const latest = await this.cluster.topologies.change(name, (record, stored) => {
      if (stored) this.stepDownIfSuperseded(stored);
      this.check();
      changed = change(record, stored);
      return changed && { ...changed, epoch: this.epoch };
    });
    if (latest) this.catalog.note(latest);
    return changed && latest;
  }

  /** Puts a tombstone in the place of what was read at `revision`. Rejects with `unavailable` if that has changed. */
  async writeTombstone(stored: Omit<Tombstone, 'format' | 'erased'>, revision: number): Promise<void> {
    const { name, receipts, unfinished } = stored;
    this.stepDownIfSuperseded(stored);
    this.check();
    const tombstone = {
      format: FORMAT,
      name,
      erased: true,
      epoch: this.epoch,
      receipts,
      unfinished,
    } as const;
    if (!(await this.cluster.topologies.putTombstone(tombstone, revision)))
      throw new TransportError('unavailable', `the record of topology "${name}" changed as it was erased`);
  }

  /** Writes this epoch on earlier leaders' records. Their late writes then fail, and a stale read is found out. */
  async takeOver(): Promise<void> {
    for (const { name, epoch } of this.catalog.records) {
      if (epoch === this.epoch || this.catalog.unreadable.has(name)) continue;
      await this.write(name, (record) => (record?.epoch === this.epoch ? undefined : record));
    }
    for (const { value, revision } of this.catalog.tombstones) {
      if (value.epoch !== this.epoch && !this.catalog.unreadable.has(value.name))
        await this.writeTombstone(value, revision);
    }
  }

  check(): void {
    if (!this.holds) throw new TransportError('unavailable', 'this Nimbus no longer leads');
  }

  end(): void {
    this.ended = true;
  }

  private stepDownIfSuperseded({ epoch }: Pick<Stored, 'epoch'>): void {
    if (epoch > this.epoch && this.holds) this.election.superseded(epoch);
  }
}
