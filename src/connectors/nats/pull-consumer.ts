import {
  nanos,
  type ConsumerInfo,
  type Msg,
  type NatsConnection,
  type StreamInfo,
  type Subscription,
} from 'nats';
import { quote } from '../../toolkit.js';
import { apiSubject } from './connection.js';
import { Received } from './decoding.js';
import { callJetStream } from './jetstream-api.js';
import type { Wakeup } from '../wakeup.js';

export const PULL_MESSAGES = 2000;
export const PULL_BYTES = 4 * 1024 * 1024;
/** After this many pulls that brought nothing of what the leader has, the consumer's replica counts as lagging. */
export const STALLS_BEFORE_LOST = 3;
const PULL_MS = 1000;
const SILENT_WAITS = 5;
/** How long the server keeps a consumer whose worker has crashed. */
const LINGER_MS = 60_000;
const PULL_EXPIRED = 408;
const [DOT, ZERO] = ['.'.charCodeAt(0), '0'.charCodeAt(0)];

/** The consumer is gone or has lost messages. Nothing is wrong with the stream: read on with a new one. */
export class ConsumerLost extends Error {
  constructor() {
    super(
      "the spout's consumers keep getting lost: check the server, and that its user may pull from the stream",
    );
  }
}

export class Delivered extends Received {
  /** The `knownHoles` of the position at this message. */
  knownHoles = 0;
  /** Whether the task asked for its subject by name, so that there is no need to decode and hash that. */
  named = false;
}

export interface ConsumerStart {
  readonly stream: StreamInfo;
  /** None takes every subject. */
  readonly filters: readonly string[];
  readonly from: number;
}

/** A throwaway consumer with no acks, which sends a stream's messages in order, one bounded pull at a time. */
export class PullConsumer {
  /** How many matching messages lay beyond the last that was received. */
  pending: number;
  /** Whether the last pull ran out of time, rather than room. */
  expired = false;
  /** When the last pull runs out of time, by `performance.now()`. */
  expiresAt = 0;
  private delivered = 0;
  private pulls = 0;
  /** Where the numbers begin in a message's reply subject. */
  private numbersAt = 0;
  private wanted = 0;
  private arrived: Msg[] = [];
  /** Consumers share the wakeup, and each rings it only for its own `receive`. */
  private awaited = false;
  private readonly subscription: Subscription;
  private refusal: Error | undefined;

  private constructor(
    readonly connection: NatsConnection,
    private readonly inbox: string,
    private readonly wakeup: Wakeup,
    readonly created: ConsumerInfo,
  ) {
    this.pending = created.num_pending;
    this.subscription = connection.subscribe(`${inbox}.*`, {
      callback: (error, message) => {
        if (error) this.refusal = error;
        else this.arrived.push(message);
        if (this.awaited) wakeup.ring();
      },
    });
  }

  static async create(
    connection: NatsConnection,
    inbox: string,
    wakeup: Wakeup,
    {
      stream: {
        config: { name: stream, consumer_limits: limits },
      },
      filters,
      from,
    }: ConsumerStart,
  ): Promise<PullConsumer> {
    const config = {
      deliver_policy: 'by_start_sequence',
      opt_start_seq: from,
      ...(filters.length > 1 ? { filter_subjects: filters } : { filter_subject: filters[0] }),
      ack_policy: 'none',
      mem_storage: true,
      num_replicas: 1,
      inactive_threshold: Math.min(nanos(LINGER_MS), limits?.inactive_threshold || Infinity),
    };
    const what = `read the stream ${quote(stream)}`;
    const info = await callJetStream<ConsumerInfo>(connection, what, `CONSUMER.CREATE.${stream}`, {
      stream_name: stream,
      config,
    });
    return new PullConsumer(connection, inbox, wakeup, info);
  }

  /** Whether the server leaves out other subjects. */
  get filtered(): boolean {
    const { config } = this.created;
    return Boolean(config.filter_subject || config.filter_subjects);
  }

  get pulling(): boolean {
    return this.wanted > 0;
  }

  pull(batch = PULL_MESSAGES): void {
    const { connection } = this;
    const request = {
      batch: Math.min(batch, this.created.config.max_batch || Infinity),
      max_bytes: Math.max(
        Math.ceil((PULL_BYTES * batch) / PULL_MESSAGES),
        2 * (connection.info?.max_payload ?? 0),
      ),
      expires: nanos(PULL_MS),
    };
    connection.publish(apiSubject(connection, `CONSUMER.MSG.NEXT.${this.path}`), JSON.stringify(request), {
      reply: `${this.inbox}.${++this.pulls}`,
    });
    this.wanted = request.batch;
    this.expired = false;
    this.expiresAt = performance.now() + PULL_MS;
  }

  /** What has come of the pull since the last call, once anything has. */
  async receive(signal: AbortSignal): Promise<Delivered[]> {
    // Waits are counted, not timed, so that a blocked event loop costs only one.
    for (let waits = 0; this.arrived.length === 0; waits++) {
      signal.throwIfAborted();
      if (this.refusal) throw this.refusal;
      if (waits === SILENT_WAITS || this.connection.isClosed()) throw new ConsumerLost();
      this.awaited = true;
      await this.wakeup.wait(PULL_MS);
      this.awaited = false;
    }
    const messages: Delivered[] = [];
    for (const message of this.arrived.splice(0)) {
      if (message.reply) messages.push(this.admit(message));
      else if (message.subject === `${this.inbox}.${this.pulls}`) this.endPull(message);
    }
    return messages;
  }

  /** Between pulls: brings `pending` up to date, and checks that all that was sent has come. */
  async refresh(): Promise<void> {
    const info = await callJetStream<ConsumerInfo>(
      this.connection,
      'describe a consumer',
      `CONSUMER.INFO.${this.path}`,
    ).catch(() => undefined);
    if (info?.delivered.consumer_seq !== this.delivered) throw new ConsumerLost();
    this.pending = info.num_pending;
  }

  close(): void {
    if (this.connection.isClosed()) return;
    this.subscription.unsubscribe();
    // Nobody waits for the answer, but some servers ignore a request that has nowhere to send one.
    this.connection.publish(apiSubject(this.connection, `CONSUMER.DELETE.${this.path}`), '', {
      reply: `${this.inbox}.0`,
    });
  }

  private get path(): string {
    return `${this.created.stream_name}.${this.created.name}`;
  }

  private admit(message: Msg): Delivered {
    // $JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.DELIVERIES.SEQUENCE.CONSUMER_SEQUENCE.NANOSECONDS.PENDING
    const reply = message.reply!;
    this.numbersAt ||= reply.lastIndexOf(`.${this.path}.`) + this.path.length + 2;
    const sequenceAt = reply.indexOf('.', this.numbersAt) + 1;
    const deliveryAt = reply.indexOf('.', sequenceAt) + 1;
    const timeAt = reply.indexOf('.', deliveryAt) + 1;
    const pendingAt = reply.indexOf('.', timeAt) + 1;
    if (numberAt(reply, deliveryAt) !== ++this.delivered) throw new ConsumerLost();
    this.pending = numberAt(reply, pendingAt);
    this.wanted--;
    return new Delivered(message, numberAt(reply, sequenceAt), numberAt(reply, timeAt, pendingAt - 7));
  }

  private endPull({ headers }: Msg): void {
    const { code, description = '' } = headers ?? {};
    this.wanted = 0;
    this.expired = code === PULL_EXPIRED;
    if (this.expired || /Exceeds MaxBytes|Batch Completed/i.test(description)) return;
    if (/Exceeded/.test(description))
      throw new Error(`JetStream refused a pull (${description}): raise that limit`);
    throw new ConsumerLost();
  }
}

/** The digits from there to the next dot. This runs for every message, and splitting would make nine strings. */
function numberAt(text: string, start: number, end = text.length): number {
  let number = 0;
  for (let at = start; at < end && text.charCodeAt(at) !== DOT; at++)
    number = number * 10 + text.charCodeAt(at) - ZERO;
  return number;
}
