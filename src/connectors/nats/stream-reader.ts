import type { NatsConnection, StreamInfo } from 'nats';
import { fatal, isFatal } from '../../api/errors.js';
import type { Task } from '../../api/task.js';
import { Backlog } from './backlog.js';
import type { Nats } from './connection.js';
import type { Received } from './decoding.js';
import { streamInfo } from './jetstream-api.js';
import { ConsumerLost, PULL_BYTES, PULL_MESSAGES, PullConsumer } from './pull-consumer.js';
import { checkRewindable, checkSameStream, describeTrim, type StreamPosition } from './stream-position.js';
import { acceptedFilter, checkFiltersCanMatch } from './stream-subjects.js';
import { Wakeup } from './wakeup.js';

const RETRY_MS = 250;
const LOSSES_BEFORE_ERROR = 3;
const LAG_REFRESH_MS = 1000;

export interface ReadingPlan {
  readonly stream: string;
  /** The filters that were asked for, and the one that covers them all. */
  readonly filters: readonly string[];
  readonly filter: string | undefined;
  readonly start: 'beginning' | 'now' | Date;
  readonly skipTrimmed: boolean;
  /** Whether a message is this task's to emit. */
  wants(message: Received): boolean;
}

/** Keeps one task's backlog filled from a stream, a bounded way ahead, and never passes over a trimmed message. */
export class StreamReader {
  readonly backlog = new Backlog();
  /** Rung when the backlog has grown, or reading has failed. */
  readonly news: Wakeup;
  /** Why it cannot read just now. */
  failure: Error | undefined;
  /** Whether the server has lately said that nothing more is waiting. */
  caughtUp = false;
  private readonly room: Wakeup;
  private readonly arrivals: Wakeup;
  private readonly resting: Wakeup;
  /** Past all that has been put in the backlog or passed over. */
  private reached!: StreamPosition;
  /** A first start takes the stream from wherever it begins by then, since a full one is trimmed all the time. */
  private starting = false;
  private losses = 0;
  private running: Promise<void> | undefined;

  constructor(
    private readonly task: Task<StreamPosition>,
    private readonly nats: Nats,
    private readonly plan: ReadingPlan,
  ) {
    const wakeup = (): Wakeup => new Wakeup(task.signal);
    [this.news, this.room, this.arrivals, this.resting] = [wakeup(), wakeup(), wakeup(), wakeup()];
  }

  get position(): StreamPosition {
    const { first } = this.backlog;
    if (!first) return this.reached;
    return { stream: this.plan.stream, next: first.sequence, seen: first.sequence, seenAt: first.time };
  }

  async open(): Promise<this> {
    const { stream, filters, start } = this.plan;
    const connection = await this.nats.current();
    const info = await streamInfo(connection, stream);
    checkRewindable(info);
    if (!this.task.position) await checkFiltersCanMatch(connection, info, filters);
    this.starting = !this.task.position && start !== 'now';
    this.reached = this.task.position ?? {
      stream,
      next: await this.firstSequence(connection, info),
      seen: 0,
      seenAt: 0,
    };
    this.running = this.run(await this.consume());
    return this;
  }

  take(): Received | undefined {
    const message = this.backlog.take();
    if (this.hasRoom) this.room.ring();
    return message;
  }

  /** Call once the task's signal has been aborted. */
  async close(): Promise<void> {
    await this.running;
  }

  private get hasRoom(): boolean {
    return this.backlog.size <= PULL_MESSAGES && this.backlog.bytes <= PULL_BYTES;
  }

  private async firstSequence(connection: NatsConnection, { state }: StreamInfo): Promise<number> {
    const { stream, start } = this.plan;
    if (start === 'now') return state.last_seq + 1;
    if (start === 'beginning' || state.messages === 0) return Math.max(1, state.first_seq);
    const finder = await PullConsumer.create(connection, this.nats.inbox(), this.arrivals, {
      stream,
      filter: undefined,
      from: start,
    });
    finder.close();
    return Math.min(finder.created.delivered.stream_seq, state.last_seq) + 1;
  }

  private async consume(): Promise<PullConsumer> {
    const { stream, filter } = this.plan;
    const connection = await this.nats.current();
    const info = await streamInfo(connection, stream);
    await checkSameStream(connection, info, this.reached);
    this.checkNotTrimmed(info, this.reached.next);
    return PullConsumer.create(connection, this.nats.inbox(), this.arrivals, {
      stream,
      filter: acceptedFilter(info, filter),
      from: this.reached.next,
    });
  }

  private async run(first: PullConsumer): Promise<void> {
    const { signal } = this.task;
    let consumer: PullConsumer | undefined = first;
    while (!signal.aborted && !isFatal(this.failure)) {
      try {
        consumer ??= await this.consume();
        await this.read(consumer);
      } catch (error) {
        consumer?.close();
        consumer = undefined;
        this.caughtUp = false;
        if (!(error instanceof ConsumerLost) || ++this.losses >= LOSSES_BEFORE_ERROR)
          this.failure = error as Error;
        this.news.ring();
        await this.resting.wait(RETRY_MS);
      }
    }
    consumer?.close();
  }

  private async read(consumer: PullConsumer): Promise<never> {
    /** The stream's last sequence, as of before the pull under way. */
    let knownEnd = 0;
    for (;;) {
      await this.waitForRoom(consumer);
      const before = this.reached;
      await this.pullOnce(consumer);
      this.recovered();
      if (!consumer.expired || this.reached !== before) continue;

      await consumer.refresh();
      this.noteLag(consumer);
      // With a filter, this is what keeps a quiet subject's position ahead of the trimming of busy ones.
      if (consumer.pending === 0 && knownEnd >= this.reached.next)
        this.reached = { ...this.reached, next: knownEnd + 1 };
      const info = await streamInfo(consumer.connection, this.plan.stream);
      this.checkNotTrimmed(info, this.reached.next);
      knownEnd = info.state.last_seq;
    }
  }

  private async waitForRoom(consumer: PullConsumer): Promise<void> {
    while (!this.hasRoom) {
      await this.room.wait(LAG_REFRESH_MS);
      this.task.signal.throwIfAborted();
      if (this.hasRoom) return;
      await consumer.refresh();
      this.noteLag(consumer);
    }
  }

  private async pullOnce(consumer: PullConsumer): Promise<void> {
    /** While a pull waits at the stream's end, nothing can be trimmed before it is sent. */
    let atEnd = false;
    for (consumer.pull(); consumer.pulling;) {
      const messages = await consumer.receive(this.task.signal);
      const last = messages.at(-1);
      if (!last) continue;
      const skipped = firstSkipped(this.reached.next, messages);
      if (skipped && !this.starting && !(atEnd && consumer.pending === 0)) {
        this.checkNotTrimmed(await streamInfo(consumer.connection, this.plan.stream), skipped);
      }
      for (const message of messages) if (this.plan.wants(message)) this.backlog.add(message);
      this.reached = {
        stream: this.plan.stream,
        next: last.sequence + 1,
        seen: last.sequence,
        seenAt: last.time,
      };
      this.starting = false;
      this.recovered();
      atEnd = consumer.pending === 0;
      this.noteLag(consumer);
      if (this.backlog.size > 0) this.news.ring();
    }
  }

  /** The server passes over what is gone without a word, just as over other subjects and deleted messages. */
  private checkNotTrimmed({ state: { first_seq: first } }: StreamInfo, from: number): void {
    if (first <= from) return;
    const trim = describeTrim(this.plan.stream, from, first);
    if (!this.starting && !this.plan.skipTrimmed) {
      throw fatal(
        `${trim}: raise its limits, then submit with --fresh, or give the spout "skipTrimmed: true" and --resume`,
      );
    }
    if (!this.starting) this.task.report(new Error(trim));
    this.reached = { ...this.reached, next: first };
  }

  private recovered(): void {
    this.failure = undefined;
    this.losses = 0;
  }

  private noteLag({ pending }: PullConsumer): void {
    this.caughtUp = pending === 0;
    // Every task is sent every message, and the component's lag is the sum of theirs.
    this.task.metrics.lag.set(this.backlog.size + Math.ceil(pending / this.task.count));
  }
}

/** The first sequence from `next` on that these messages leave out, if they leave one out. */
function firstSkipped(next: number, messages: readonly Received[]): number | undefined {
  if (messages.at(-1)!.sequence === next + messages.length - 1) return undefined;
  return next + messages.findIndex(({ sequence }, index) => sequence !== next + index);
}
