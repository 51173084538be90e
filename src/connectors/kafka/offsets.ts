import { quote } from '../../toolkit.js';
import { leaderOf, type Cluster, type Topic } from './cluster.js';
import { driver } from './driver.js';
import { READ_COMMITTED } from './requests.js';

const CONSUMER = -1;
const READ_UNCOMMITTED = 0;
const LATEST = -1;
const EARLIEST = -2;

/** Looks up places in one partition. */
export class Offsets {
  constructor(
    private readonly cluster: Cluster,
    private readonly topic: Topic,
    private readonly partition: number,
  ) {}

  earliest(): Promise<number> {
    return this.list(EARLIEST, READ_COMMITTED);
  }

  /**
   * It lies before any open transaction, so that what that commits later is read. For a time it may be too early,
   * since the broker also finds the markers of transactions, which have its own clock's time.
   */
  async start(start: 'beginning' | 'now' | number): Promise<number> {
    if (start === 'beginning') return this.earliest();
    // This comes first, or a record that arrived between the two requests would be passed over.
    const latest = await this.list(LATEST, READ_COMMITTED);
    const found = start === 'now' ? -1 : await this.list(Math.ceil(start), READ_COMMITTED);
    return found < 0 ? latest : found;
  }

  /** It lies after any open transaction, since committed records may follow one. */
  end(): Promise<number> {
    return this.list(LATEST, READ_UNCOMMITTED);
  }

  private async list(time: number, isolation: number): Promise<number> {
    const { cluster, topic, partition } = this;
    const leader = leaderOf(topic, partition);
    const asked = { partitionIndex: partition, currentLeaderEpoch: leader.epoch, timestamp: BigInt(time) };
    const doing = `find an offset in partition ${partition} of ${quote(topic.name)}`;
    const { topics } = await cluster.shared.ask(leader, doing, (connection) =>
      driver().listOffsetsV7.api.async(connection, CONSUMER, isolation, [
        { name: topic.name, partitions: [asked] },
      ]),
    );
    return Number(topics[0]!.partitions[0]!.offset);
  }
}
