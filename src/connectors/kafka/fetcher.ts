import { setTimeout as pause } from 'node:timers/promises';
import type { Task } from '../../api/index.js';
import { messageOf } from '../../toolkit.js';
import { checkRoom, placesOf, unknownPartitions, type KafkaPosition } from './assignment.js';
import { leaderOf, topicIn, type Cluster, type Connections, type Leader, type Topics } from './cluster.js';
import { Discovery } from './discovery.js';
import { isOneOf, KafkaError, patiently, refusalOf } from './errors.js';
import { Offsets } from './offsets.js';
import { NO_END, NO_EPOCH, Partition } from './partition.js';
import type { ReadingPlan } from './reading-plan.js';
import type { Schemas } from './registry.js';
import { fetchBatches, type Fetched } from './requests.js';

const OPENING_LIMIT_MS = 5000;
const LOOK_EVERY_MS = 250;
const QUIET_FETCH_MS = 500;
/** A task's leaders share this and the next, so that its memory does not grow with the cluster. */
const MAX_FETCH_BYTES = 4 * 1024 * 1024;
/** A broker is asked for more once less than its share of this is left of what it sent. */
const LOW_BYTES = 1024 * 1024;
/** A broker that has just started may not know a topic yet, so one counts as deleted only after this long. */
const DELETED_AFTER_MS = 10_000;
const OUT_OF_RANGE = 1;

/** Keeps one task's partitions supplied from their leaders, and takes up new ones. */
export class Fetcher {
  partitions: Partition[] = [];
  readonly discovery: Discovery;
  /** Why the list of partitions could not be read, if the last try failed. */
  listingError: Error | undefined;
  private readonly connections: Connections;
  /** The brokers with a fetch under way. */
  private readonly busy = new Set<number>();
  private topics!: Topics;
  private fetches = 0;

  constructor(
    private readonly task: Task<KafkaPosition>,
    private readonly plan: ReadingPlan,
    private readonly cluster: Cluster,
    private readonly schemas: Schemas | undefined,
    /** Called when a partition may have records, or has changed. */
    private readonly onNews: () => void,
  ) {
    this.connections = cluster.connections();
    this.discovery = new Discovery(plan.pattern);
  }

  async open(): Promise<void> {
    const { task, plan, cluster } = this;
    await patiently(OPENING_LIMIT_MS, task.signal, async () => {
      const topics = await cluster.topics(plan.names, LOOK_EVERY_MS);
      const places = await placesOf(task, plan, cluster, topics);
      this.partitions = places.map((place) => new Partition(place, this.schemas));
      checkRoom(plan, this.partitions);
      this.follow(topics);
    });
    void this.watch();
  }

  /** Asks each leader that is free for more, if its partitions have room. */
  fetchMore(): void {
    if (this.task.signal.aborted) return;
    const byLeader = new Map<number, Partition[]>();
    for (const partition of this.partitions) {
      const node = partition.leader?.node;
      if (node === undefined) continue;
      if (!byLeader.has(node)) byLeader.set(node, []);
      if (!this.busy.has(node) && partition.wantsFetch) byLeader.get(node)!.push(partition);
    }
    for (const partitions of byLeader.values()) {
      const buffered = partitions.reduce((sum, { bufferedBytes }) => sum + bufferedBytes, 0);
      if (partitions.length === 0 || buffered >= LOW_BYTES / byLeader.size) continue;
      // A broker fills its answer in the order that it was asked in, so each gets its turn to be first.
      partitions.push(...partitions.splice(0, this.fetches++ % partitions.length));
      void this.fetch(partitions[0]!.leader!, partitions, Math.ceil(MAX_FETCH_BYTES / byLeader.size));
    }
  }

  close(): void {
    this.connections.close();
  }

  private async watch(): Promise<void> {
    const { task, plan, cluster, discovery } = this;
    for (; !task.signal.aborted; await pause(LOOK_EVERY_MS, undefined, { ref: false })) {
      const isLost = this.partitions.some(({ leader, wantsFetch }) => !leader && wantsFetch);
      try {
        const topics = await cluster.topics(
          plan.names,
          Math.min(discovery.everyMs, isLost ? LOOK_EVERY_MS : Infinity),
        );
        this.listingError = undefined;
        if (isLost || topics !== this.topics) this.follow(topics);
      } catch (error) {
        this.listingError = error as Error;
        for (const partition of this.partitions) if (!partition.leader) partition.fail(error as Error);
      }
    }
  }

  private follow(topics: Topics): void {
    const { task, plan, partitions } = this;
    if (topics !== this.topics) this.discovery.see(topics);
    this.topics = topics;
    const has = (name: string, number: number): boolean =>
      partitions.some(({ topic, partition }) => topic === name && partition === number);
    for (const [{ name, id }, number] of plan.end === undefined
      ? unknownPartitions(task, plan, topics, has)
      : []) {
      partitions.push(new Partition([name, id, number, 0, NO_EPOCH, NO_END], this.schemas));
      this.onNews();
    }
    for (const partition of partitions) {
      try {
        if (!partition.finished && !partition.loss) this.route(partition);
      } catch (error) {
        partition.fail(error as Error);
      }
      if (partition.loss) this.onNews();
    }
    this.fetchMore();
  }

  private route(partition: Partition): void {
    const { trouble, title, fetchEpoch } = partition;
    if (!this.topics.has(partition.topic)) {
      const isMissing = isOneOf(trouble?.error, 'UNKNOWN_TOPIC_OR_PARTITION');
      if (!isMissing) partition.trouble = undefined;
      else if (performance.now() - trouble!.since > DELETED_AFTER_MS)
        partition.loss = { cause: 'is gone, since the topic was deleted', resume: undefined };
    }
    const topic = topicIn(this.topics, partition.topic);
    if (topic.id !== partition.topicId) {
      const resume =
        partition.partition < topic.leaders.length ? { topicId: topic.id, offset: 0 } : undefined;
      partition.loss = {
        cause: 'is not the one that was read, since the topic was deleted and made again',
        resume,
      };
      partition.request = undefined;
      return;
    }
    const leader = leaderOf(topic, partition.partition);
    // Such a leader would take what was read for a log that it has lost.
    if (leader.epoch < fetchEpoch) {
      throw new KafkaError(
        `${title} was read under leader epoch ${fetchEpoch}, but Kafka knows only ${leader.epoch}: a broker is out of date, or the cluster was restored from a backup`,
      );
    }
    // A frozen broker would keep its fetch for long after it has been replaced.
    if (leader.node !== partition.leader?.node) partition.request = undefined;
    partition.leader = leader;
  }

  private async fetch(leader: Leader, partitions: Partition[], maxBytes: number): Promise<void> {
    const request = {};
    this.busy.add(leader.node);
    for (const partition of partitions) partition.request = request;
    const asked = partitions.map((one) => ({ topicId: one.topicId, partitions: [one.fetchRequest()] }));
    const answer = this.connections.ask(leader, `read ${partitions[0]!.title}`, (connection) =>
      fetchBatches(connection, QUIET_FETCH_MS, maxBytes, asked),
    );
    for (const partition of partitions) {
      try {
        const fetched = (await answer).find(
          (one) => one.topicId === partition.topicId && one.partition === partition.partition,
        );
        if (fetched && partition.request === request) await this.accept(partition, fetched);
        if (partition.request === request) partition.request = undefined;
      } catch (error) {
        if (partition.request !== request) continue;
        const isExplained = error instanceof KafkaError;
        partition.fail(
          isExplained ? error : new Error(`cannot read ${partition.title}: ${messageOf(error)}`),
        );
      }
    }
    this.busy.delete(leader.node);
    this.fetchMore();
    this.onNews();
  }

  private async accept(partition: Partition, fetched: Fetched): Promise<void> {
    const { errorCode, divergesAt = -1 } = fetched;
    const { topicId, fetchOffset, request } = partition;
    if (errorCode === 0 && divergesAt < 0) return partition.add(fetched);
    if (errorCode !== 0 && errorCode !== OUT_OF_RANGE) throw refusalOf(errorCode, `read ${partition.title}`);
    const offsets = new Offsets(this.cluster, topicIn(this.topics, partition.topic), partition.partition);
    const [earliest, latest] = [await offsets.earliest(), await offsets.end()];
    if (partition.request !== request) return;
    const offset = Math.min(divergesAt < 0 ? latest : divergesAt, fetchOffset);
    partition.loss =
      fetchOffset < earliest
        ? {
            cause: partition.seeksStart
              ? `has nothing left from before the spout's start, so later records may have gone too when retention or a deletion removed those below offset ${earliest}`
              : `has lost the offsets ${fetchOffset} to ${earliest - 1}, which retention or a deletion removed before they were read`,
            resume: { topicId, offset: earliest },
          }
        : {
            cause: `was truncated to offset ${offset} after it had been read up to ${fetchOffset}, as when a broker that lacks records becomes the leader`,
            resume: { topicId, offset },
          };
  }
}
