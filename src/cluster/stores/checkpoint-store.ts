import type { Clock } from '../../platform/clock.js';
import { Semaphore } from '../../values/semaphore.js';
import type { Entry, KeyValue } from '../../transport/transport.js';
import { Checkpoints, sweepCheckpoints, type CheckpointBucket } from './checkpoints.js';
import { EMPTY_MANIFEST } from './manifest.js';
import { QuotaWriter } from './quota.js';
import type { Storage } from './storage.js';
import type { Topologies } from './topologies.js';

/** A part comes as 700 kB of base64, and NATS cuts off a client for which 64 MB are waiting. */
const READS_AT_ONCE = 16;

/** The bucket of all runs' checkpoints. It bounds what one process has under way, and what one run may store. */
export class CheckpointStore implements CheckpointBucket {
  private readonly reads = new Semaphore(READS_AT_ONCE);
  private readonly writer: QuotaWriter;

  constructor(
    private readonly bucket: KeyValue,
    storage: Storage,
    private readonly topologies: Topologies,
    clock: Clock,
  ) {
    this.writer = new QuotaWriter(storage, clock, {
      store: 'checkpoints',
      bucket,
      collect: (run) => this.collect(run),
      remedy: () => 'remove this topology or another with "natstorm kill NAME --purge"',
    });
  }

  get(key: string): Promise<Entry | undefined> {
    return this.reads.run(() => this.bucket.get(key));
  }

  /** Rejects with `full` if the run has had its share, even with its garbage gone. */
  put(key: string, value: Uint8Array): Promise<number> {
    return this.writer.put(key, value);
  }

  keys(filter: string): Promise<string[]> {
    return this.bucket.keys(filter);
  }

  erase(filter: string): Promise<void> {
    return this.bucket.erase(filter);
  }

  private async collect(run: string): Promise<void> {
    const record = await this.topologies.ofRun(run);
    if (!record) return;
    const stamp = record.checkpoint?.stamp;
    // The manifest is missing if a later checkpoint has been committed and swept after meanwhile.
    const manifest = stamp
      ? await new Checkpoints(this, run).manifest(stamp).catch(() => undefined)
      : EMPTY_MANIFEST;
    if (manifest) await sweepCheckpoints(this, run, stamp ?? [0, 0], manifest, record.generation);
  }
}
