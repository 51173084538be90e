import type { BlobBucket } from '../../cluster/checkpoints.js';
import { sleep, type Clock } from '../../platform/clock.js';
import { TransportError } from '../../transport/transport.js';

const RETRY_MS = 250;
/** A read just after a leader change can miss what is there, so "missing" is believed only when it lasts. */
const MISSES_BEFORE_BELIEVING = 40;

/** Reads and writes through any outage, for as long as the result is `wanted`. */
export function patientBucket(bucket: BlobBucket, clock: Clock, wanted: () => boolean): BlobBucket {
  async function persist<T>(attempt: () => Promise<T>): Promise<T> {
    for (; ; await sleep(clock, RETRY_MS)) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof TransportError) || !wanted()) throw error;
      }
    }
  }
  return {
    put: (key, value) => persist(() => bucket.put(key, value)),
    async get(key) {
      for (let misses = 1; ; misses++) {
        const entry = await persist(() => bucket.get(key));
        if (entry || misses === MISSES_BEFORE_BELIEVING || !wanted()) return entry;
        await sleep(clock, RETRY_MS);
      }
    },
  };
}
