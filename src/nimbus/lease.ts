import type { Lease } from '../cluster/lease-record.js';
import type { Versioned } from '../cluster/records.js';

/** How long a lease must go unrenewed before it is challenged. A clustered NATS needs time to elect. */
export function leaseTermMs(clustered: boolean): number {
  return clustered ? 15_000 : 5000;
}

/** One contender's knowledge of the lease, and what it may do about it. All times are its own. */
export class LeaseView {
  private seen: { revision: number; holder: string | undefined; since: number } | undefined;
  private held: { epoch: number; sentAt: number } | undefined;

  constructor(
    private readonly id: string,
    private readonly termMs: number,
  ) {}

  /** The fencing epoch, while this contender leads. It stops well before anyone may challenge it. */
  epoch(now: number): number | undefined {
    return this.held && now < this.held.sentAt + 0.8 * this.termMs ? this.held.epoch : undefined;
  }

  /** Whether there is nothing to read or write yet. */
  isFresh(now: number): boolean {
    return this.held !== undefined && now < this.held.sentAt + this.termMs / 4;
  }

  /** Takes what a read found, and returns the revision to compare-and-set at, if it is this one's turn. */
  read(entry: Versioned<Lease> | undefined, now: number): number | undefined {
    if (!entry) return 0;
    if (!this.seen || entry.revision > this.seen.revision) {
      this.seen = { revision: entry.revision, holder: entry.value.holder, since: now };
    }
    const { revision, holder, since } = this.seen;
    // A write of its own that went unanswered is found here, and simply renewed.
    if (holder === this.id) return revision;
    this.held = undefined;
    return holder === undefined || now - since >= this.termMs ? revision : undefined;
  }

  /** A write succeeded. After a lapse someone else may have led, so that starts a new epoch. */
  won(revision: number, sentAt: number, now: number): void {
    this.held = { epoch: this.epoch(now) ?? revision, sentAt };
    this.seen = { revision, holder: this.id, since: now };
  }

  resign(): void {
    this.held = undefined;
  }

  /** The revision at which the lease is this contender's to release. */
  get ownRevision(): number | undefined {
    return this.seen?.holder === this.id ? this.seen.revision : undefined;
  }
}
