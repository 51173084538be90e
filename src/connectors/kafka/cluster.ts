import type { Connection, ConnectionOptions, ConnectionPool, metadataV12 } from '@platformatic/kafka';
import { messageOf, quote } from '../../toolkit.js';
import { driver } from './driver.js';
import { explain, KafkaError, refusalOf } from './errors.js';

/** By the key of its API, the version of the two requests that name topics by id. Kafka 3.1 brought both. */
const NEWEST_NEEDED = new Map([
  [1, 13],
  [3, 12],
]);
const UNKNOWN_TOPIC = 3;

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Leader extends Address {
  readonly node: number;
  readonly epoch: number;
}

export interface Topic {
  readonly name: string;
  /** Another after the topic is deleted and made again. */
  readonly id: string;
  /** By partition. */
  readonly leaders: readonly (Leader | undefined)[];
}

/** By name. A topic that was asked for and cannot be used has the reason in its place. */
export interface Topics extends ReadonlyMap<string, Topic | KafkaError> {
  /** By `performance.now()`. What was made before this is listed. */
  readonly askedAt: number;
}

/** One connection to each broker. A broker answers its requests in turn, so whoever sends slow ones has their own. */
export class Connections {
  private readonly pool: ConnectionPool;

  constructor(options: ConnectionOptions) {
    this.pool = new (driver().ConnectionPool)('natstorm', options);
  }

  /** `doing` completes "cannot …". */
  async ask<Answer>(
    { host, port }: Address,
    doing: string,
    request: (connection: Connection) => Promise<Answer>,
  ): Promise<Answer> {
    try {
      return await request(await this.pool.get({ host, port }));
    } catch (error) {
      throw explain(error, `${doing} at ${host}:${port}`);
    }
  }

  close(): void {
    // A frozen broker would never let this end, and nothing is owed on these connections.
    for (const [, connection] of this.pool) connection.socket?.destroy();
    this.pool.close(() => {});
  }
}

/** Finds which broker leads each partition, and which coordinates a group or a transaction. */
export class Cluster {
  readonly shared: Connections;
  /** Event time and failover wait for these answers, so they must not queue behind commits that wait for a replica. */
  private readonly lookups: Connections;
  private known: readonly Address[] = [];
  private turn = 0;
  private isCurrent = false;
  private readonly answers = new Map<string, { answeredAt?: number; readonly topics: Promise<Topics> }>();

  constructor(
    private readonly bootstrap: readonly Address[],
    private readonly options: ConnectionOptions,
  ) {
    this.shared = this.connections();
    this.lookups = this.connections();
  }

  connections(): Connections {
    return new Connections(this.options);
  }

  /** The topics of these names, or all of them. Tasks that ask within `maxAgeMs` share one answer. */
  topics(names: readonly string[] | undefined, maxAgeMs: number): Promise<Topics> {
    const key = String(names ?? '');
    const last = this.answers.get(key);
    if (last && performance.now() - (last.answeredAt ?? Infinity) < maxAgeMs) return last.topics;
    const answer = { answeredAt: undefined as number | undefined, topics: this.describe(names) };
    this.answers.set(key, answer);
    answer.topics.then(
      () => (answer.answeredAt = performance.now()),
      () => this.answers.delete(key),
    );
    return answer.topics;
  }

  async coordinator(of: 'group' | 'transaction', id: string): Promise<Address> {
    const { coordinators } = await this.askAny(
      `find the coordinator of the ${of} ${quote(id)}`,
      (connection) => driver().findCoordinatorV4.api.async(connection, of === 'group' ? 0 : 1, [id]),
    );
    return coordinators[0]!;
  }

  close(): void {
    this.shared.close();
    this.lookups.close();
  }

  private async describe(names: readonly string[] | undefined): Promise<Topics> {
    const askedAt = performance.now();
    const { brokers, topics } = await this.askAny('reach Kafka', async (connection) => {
      try {
        await this.checkVersion(connection);
        return await driver().metadataV12.api.async(connection, names ? [...names] : null, false, false);
      } catch (error) {
        // It throws if one topic or partition has an error, though the others can be used.
        const { response } = error as { response?: metadataV12.MetadataResponse };
        if (response?.topics) return response;
        throw this.withHint(error);
      }
    });
    if (brokers.length === 0) throw new KafkaError('cannot reach Kafka: its cluster has no live broker');
    this.known = brokers;
    const described = new Map<string, Topic | KafkaError>();
    for (const { name, topicId: id, errorCode, isInternal, partitions } of topics) {
      if (!name || (isInternal && !names)) continue;
      const leaders = new Array<Leader | undefined>(partitions.length).fill(undefined);
      for (const { partitionIndex, leaderId: node, leaderEpoch: epoch } of partitions) {
        const broker = brokers.find(({ nodeId }) => nodeId === node);
        leaders[partitionIndex] = broker && { node, epoch, host: broker.host, port: broker.port };
      }
      if (errorCode === 0) described.set(name, { name, id, leaders });
      else if (errorCode !== UNKNOWN_TOPIC)
        described.set(name, refusalOf(errorCode, `use the topic ${quote(name)}`));
    }
    return Object.assign(described, { askedAt });
  }

  /** A broker that wants a client to sign in, and is not offered that, hangs up with no word. */
  private withHint(error: unknown): unknown {
    const { sasl, tls } = this.options;
    if (sasl || this.known.length > 0 || messageOf(error) !== 'Connection closed') return error;
    const orCertificate = tls && !tls.cert ? '; if a TLS certificate, "certFile" and "keyFile"' : '';
    return new Error(`the broker hung up: if it wants SASL on this port, give "sasl"${orCertificate}`);
  }

  private async checkVersion(connection: Connection): Promise<void> {
    if (this.isCurrent) return;
    const { apiKeys } = await driver().apiVersionsV1.api.async(connection, 'natstorm', '1');
    this.isCurrent = [...NEWEST_NEEDED].every(([key, version]) =>
      apiKeys.some(({ apiKey, maxVersion }) => apiKey === key && maxVersion >= version),
    );
    if (this.isCurrent) return;
    const message = `the broker at ${connection.host}:${connection.port} is too old: natstorm/kafka needs the protocol of Kafka 3.1 or later`;
    throw new KafkaError(message, undefined, true);
  }

  /** Keeps to one broker for as long as it answers. */
  private async askAny<Answer>(
    doing: string,
    request: (connection: Connection) => Promise<Answer>,
  ): Promise<Answer> {
    const all = [...this.bootstrap, ...this.known].map((at) => [`${at.host}:${at.port}`, at] as const);
    const brokers = [...new Map(all).values()];
    for (let tried = 0, first = this.turn; ; tried++) {
      const turn = (first + tried) % brokers.length;
      try {
        const answer = await this.lookups.ask(brokers[turn]!, doing, request);
        this.turn = turn;
        return answer;
      } catch (error) {
        if (tried === brokers.length - 1 || (error as KafkaError).lasting) throw error;
      }
    }
  }
}

/** Throws the reason if the topic cannot be used. */
export function topicIn(topics: Topics, name: string): Topic {
  const topic = topics.get(name) ?? noSuchTopic(name);
  if (topic instanceof KafkaError) throw topic;
  return topic;
}

function noSuchTopic(name: string): KafkaError {
  const message = `Kafka has no topic ${quote(name)}: create it, or correct the name`;
  return new KafkaError(message, 'UNKNOWN_TOPIC_OR_PARTITION');
}

export function leaderOf({ name, leaders }: Topic, partition: number): Leader {
  const leader = leaders[partition];
  if (leader) return leader;
  throw new KafkaError(
    `partition ${partition} of ${quote(name)} has no leader: bring back a broker that holds it`,
  );
}
