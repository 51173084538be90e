import type { Random } from '../../platform/random.js';
import { edgeHalf } from '../acking/edge.js';
import { HEADER_SIZE, NO_ROOT } from './frames.js';
import type { Links } from './links.js';
import type { Sender } from './sender.js';

/** Three times this, which is the most it can encode to, is far below a NATS message's limit. */
const FRAME_WEIGHT = 128 * 1024;
const HEADER_WEIGHT = HEADER_SIZE * 4;

/** The frame being filled for one executor downstream. */
export class Batch {
  headers = new Int32Array(HEADER_SIZE * 16);
  /** Made as long as the last frame's, since growing an array means copying it. */
  values: unknown[] = [];
  valueCount = 0;
  count = 0;
  weight = 0;
  seedHigh = 0;
  seedLow = 0;
  /** The link's credit, less what is in this batch. */
  tupleCredit = 1;
  weightCredit = 1;
  blocked = false;

  constructor(
    readonly sender: Sender,
    /** Whether running out of credit stops the executor. */
    readonly blocks: boolean,
  ) {}

  growHeaders(): Int32Array {
    const larger = new Int32Array(this.headers.length * 2);
    larger.set(this.headers);
    return (this.headers = larger);
  }
}

/** Batches an executor's tuples by link, and knows whether every link has credit left. */
export class Outbox {
  /** The number of links that are out of credit. */
  blockedLinks = 0;
  /** The XOR of the edges added since the caller last zeroed these. */
  edgesHigh = 0;
  edgesLow = 0;
  private readonly batches = new Map<number, Batch>();
  private filling: Batch[] = [];

  constructor(
    private readonly links: Links,
    private readonly random: Random,
  ) {}

  batchFor(executor: number, blocks = true): Batch {
    let batch = this.batches.get(executor);
    if (!batch) this.batches.set(executor, (batch = new Batch(this.links.senderTo(executor), blocks)));
    return batch;
  }

  add(batch: Batch, destination: number, tuple: Outgoing, owner: number, root: number): void {
    const weight = tuple.weight + HEADER_WEIGHT;
    if (batch.weight + weight > FRAME_WEIGHT) this.seal(batch);
    if (batch.count === 0) this.begin(batch);

    const index = batch.count++;
    const at = index * HEADER_SIZE;
    const headers = at < batch.headers.length ? batch.headers : batch.growHeaders();
    headers[at] = destination;
    headers[at + 1] = owner;
    headers[at + 2] = root;
    const { values } = tuple;
    for (let i = 0; i < values.length; i++) batch.values[batch.valueCount++] = values[i];
    batch.weight += weight;
    if (root !== NO_ROOT) {
      this.edgesHigh ^= edgeHalf(batch.seedHigh, index);
      this.edgesLow ^= edgeHalf(batch.seedLow, index);
    }

    batch.weightCredit -= weight;
    if (--batch.tupleCredit <= 0 || batch.weightCredit <= 0) this.recount(batch);
  }

  /** Call when credit has come from that peer. */
  credited(peer: number): void {
    const batch = this.batches.get(peer);
    if (batch) this.recount(batch);
  }

  flush(): void {
    if (this.filling.length === 0) return;
    for (const batch of this.filling) this.seal(batch);
    this.filling = [];
  }

  private begin(batch: Batch): void {
    batch.values = new Array<unknown>(batch.valueCount);
    batch.valueCount = 0;
    batch.seedHigh = this.random.int32();
    batch.seedLow = this.random.int32();
    this.filling.push(batch);
  }

  private seal(batch: Batch): void {
    if (batch.count === 0) return;
    const { values, weight, seedHigh, seedLow } = batch;
    const headers = batch.headers.slice(0, batch.count * HEADER_SIZE);
    values.length = batch.valueCount;
    batch.values = [];
    batch.count = batch.weight = 0;
    this.links.send(batch.sender, { kind: 'tuples', headers, values, weight, seedHigh, seedLow });
  }

  private recount(batch: Batch): void {
    batch.tupleCredit = batch.sender.tupleCredit - batch.count;
    batch.weightCredit = batch.sender.weightCredit - batch.weight;
    const blocked = batch.blocks && (batch.tupleCredit <= 0 || batch.weightCredit <= 0);
    if (blocked !== batch.blocked) this.blockedLinks += blocked ? 1 : -1;
    batch.blocked = blocked;
  }
}

/** A tuple on its way out. */
export interface Outgoing {
  readonly values: readonly unknown[];
  readonly weight: number;
}
