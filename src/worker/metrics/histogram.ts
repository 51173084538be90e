import { bucketOf, distributionOf, type Distribution } from '../../cluster/messages/distribution.js';

export class Histogram {
  private readonly counts = new Map<number, number>();
  private sum = 0;

  /** `weight` is the number of tuples that one measurement stands for. */
  add(value: number, weight: number): void {
    const bucket = bucketOf(value);
    this.counts.set(bucket, (this.counts.get(bucket) ?? 0) + weight);
    this.sum += value * weight;
  }

  read(): Distribution {
    return distributionOf(this.counts, this.sum);
  }
}
