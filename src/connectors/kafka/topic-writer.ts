import { stuckOn, type SinkBatch, type SinkId, type Task } from '../../api/index.js';
import { topicIn, type Cluster, type Connections, type Topic } from './cluster.js';
import { patiently } from './errors.js';
import type { Compression, Outgoing } from './outgoing-batch.js';
import { Sending } from './sending.js';
import { Transactions } from './transactions.js';

const OPENING_LIMIT_MS = 5000;
/** Long enough for a dead leader to be replaced. After it the error shows, and the runtime tries again. */
const WRITING_LIMIT_MS = 15_000;
const MAX_AGE_MS = { healthy: 5000, failing: 100 };

export interface WritingPlan {
  readonly topic: string;
  readonly compression: Compression;
  /** What each task's transactional id starts with. */
  readonly prefix: string;
}

type Batch = Omit<SinkBatch<unknown>, 'tuples'>;

/** Writes one task's batches to a topic. */
export class TopicWriter {
  private readonly connections: Connections;
  /** Absent while it is in use, so that a call which has timed out shares nothing with the next. */
  private idle: Transactions | undefined;
  /** The batch that the operator has said to write, though it may have been written. */
  private allowed = 0;

  constructor(
    private readonly task: Task,
    private readonly plan: WritingPlan,
    private readonly cluster: Cluster,
  ) {
    this.connections = cluster.connections();
  }

  /** So that a wrong topic or password refuses the submit. */
  async open(): Promise<void> {
    await this.withTopic(OPENING_LIMIT_MS, this.task.signal, async () => {});
  }

  /** Makes the marker if there is none, so that its absence can later mean only that Kafka has expired it. */
  lastCommitted(id: SinkId, restored: number): Promise<number> {
    return this.inTransactions(id, this.task.signal, async (transactions) => {
      if (!transactions.marker) await transactions.commit({ batch: 0, since: restored });
      return transactions.marker!.batch;
    });
  }

  async write(records: readonly Outgoing[], { id, signal, reject }: Batch): Promise<void> {
    const sendingTo = ({ leaders }: Topic): Sending =>
      new Sending(records, leaders.length, this.plan.compression, ({ index }, reason) =>
        reject(index, reason),
      );
    if (!id) {
      let sending: Sending | undefined;
      return this.withTopic(WRITING_LIMIT_MS, signal, (topic) =>
        (sending ??= sendingTo(topic)).send(this.connections, topic, signal),
      );
    }
    return this.inTransactions(id, signal, async (transactions, topic) => {
      const { batch, since } = transactions.marker ?? { batch: 0, since: 0 };
      if (batch >= id.checkpoint) return;
      if (id.checkpoint <= since && id.checkpoint !== this.allowed) {
        const message = `Kafka has expired or lost the marker that tells whether this batch of ${records.length} records was written before the topology stopped; skip to write it, which may repeat it`;
        throw stuckOn({ batch: id.checkpoint }, message, () => (this.allowed = id.checkpoint));
      }
      const sending = sendingTo(topic);
      await transactions.begin(sending.partitions);
      await sending.send(this.connections, topic, signal, transactions);
      await transactions.commit({ batch: id.checkpoint, since });
    });
  }

  close(): void {
    this.connections.close();
  }

  private inTransactions<Result>(
    { run }: SinkId,
    signal: AbortSignal,
    work: (transactions: Transactions, topic: Topic) => Promise<Result>,
  ): Promise<Result> {
    const { task, plan, cluster, connections } = this;
    const id = `${plan.prefix}.${run}.${task.index}`;
    return this.withTopic(WRITING_LIMIT_MS, signal, async (topic) => {
      let transactions = this.idle;
      this.idle = undefined;
      transactions ??= await new Transactions(id, plan.topic, connections, task.signal).open(cluster);
      const result = await work(transactions, topic);
      this.idle = transactions;
      return result;
    });
  }

  private withTopic<Result>(
    limitMs: number,
    signal: AbortSignal,
    work: (topic: Topic) => Promise<Result>,
  ): Promise<Result> {
    const { topic } = this.plan;
    let tries = 0;
    return patiently(limitMs, signal, async () => {
      const topics = await this.cluster.topics([topic], MAX_AGE_MS[tries++ === 0 ? 'healthy' : 'failing']);
      return work(topicIn(topics, topic));
    });
  }
}
