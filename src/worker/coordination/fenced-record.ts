import { backoff } from '../../actors/backoff.js';
import type { Cluster } from '../../cluster/cluster.js';
import { withPositions, type TopologyRecord } from '../../cluster/topology-record.js';
import { sleep } from '../../platform/clock.js';
import { hasFault, TransportError } from '../../transport/transport.js';
import type { Roll } from './roll.js';

/** Writes to a topology's record for as long as one generation stands. Each write takes the latest positions along. */
export class FencedRecord {
  private stopped = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly fence: Pick<TopologyRecord, 'name' | 'run' | 'generation'>,
    private readonly roll: Roll,
  ) {}

  /** Rides out outages. Resolves to whether the record is still of this generation afterwards. */
  async commit(change: (record: TopologyRecord) => TopologyRecord, quiet: boolean): Promise<boolean> {
    for (let failures = 1; !this.stopped; failures++) {
      try {
        return await this.change(change, quiet);
      } catch (error) {
        if (!hasFault(error, 'unavailable', 'no-responders', 'full')) throw error;
        await sleep(this.cluster.clock, backoff(failures, 50, 1000));
      }
    }
    return false;
  }

  /** Writes nothing unless they differ from those in `known`. */
  async storePositions(known: TopologyRecord): Promise<void> {
    const differ = (record: TopologyRecord): boolean =>
      JSON.stringify(this.positioned(record).positions) !== JSON.stringify(record.positions);
    if (known.started && differ(known)) await this.change((record) => differ(record) && record, true);
  }

  positioned(record: TopologyRecord): TopologyRecord {
    // The old code might not understand the new code's positions.
    if (record.fallback) return record;
    return withPositions(record, this.roll.each(({ positions }) => positions).flat());
  }

  stop(): void {
    this.stopped = true;
  }

  private async change(
    change: (record: TopologyRecord) => TopologyRecord | false,
    quiet: boolean,
  ): Promise<boolean> {
    const { name, run, generation } = this.fence;
    const ours = (record: TopologyRecord | undefined): record is TopologyRecord =>
      record?.run === run && record.generation === generation && !record.outcome;
    const after = await this.cluster.topologies.change(
      name,
      (record) => {
        const changed = ours(record) && !this.stopped && change(record);
        return changed ? this.positioned(changed) : undefined;
      },
      { quiet },
    );
    // A stale read may predate the run. If the record really is gone, the worker finds that too, and stops this.
    if (!after && !this.stopped) throw new TransportError('unavailable', `topology "${name}" has no record`);
    return ours(after) && !this.stopped;
  }
}
