import { stuckOn } from './culprit.js';
import { isFatal, messageOf } from '../values/errors.js';
import type { Held, Output } from './output.js';
import { waitAskedBy } from './retry-after.js';
import type { SinkBatch } from './state.js';

/** A batch that has failed this often is written in parts, to find out whether one tuple is to blame. */
const FAILURES_BEFORE_SPLIT = 3;

/** The tuples that a `batchSink` holds for one write, and how far that has got. */
export class HeldBatch<Tuple> {
  readonly tuples: Tuple[] = [];
  private readonly held: Held[] = [];
  /** Why tuples were rejected, by index. */
  private readonly reasons = new Map<number, string>();
  private done = 0;
  private partSize = Infinity;
  private failures = 0;
  /** The index of the tuple that the operator has skipped. */
  private skipped: number | undefined;

  take(tuple: Tuple, out: Output): void {
    this.tuples.push(tuple);
    this.held.push(out.hold());
  }

  /** Writes what is left, in order, and then settles every tuple. */
  async write(out: Output, write: (batch: SinkBatch<Tuple>) => Promise<unknown>): Promise<void> {
    while (this.done < this.tuples.length) await this.writePart(out.signal, write);
    this.held.forEach((held, index) =>
      this.reasons.has(index) ? out.reject(this.reasons.get(index)!, held) : out.ack(held),
    );
  }

  private async writePart(
    signal: AbortSignal,
    write: (batch: SinkBatch<Tuple>) => Promise<unknown>,
  ): Promise<void> {
    const start = this.done;
    const end = Math.min(this.tuples.length, start + this.partSize);
    // Kept apart until the write has succeeded, since a retry may judge them differently.
    const reasons = new Map<number, string>();
    const reject = async (index: number, reason: string): Promise<void> =>
      void reasons.set(start + index, reason);
    try {
      await write({ tuples: this.tuples.slice(start, end), signal, reject });
    } catch (error) {
      const isBlameless = signal.aborted || isFatal(error) || waitAskedBy(error) !== undefined;
      if (isBlameless || ++this.failures < FAILURES_BEFORE_SPLIT) throw error;
      this.partSize = Math.ceil((end - start) / 2);
      if (end - start > 1) return;
      if (this.skipped !== start) throw stuckOn(this.tuples[start], error, () => (this.skipped = start));
      reasons.set(start, messageOf(error));
    }
    // After a timeout, the batch belongs to the retry.
    signal.throwIfAborted();
    for (const [index, reason] of reasons) this.reasons.set(index, reason);
    this.done = end;
    this.partSize *= 2;
  }
}
