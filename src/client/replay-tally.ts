import { createHash } from 'node:crypto';
import type { Graph } from '../api/graph.js';
import { inGraphOrder } from '../graph/order.js';
import type { DeadLetter } from '../cluster/stores/dead-letters.js';
import { encode } from '../transport/codec.js';

/** Remembers the letters that were replayed, to recognise them among those that were stored meanwhile. */
export class ReplayTally {
  private readonly counts = new Map<string, number>();
  private readonly bolts = new Set<string>();
  private replayed = 0;

  constructor(private readonly graph: Graph) {}

  add(letter: DeadLetter): void {
    const fingerprint = fingerprintOf(letter);
    this.counts.set(fingerprint, (this.counts.get(fingerprint) ?? 0) + 1);
    this.bolts.add(letter.component);
    this.replayed++;
  }

  async compare(
    added: AsyncIterable<DeadLetter>,
  ): Promise<{ replayed: number; cameBack: number; downstream: number }> {
    const further = this.boltsFurtherOn();
    const result = { replayed: this.replayed, cameBack: 0, downstream: 0 };
    for await (const letter of added) {
      const fingerprint = fingerprintOf(letter);
      const left = this.counts.get(fingerprint);
      if (left) {
        this.counts.set(fingerprint, left - 1);
        result.cameBack++;
      } else if (further.has(letter.component)) result.downstream++;
    }
    return result;
  }

  private boltsFurtherOn(): Set<string> {
    const further = new Set<string>();
    for (const { name, inputs } of inGraphOrder(this.graph))
      if (inputs.some(({ from }) => this.bolts.has(from) || further.has(from))) further.add(name);
    return further;
  }
}

/** An update may have added fields to the stream, or put them in another order. */
function fingerprintOf({ component, tuple }: DeadLetter): string {
  const fields = Object.keys(tuple).filter((field) => tuple[field] !== undefined);
  const members = fields.sort().map((field) => [field, tuple[field]]);
  return createHash('sha256')
    .update(encode([component, members]))
    .digest('base64')
    .slice(0, 12);
}
