import type { Lease } from '../../cluster/stores/lease-record.js';
import type { Versioned } from '../../cluster/stores/records.js';

/** How long a lease must go unrenewed before it is challenged. A clustered NATS needs time to elect. */
export function leaseTermMs(clustered: boolean): number {
  return clustered ? 15_000 : 5000;
}

/** One contender's knowledge of the lease, and what it may do about it. All times are its own. */
export class LeaseView {
  private seen: { revision: number; holder: string | undefined; since: number } | undefined;
  private held: { epoch: number; sentAt: number } | undefined;
  /** Epochs are revisions of the lease, but one on a record can be higher after JetStream has lost writes. */
  private lowestEpoch = 0;

  constructor(
    private readonly id: string,
    private readonly termMs: number,
  ) {}

  /** The fencing epoch, while this contender leads. It stops well before anyone may challenge it. */
  epoch(now: number): number | undefined {
    return this.held && now < this.held.sentAt + 0.8 * this.termMs ? this.held.epoch : undefined;
  }

  /** Whether this contender holds the lease, and need not renew it yet. */
  isFresh(now: number): boolean {
    return this.held !== undefined && now < this.held.sentAt + this.termMs / 4;
  }

  /** Takes what a read found, and returns the revision to compare-and-set at, if it is this one's turn. */
  read(entry: Versioned<Lease> | undefined, now: number): number | undefined {
    if (!entry) return 0;
    const { seen } = this;
    // After lost writes, a revision can come again with another holder.
    const reused = entry.revision === seen?.revision && entry.value.holder !== seen.holder;
    if (!seen || entry.revision > seen.revision || reused) {
      this.seen = { revision: entry.revision, holder: entry.value.holder, since: now };
    }
    const { revision, holder, since } = this.seen!;
    // A write of its own that went unanswered is found here, and simply renewed.
    if (holder === this.id) return revision;
    this.held = undefined;
    return holder === undefined || now - since >= this.termMs ? revision : undefined;
  }

  /** A write succeeded. After a lapse someone else may have led, so that starts a new epoch. */
  won(revision: number, sentAt: number, now: number): void {
    this.held = { epoch: this.epoch(now) ?? Math.max(revision, this.lowestEpoch), sentAt };
    this.seen = { revision, holder: this.id, since: now };
  }

  /** A write was refused, so what this contender has seen is out of date, or JetStream has lost it. */
  refused(): void {
    this.seen = undefined;
  }

  /** A record has a later epoch than this contender's, so it resigns, and its next epoch will be higher. */
  superseded(epoch: number): void {
    this.resign();
    this.lowestEpoch = epoch + 1;
  }

  resign(): void {
    this.held = undefined;
  }

  /** The revision at which the lease is this contender's to release. */
  get ownRevision(): number | undefined {
    return this.seen?.holder === this.id ? this.seen.revision : undefined;
  }
}
