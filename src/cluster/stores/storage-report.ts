import { showSize } from '../../values/size.js';
import type { Clock } from '../../platform/clock.js';
import { largestShare, type ReadableBucket, type Share } from './bucket-sizes.js';
import { remedies, type Limit, type Measurement, type Storage, type StoreName } from './storage.js';
import type { Topologies } from './topologies.js';

/** Below the 70% or so at which the first topology can be refused. */
const WARN_FROM = 0.6;
/** Finding who holds the most means listing a whole bucket, which a dashboard must not do at every poll. */
const LARGEST_KEPT_MS = 10_000;

/** In bytes of one replica. */
export interface StorageReport extends Record<StoreName, number> {
  /** By all streams of the NATS account. */
  readonly used: number;
  /** Absent where none is known. */
  readonly limit?: number | undefined;
  /** One for each limit that is near, with who holds the most and what to do. */
  readonly warnings: readonly string[];
}

type BucketName = Exclude<StoreName, 'bundles'>;

/** Who takes up the room, and how to get it back. */
interface Holder {
  readonly holds: string;
  readonly remedy: string;
}

/** Tells operators how full the storage is. */
export class StorageReporter {
  private readonly largest = new Map<BucketName, { share: Share | undefined; until: number }>();

  constructor(
    private readonly storage: Storage,
    private readonly buckets: Record<BucketName, ReadableBucket>,
    private readonly topologies: Topologies,
    private readonly clock: Clock,
  ) {}

  async report(): Promise<StorageReport> {
    const measurement = await this.storage.measure();
    const { jetStream, stores } = measurement;
    const warnings: string[] = [];
    if (isNear(jetStream)) warnings.push(warning(jetStream, await this.holderOfJetStream(measurement)));
    for (const [store, limit] of Object.entries(stores) as [StoreName, Limit][])
      if (isNear(limit)) warnings.push(warning(limit, await this.holderOf(store, limit.used)));
    return {
      used: jetStream.used,
      limit: jetStream.limit < Infinity ? jetStream.limit : undefined,
      checkpoints: stores.checkpoints.used,
      deadLetters: stores.deadLetters.used,
      bundles: stores.bundles.used,
      warnings,
    };
  }

  private async holderOfJetStream({ jetStream, stores }: Measurement): Promise<Holder> {
    const names = Object.keys(stores) as StoreName[];
    const store = names.reduce((a, b) => (stores[b].used > stores[a].used ? b : a));
    const others = names.reduce((rest, name) => rest - stores[name].used, jetStream.used);
    if (others <= stores[store].used) return this.holderOf(store, stores[store].used);
    return { holds: `other streams hold ${showSize(others)}`, remedy: 'remove data from them' };
  }

  private async holderOf(store: StoreName, used: number): Promise<Holder> {
    const share = store === 'bundles' ? undefined : await this.largestIn(store);
    const about = `about ${showSize(Math.min(share?.bytes ?? 0, used))}`;
    if (share && store === 'deadLetters') {
      return {
        holds: `"${share.owner}" holds the most, ${about} of dead letters`,
        remedy: `remove them with "natstorm dead-letters ${share.owner} --purge"`,
      };
    }
    // The checkpoints of a run that has been removed stay until they are swept.
    const name = share && (await this.topologies.ofRun(share.owner))?.name;
    const contents = { checkpoints: 'checkpoints', deadLetters: 'dead letters', bundles: 'bundles' }[store];
    return {
      holds: name
        ? `"${name}" holds the most, ${about} of checkpoints`
        : `${contents} hold ${showSize(used)}`,
      remedy: `remove ${name ? 'it' : 'a topology'} with "natstorm kill ${name ?? 'NAME'} --purge"`,
    };
  }

  private async largestIn(store: BucketName): Promise<Share | undefined> {
    const known = this.largest.get(store);
    if (known && this.clock.monotonic() < known.until) return known.share;
    const share = await largestShare(this.buckets[store]);
    this.largest.set(store, { share, until: this.clock.monotonic() + LARGEST_KEPT_MS });
    return share;
  }
}

function isNear({ used, limit }: Limit): boolean {
  return used >= WARN_FROM * limit;
}

function warning(limit: Limit, { holds, remedy }: Holder): string {
  const percent = Math.min(100, Math.floor((100 * limit.used) / limit.limit));
  return `${limit.name} is ${percent}% full (${showSize(limit.used)} of ${showSize(limit.limit)}), and ${holds}: ${remedies(limit, remedy)}`;
}
