import { millis, type NatsConnection, type StreamInfo } from 'nats';
import { batchSink, type Bolt, type SinkBatch, type SinkId, type Task } from '../../api/index.js';
import { quote } from '../../toolkit.js';
import { natsConnection, type Nats, type ServerOptions } from './connection.js';
import { ifMissing, storedMessage, streamInfo } from './jetstream-api.js';
import { publishRound, roundsOf, type Publication, type Round } from './publishing.js';
import { SinkLedger, type LedgerEntry, type Progress } from './sink-ledger.js';
import { headerOf, messagesFrom, sequenceAt } from './stream-search.js';

/** How far the clocks of one cluster's servers may differ. */
const CLOCK_SKEW_MS = 5000;
/** A task that starts looks for its own messages past its ledger's last, until it has seen this many of others'. */
const MAX_OTHERS = 2000;
/** Keeps a search of a very busy stream within the sink's timeout. */
const SEARCH_MS = 10_000;

export interface WriterOptions extends ServerOptions {
  /** With checkpoints, the sink notes its progress in the bucket `natstorm-sinks`, unless this is false. */
  readonly ledger?: boolean | undefined;
}

/** What tells one kind of sink from another. */
export interface Destination<Tuple> {
  /** The header that holds a message's id. */
  readonly idHeader: string;
  /** Whether a message takes the place of earlier ones on its subject, as in a bucket. */
  readonly replaces: boolean;
  /** Throws if the tuple makes none. With checkpoints, `id` is the same whenever the tuple is offered. */
  publicationOf(tuple: Tuple, id: string | undefined, connection: NatsConnection): Publication;
  streamsOf(connection: NatsConnection, subjects: string[]): Promise<StreamInfo[]>;
}

/** A sink that stores a message in JetStream for each tuple. */
export function streamSink<Tuple>(
  options: WriterOptions,
  destinationFor: (
    task: Task,
    connection: NatsConnection,
  ) => Destination<Tuple> | Promise<Destination<Tuple>>,
): Bolt<Tuple, never> {
  const { ledger = true } = options;
  const connection = natsConnection(options);
  return batchSink<Tuple, StreamWriter<Tuple>>({
    async prepare(task) {
      const nats = await task.use(connection);
      return new StreamWriter(task, nats, await destinationFor(task, await nats.current()));
    },
    write: (batch, writer) => (ledger && batch.id ? writer.writeOnce(batch, batch.id) : writer.write(batch)),
    ...(ledger && { lastCommitted: (id, writer) => writer.lastCommitted(id) }),
  });
}

/**
 * Writes one task's batches. A stream forgets ids after its duplicate window, so with checkpoints the task notes each
 * round of messages in a ledger before sending it. After a failure only that round is in doubt, and the stream is
 * searched for it.
 */
class StreamWriter<Tuple> {
  /** Ids of messages that the stream has and the ledger lacks, as after a power cut. */
  private readonly unlisted = new Set<string>();
  /** Kept here as well as in the ledger, which goes back with the stream if both are restored from a backup. */
  private last: Progress['last'];

  constructor(
    private readonly task: Task,
    private readonly nats: Nats,
    private readonly destination: Destination<Tuple>,
  ) {}

  async write(batch: SinkBatch<Tuple>): Promise<void> {
    const connection = await this.nats.current();
    for await (const round of this.rounds(connection, batch, batch.tuples.keys()))
      await publishRound(connection, batch, round);
  }

  async writeOnce(batch: SinkBatch<Tuple>, id: SinkId & { checkpoint: number }): Promise<void> {
    const { checkpoint } = id;
    const connection = await this.nats.current();
    const ledger = new SinkLedger(connection, id);
    const [entry] = await Promise.all([ledger.read(), this.checkLast(connection)]);
    if (entry && entry.checkpoint > checkpoint) return;
    const begun = entry?.checkpoint === checkpoint ? entry : undefined;
    const sent = begun?.next ?? 0;
    const missing = begun ? await this.missingOf(connection, batch, begun) : [];
    const unsent = [...batch.tuples.keys()].filter(
      (index) => index >= sent && !this.unlisted.has(idOf(batch, index)!),
    );

    for await (const round of this.rounds(connection, batch, [...missing, ...unsent])) {
      const end = Math.max(...round.keys()) + 1;
      const unsure = [...round.keys(), ...missing.filter((index) => index >= end)];
      batch.signal.throwIfAborted();
      await ledger.write({ checkpoint, next: Math.max(sent, end), unsure, last: this.last });
      const ack = await publishRound(connection, batch, round);
      if (!ack) continue;
      const { stream, seq, index } = ack;
      this.last = { stream, seq, id: round.get(index)!.headers[this.destination.idHeader]! };
    }
    await ledger.write({ checkpoint, next: batch.tuples.length, unsure: [], last: this.last });
  }

  /** JetStream can lose the latest writes of each stream apart, so the ledger is checked against the stream. */
  async lastCommitted(id: SinkId): Promise<number | undefined> {
    const connection = await this.nats.current();
    const entry = await new SinkLedger(connection, id).read();
    this.last = entry?.last;
    await this.checkLast(connection);
    const stream = this.last && (await streamInfo(connection, this.last.stream).catch(ifMissing));
    if (!entry || !stream) return entry?.checkpoint;
    const prefix = `${id.run}.${id.task}.`;
    const deadline = performance.now() + SEARCH_MS;
    let [highest, others] = [entry.checkpoint, 0];
    for await (const message of messagesFrom(connection, stream, entry.last!.seq + 1)) {
      const its = headerOf(message, this.destination.idHeader);
      if (its?.startsWith(prefix)) {
        highest = Math.max(highest, parseInt(its.slice(prefix.length)));
        // A bucket keeps only a key's latest values. If those were left out, an older one would be put over them.
        if (!this.destination.replaces) this.unlisted.add(its);
      } else others++;
      if (others === MAX_OTHERS || performance.now() > deadline) break;
    }
    return highest;
  }

  /** Reports a stream that has gone back to before the sink's last message. A limit that removes it is no loss. */
  private async checkLast(connection: NatsConnection): Promise<void> {
    if (!this.last) return;
    const { stream, seq, id } = this.last;
    const message = await storedMessage(connection, stream, { seq }).catch(ifMissing);
    const isLost = message
      ? headerOf(message, this.destination.idHeader) !== id
      : ((await streamInfo(connection, stream).catch(ifMissing))?.state.last_seq ?? seq) < seq;
    if (!isLost) return;
    this.last = undefined;
    this.task.report(
      new Error(
        `the stream ${quote(stream)} no longer has the message that the sink stored as number ${seq}, so it has been recreated or has lost writes: the sink goes on, and what the stream lacks is written again only if you rewind the source`,
      ),
    );
  }

  private rounds(
    connection: NatsConnection,
    batch: SinkBatch<Tuple>,
    indexes: Iterable<number>,
  ): AsyncGenerator<Round> {
    return roundsOf(batch, indexes, (index) =>
      this.destination.publicationOf(batch.tuples[index]!, idOf(batch, index), connection),
    );
  }

  /** The indexes of the tuples in doubt that have to be sent again. */
  private async missingOf(
    connection: NatsConnection,
    batch: SinkBatch<Tuple>,
    entry: LedgerEntry,
  ): Promise<number[]> {
    const { idHeader, replaces } = this.destination;
    const doubtful: { index: number; subject: string; id: string }[] = [];
    for await (const round of this.rounds(connection, batch, entry.unsure)) {
      for (const [index, { subject, headers }] of round)
        doubtful.push({ index, subject, id: headers[idHeader]! });
    }
    if (doubtful.length === 0) return [];
    const sought = new Set(doubtful.map(({ id }) => id));
    const subjects = doubtful.map(({ subject }) => subject);
    let unclear: string | undefined;
    for (const stream of await this.destination.streamsOf(connection, subjects)) {
      const conclusive = await this.search(connection, stream, entry, sought, batch.signal);
      const forgotten = Date.now() - entry.time > millis(stream.config.duplicate_window);
      if (!conclusive && forgotten && !replaces) unclear = stream.config.name;
    }
    if (unclear && sought.size > 0) {
      this.task.report(
        new Error(
          `up to ${sought.size} messages may be stored twice: the sink was cut off while it sent them, and the stream ${quote(unclear)} has since removed messages, or taken too many to search; a duplicate_window as long as the outage prevents this`,
        ),
      );
    }
    const lastStored = new Map(
      doubtful.filter(({ id }) => replaces && !sought.has(id)).map(({ subject, index }) => [subject, index]),
    );
    return doubtful
      .filter(({ index, subject, id }) => sought.has(id) && index > (lastStored.get(subject) ?? -1))
      .map(({ index }) => index);
  }

  /** Takes the ids that it finds out of `sought`. Resolves to whether the stream is sure never to have had the rest. */
  private async search(
    connection: NatsConnection,
    stream: StreamInfo,
    { last, time }: LedgerEntry,
    sought: Set<string>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const after = this.last && last?.stream === stream.config.name ? last.seq : 0;
    const from = await sequenceAt(connection, stream, after + 1, time - CLOCK_SKEW_MS);
    const deadline = performance.now() + SEARCH_MS;
    let read = 0;
    for await (const message of messagesFrom(connection, stream, from)) {
      signal.throwIfAborted();
      sought.delete(headerOf(message, this.destination.idHeader) ?? '');
      read++;
      if (sought.size === 0 || performance.now() > deadline) break;
    }
    return read >= stream.state.last_seq - from + 1;
  }
}

function idOf({ id }: SinkBatch<unknown>, index: number): string | undefined {
  return id && `${id.run}.${id.task}.${id.checkpoint}.${index}`;
}
