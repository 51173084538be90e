import type { Cluster } from '../../cluster/cluster.js';
import { FORMAT } from '../../cluster/schema.js';
import { LeaseView, leaseTermMs } from './lease.js';

const LEASE_ID = 'nimbus';

/** Takes, renews and releases the lease for one Nimbus. */
export class Election {
  private readonly view: LeaseView;

  constructor(
    private readonly cluster: Cluster,
    private readonly id: string,
  ) {
    this.view = new LeaseView(id, leaseTermMs(cluster.clustered));
  }

  /** Defined while this Nimbus leads. */
  get epoch(): number | undefined {
    return this.view.epoch(this.cluster.clock.monotonic());
  }

  async contend(): Promise<void> {
    const { clock } = this.cluster;
    if (this.view.isFresh(clock.monotonic())) return;
    const expected = await this.read();
    if (expected === undefined) return;
    const sentAt = clock.monotonic();
    const revision = await this.write(this.id, expected);
    if (revision === undefined) this.view.refused();
    else this.view.won(revision, sentAt, clock.monotonic());
  }

  /** Stops leading, because a record was written by a leader with this later epoch. */
  superseded(epoch: number): void {
    this.view.superseded(epoch);
  }

  /** Lets a standby lead without waiting out the term. */
  async release(): Promise<void> {
    this.view.resign();
    await this.read();
    const { ownRevision } = this.view;
    if (ownRevision !== undefined) await this.write(undefined, ownRevision);
  }

  private async read(): Promise<number | undefined> {
    const entry = await this.cluster.leases.get(LEASE_ID);
    return this.view.read(entry, this.cluster.clock.monotonic());
  }

  private write(holder: string | undefined, revision: number): Promise<number | undefined> {
    const { leases, random } = this.cluster;
    return leases.compareAndSet(LEASE_ID, { format: FORMAT, holder, token: random.id() }, revision);
  }
}
