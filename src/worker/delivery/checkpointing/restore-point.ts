import type { ErrorReport } from '../../../cluster/error-report.js';
import type { Rollback } from '../../../cluster/stores/checkpoint-record.js';
import { Checkpoints, type BlobBucket } from '../../../cluster/stores/checkpoints.js';
import { EMPTY_MANIFEST, manifestFor, type Manifest } from '../../../cluster/stores/manifest.js';
import { keptTaskCounts, type TopologyRecord } from '../../../cluster/stores/topology-record.js';
import { sleep, type Clock } from '../../../platform/clock.js';
import { hasFault, TransportError } from '../../../transport/transport.js';
import { messageOf } from '../../../values/errors.js';

const RETRY_MS = 250;
/** A read just after a leader change can miss what is there, so "missing" is believed only when it lasts. */
const MISSES_BEFORE_BELIEVING = 40;

/** The checkpoint that one generation starts from. */
export class RestorePoint {
  readonly checkpoint: number;
  readonly rollbacks: readonly Rollback[];
  /** Whether the code has yet to run on this state. */
  readonly isNewCode: boolean;
  /** Its reads and writes are retried through outages, until `abandon`. */
  readonly checkpoints: Checkpoints;
  /** Whether its manifest, once that has been read, is in format 1. */
  hasChains = false;
  private reading: Promise<Manifest> | undefined;
  private abandoned = false;

  constructor(
    bucket: BlobBucket,
    private readonly record: TopologyRecord,
    private readonly clock: Clock,
    private readonly report: (error: ErrorReport) => void,
  ) {
    this.checkpoint = record.checkpoint?.stamp[0] ?? 0;
    this.rollbacks = record.setbacks;
    this.isNewCode = !record.started;
    const patient: BlobBucket = {
      put: (key, value) => this.persist(() => bucket.put(key, value)),
      get: async (key) => {
        for (let misses = 1; ; misses++) {
          const entry = await this.persist(() => bucket.get(key));
          if (entry || misses === MISSES_BEFORE_BELIEVING || this.abandoned) return entry;
          await sleep(clock, RETRY_MS);
        }
      },
    };
    this.checkpoints = new Checkpoints(patient, record.run);
  }

  /** The manifest, less the tasks that are gone and the components whose state is dropped. */
  manifest(): Promise<Manifest> {
    return (this.reading ??= this.readManifest());
  }

  async wholeManifest(): Promise<Manifest> {
    const stamp = this.record.checkpoint?.stamp;
    return stamp ? this.checkpoints.manifest(stamp) : EMPTY_MANIFEST;
  }

  /** Whether an update has let go of this store. */
  drops(component: string, store: string): boolean {
    return this.record.dropping?.some((one) => one.component === component && one.store === store) ?? false;
  }

  abandon(): void {
    this.abandoned = true;
  }

  private async readManifest(): Promise<Manifest> {
    const stored = await this.wholeManifest();
    this.hasChains = stored.chains.length > 0;
    return manifestFor(stored, keptTaskCounts(this.record));
  }

  private async persist<T>(attempt: () => Promise<T>): Promise<T> {
    for (; ; await sleep(this.clock, RETRY_MS)) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof TransportError) || this.abandoned) throw error;
        reportRefusal(error, this.report);
      }
    }
  }
}

/** For a read or write that will be tried again. An outage shows by itself, but a full or forbidden store would not. */
export function reportRefusal(error: unknown, report: (error: ErrorReport) => void): void {
  if (hasFault(error, 'unavailable', 'no-responders')) return;
  report({
    message: `the topology waits until NATS lets it read or store its progress: ${messageOf(error)}`,
  });
}
