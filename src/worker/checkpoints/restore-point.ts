import { isFatal } from '../../api/errors.js';
import type { Manifest, Setback } from '../../cluster/checkpoint-record.js';
import type { Checkpoints } from '../../cluster/checkpoints.js';
import type { TopologyRecord } from '../../cluster/topology-record.js';
import { sleep, type Clock } from '../../platform/clock.js';
import { TransportError } from '../../transport/transport.js';

const EMPTY: Manifest = { chains: [], clocks: [] };
const RETRY_MS = 500;
/** A read just after a leader change can miss what is there, so "missing" is believed only when it lasts. */
const TRIES_BEFORE_BELIEVING = 6;

/** The checkpoint that one generation starts from. */
export class RestorePoint {
  readonly checkpoint: number;
  readonly setbacks: readonly Setback[];
  private reading: Promise<Manifest> | undefined;

  constructor(
    readonly checkpoints: Checkpoints,
    private readonly record: Pick<TopologyRecord, 'checkpoint' | 'setbacks'>,
    private readonly clock: Clock,
  ) {
    this.checkpoint = record.checkpoint?.stamp[0] ?? 0;
    this.setbacks = record.setbacks;
  }

  manifest(): Promise<Manifest> {
    const stamp = this.record.checkpoint?.stamp;
    return (this.reading ??= stamp
      ? this.patiently(() => this.checkpoints.manifest(stamp))
      : Promise.resolve(EMPTY));
  }

  /** Reads from the store, through any outage. */
  async patiently<T>(read: () => Promise<T>): Promise<T> {
    for (let doubts = 0; ; await sleep(this.clock, RETRY_MS)) {
      try {
        return await read();
      } catch (error) {
        if (isFatal(error) ? ++doubts === TRIES_BEFORE_BELIEVING : !(error instanceof TransportError))
          throw error;
      }
    }
  }
}
