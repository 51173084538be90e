import { NO_ROOT } from '../links/frames.js';
import type { Links } from '../links/links.js';
import type { Sender } from '../links/sender.js';

const MAX_XORS = 3 * 4096;
const MAX_FAILURES = 256;
const MAX_REASON_LENGTH = 500;
const RECENT_ROOTS = 256;

/** The acks bound for one acker, folded to one entry for each root. */
class AckBatch {
  xors = new Int32Array(3 * 16);
  length = 0;
  failures: [root: number, reason: string][] = [];
  /** Where a root's entry probably is, by its low bits. */
  private readonly recent = new Uint16Array(RECENT_ROOTS);

  constructor(readonly sender: Sender) {}

  xor(root: number, high: number, low: number): void {
    let at = this.recent[root & (RECENT_ROOTS - 1)]!;
    if (at < this.length && this.xors[at] === root) {
      this.xors[at + 1]! ^= high;
      this.xors[at + 2]! ^= low;
      return;
    }
    at = this.recent[root & (RECENT_ROOTS - 1)] = this.length;
    if (at === this.xors.length) {
      const larger = new Int32Array(at * 2);
      larger.set(this.xors);
      this.xors = larger;
    }
    this.xors[at] = root;
    this.xors[at + 1] = high;
    this.xors[at + 2] = low;
    this.length += 3;
  }
}

/** What one executor has to tell the ackers, gathered until its turn ends. */
export class Acks {
  /** By the id of the executor that owns the trees. */
  private readonly batches: (AckBatch | undefined)[] = [];
  private filling: AckBatch[] = [];

  constructor(private readonly links: Links) {}

  xor(owner: number, root: number, high: number, low: number): void {
    if (root === NO_ROOT) return;
    const batch = this.batchFor(owner);
    batch.xor(root, high, low);
    if (batch.length >= MAX_XORS) this.flush();
  }

  fail(owner: number, root: number, reason: string): void {
    if (root === NO_ROOT) return;
    if (this.batchFor(owner).failures.push([root, reason.slice(0, MAX_REASON_LENGTH)]) >= MAX_FAILURES)
      this.flush();
  }

  flush(): void {
    if (this.filling.length === 0) return;
    for (const batch of this.filling) {
      const { sender, xors, length, failures } = batch;
      this.links.send(sender, { kind: 'acks', xors: xors.slice(0, length), failures });
      batch.length = 0;
      batch.failures = [];
    }
    this.filling = [];
  }

  private batchFor(owner: number): AckBatch {
    const batch = (this.batches[owner] ??= new AckBatch(this.links.senderTo(-owner)));
    if (batch.length === 0 && batch.failures.length === 0) this.filling.push(batch);
    return batch;
  }
}
