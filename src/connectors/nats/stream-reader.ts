import type { ConsumerInfo, NatsConnection, StreamInfo } from 'nats';
import { stuckOn, type Task } from '../../api/index.js';
import type { Nats } from './connection.js';
import type { Received } from './decoding.js';
import { nextSequence, streamInfo } from './jetstream-api.js';
import {
  ConsumerLost,
  PULL_BYTES,
  PULL_MESSAGES,
  PullConsumer,
  STALLS_BEFORE_LOST,
  type Delivered,
} from './pull-consumer.js';
import type { RangeRequest } from './range-reader.js';
import type { ReadingPlan } from './reading-plan.js';
import { Gap, StreamCursor } from './stream-cursor.js';
import { leftOut, replacesAtOnce, StreamHoles } from './stream-holes.js';
import type { StreamPosition } from './stream-position.js';
import { acceptedFilter, isSlowToFilter } from './stream-subjects.js';
import { OwnBlocks, ownSubjects, type Share } from './task-share.js';
import { Wakeup } from '../wakeup.js';

type Source = PullConsumer | Share;

const RETRY_MS = 250;
const GAP_RETRY_MS = 2000;
const LOSSES_BEFORE_ERROR = 3;
const LAG_REFRESH_MS = 1000;
/** A quiet server still answers each pull as that expires, which is in half this time. */
const TRUSTED_MS = 2000;
/** No limit removes a message this soon, so a shorter break between pulls lets nothing slip by. */
const MAX_BREAK_MS = 500;
/** To ask for a subject by name costs about as much as to be sent this many messages. */
const COST_OF_SUBJECT = 10;
/** Asking for a share takes new consumers, so it is tried only this often; and less often where it has not worked. */
const SHARE_EVERY_MS = 1000;
const SHARE_RETRY_MS = 30_000;

/** Keeps one task's backlog filled from a stream, a bounded way ahead, through one consumer after another. */
export class StreamReader {
  /** Rung when there is something to emit, or reading has failed. */
  readonly news: Wakeup;
  /** Why it cannot read just now. */
  failure: Error | undefined;
  /** Whether the server last said that nothing more is waiting. */
  caughtUp = false;
  private heardAt = performance.now();
  private readonly cursor: StreamCursor;
  private readonly room: Wakeup;
  private readonly arrivals: Wakeup;
  private readonly resting: Wakeup;
  /** The stream, as of the consumer's creation. */
  private stream!: StreamInfo;
  /** Whether it takes every subject from the server, so as to see each hole. */
  private sifting = false;
  /** Whether it takes every subject only until it has caught up. */
  private filtersLater = false;
  /** Whether a pull has been waiting at the stream's end, where it is sent each message as soon as that is stored. */
  private waitingAtEnd = false;
  /** The gap that `failure` shows. */
  private gap: Gap | undefined;
  private losses = 0;
  /** When it may next ask for only its own share, by `performance.now()`. */
  private shareDueAt = 0;
  private running: Promise<void> | undefined;

  constructor(
    private readonly task: Task<StreamPosition>,
    private readonly nats: Nats,
    private readonly plan: ReadingPlan,
  ) {
    const wakeup = (): Wakeup => new Wakeup(task.signal);
    [this.news, this.room, this.arrivals, this.resting] = [wakeup(), wakeup(), wakeup(), wakeup()];
    this.cursor = new StreamCursor(task, plan, (stream, from) => this.probe(stream, from));
  }

  get position(): StreamPosition {
    return this.cursor.position;
  }

  /** Whether there is a message or a skipped gap to take. */
  get ready(): boolean {
    return this.cursor.backlog.size > 0 || this.cursor.skipped !== undefined;
  }

  /** Whether nothing more will come, as the plan's end has been reached. */
  get finished(): boolean {
    return this.cursor.finished;
  }

  /** Whether the server has said nothing for so long that messages may have come unseen. */
  get isCutOff(): boolean {
    return performance.now() - this.heardAt > TRUSTED_MS;
  }

  async open(): Promise<this> {
    await this.cursor.open(await this.nats.current());
    const consumer = await this.consume().catch((error: unknown) => {
      // A gap must not fail an update or a resume. It is found again, and thrown by `nextTuple`.
      if (error instanceof Gap) return undefined;
      throw error;
    });
    this.running = this.run(consumer);
    return this;
  }

  take(): Received | undefined {
    const message = this.cursor.backlog.take();
    if (this.hasRoom) this.room.ring();
    return message;
  }

  /** It comes before the messages in the backlog. */
  takeSkippedGap(): Gap | undefined {
    const gap = this.cursor.skipped?.gap;
    this.cursor.skipped = undefined;
    return gap;
  }

  /** Call once the task's signal has been aborted. */
  async close(): Promise<void> {
    await this.running;
  }

  private get hasRoom(): boolean {
    const { size, bytes } = this.cursor.backlog;
    return size <= PULL_MESSAGES && bytes <= PULL_BYTES;
  }

  private async probe(stream: StreamInfo, from: number): Promise<ConsumerInfo> {
    const consumer = await this.create(stream, [], from);
    consumer.close();
    return consumer.created;
  }

  private async create(stream: StreamInfo, filters: readonly string[], from: number): Promise<PullConsumer> {
    const connection = await this.nats.current();
    return PullConsumer.create(connection, this.nats.inbox(), this.arrivals, { stream, filters, from });
  }

  private async consume(): Promise<PullConsumer> {
    const connection = await this.nats.current();
    const stream = (this.stream = await streamInfo(connection, this.plan.stream));
    await this.cursor.checkStream(connection, stream);
    const filter = this.sifts ? undefined : acceptedFilter(stream, this.plan.filter);
    const { next } = this.cursor;
    this.filtersLater = filter !== undefined && isSlowToFilter(connection, stream, next);
    return this.create(stream, filter === undefined || this.filtersLater ? [] : [filter], next);
  }

  private get sifts(): boolean {
    return this.sifting || replacesAtOnce(this.stream.config);
  }

  private async run(consumer: PullConsumer | undefined): Promise<void> {
    while (!this.task.signal.aborted && !this.finished) {
      try {
        consumer ??= await this.consume();
        const behind = await this.read(consumer);
        consumer.close();
        consumer = undefined;
        if (behind) await this.readShare(behind);
      } catch (error) {
        consumer?.close();
        consumer = undefined;
        this.noteFailure(error as Error);
        await this.resting.wait(error instanceof Gap ? GAP_RETRY_MS : RETRY_MS);
      }
    }
    consumer?.close();
    this.news.ring();
  }

  private noteFailure(error: Error): void {
    this.caughtUp = false;
    if (error instanceof Gap) this.showGap(error);
    // A consumer that waits for room is not pulled from, so the server may well let it go.
    else if (!(error instanceof ConsumerLost) || (this.hasRoom && ++this.losses >= LOSSES_BEFORE_ERROR))
      [this.failure, this.gap] = [error, undefined];
    this.news.ring();
  }

  private showGap(gap: Gap): void {
    if (gap.isSameAs(this.gap)) return;
    this.gap = gap;
    this.failure = stuckOn(gap.record, gap, () => {
      if (this.gap !== gap) return;
      this.cursor.skipping = gap;
      this.recovered();
      this.resting.ring();
    });
  }

  /** Reads every task's messages. If it gets far enough behind to go on with only its own, resolves to the range. */
  private async read(consumer: PullConsumer): Promise<RangeRequest | undefined> {
    this.waitingAtEnd = false;
    for (let [quiet, stalls] = [consumer.pending === 0, 0]; !this.finished;) {
      await this.waitForRoom(consumer);
      const behind = this.mayShare(consumer) && (await this.rangeBehind(consumer));
      if (behind) return behind;
      if (quiet) stalls = (await this.moveToEnd(consumer)) ? 0 : stalls + 1;
      else this.waitingAtEnd = false;
      if (stalls > STALLS_BEFORE_LOST) throw new ConsumerLost();
      if (await this.pullOnce(consumer)) stalls = 0;
      if (this.filtersLater && consumer.pending === 0) break;
      quiet = consumer.expired;
    }
    return undefined;
  }

  private mayShare({ pending }: PullConsumer): boolean {
    if (this.task.count === 1 || this.sifts || performance.now() < this.shareDueAt) return false;
    return Math.min(pending, this.cursor.end - this.cursor.next) > PULL_MESSAGES;
  }

  /** What is left to read as of now, unless the consumer has less to send of it than asking for a share would cost. */
  private async rangeBehind({ connection, pending }: PullConsumer): Promise<RangeRequest | undefined> {
    const { next: from, end } = this.cursor;
    this.waitingAtEnd = false;
    this.shareDueAt = performance.now() + SHARE_EVERY_MS;
    const info = await this.describeStream(connection, from - 1);
    const { last_seq: last, num_subjects: subjects = 0 } = info.state;
    const cost = this.plan.ordered ? COST_OF_SUBJECT * subjects : (last - from) / this.task.count;
    if (pending < cost || (this.plan.ordered && isSlowToFilter(connection, info, from))) return undefined;
    const create: RangeRequest['create'] = (filters, start) => this.create(info, filters, start);
    return { connection, info, from, to: Math.min(last, end - 1), create };
  }

  private async readShare(range: RangeRequest): Promise<void> {
    const { plan, task } = this;
    this.shareDueAt += SHARE_RETRY_MS;
    const share = plan.ordered ? await ownSubjects(range, plan) : new OwnBlocks(range, task);
    if (!share) return;
    try {
      while (!share.done) {
        await this.waitForRoom(share);
        await this.acceptUpTo(share, await share.read(task.signal), share.through + 1);
      }
    } finally {
      share.close();
    }
    this.shareDueAt -= SHARE_RETRY_MS;
  }

  private async waitForRoom(consumer: Source): Promise<void> {
    while (!this.hasRoom) {
      this.waitingAtEnd = false;
      await this.room.wait(LAG_REFRESH_MS);
      this.task.signal.throwIfAborted();
      if (this.hasRoom) return;
      await consumer.refresh();
      this.noteLag(consumer);
    }
  }

  /** Resolves to whether any message came. */
  private async pullOnce(consumer: PullConsumer): Promise<boolean> {
    const before = this.cursor.next;
    for (consumer.pull(); consumer.pulling && !this.finished;) {
      let messages = await consumer.receive(this.task.signal);
      const { next } = this.cursor;
      // An old server starts a consumer no later than its own replica's end, which may be behind the cursor.
      if (messages[0] && messages[0].sequence < next)
        messages = messages.filter(({ sequence }) => sequence >= next);
      const last = messages.at(-1);
      if (!last) continue;
      if (last.sequence >= this.cursor.end) await this.finish(consumer, messages);
      else if (last.sequence === next + messages.length - 1 || this.sawAll(consumer, messages.length))
        this.cursor.accept(messages);
      else await this.acceptChecked(consumer, messages, last.sequence);
      this.waitingAtEnd = consumer.pending === 0;
      this.recovered();
      this.noteLag(consumer);
    }
    return this.cursor.next > before;
  }

  /** Whether the consumer has kept so close to the end that what it left out can only be a filter's doing. */
  private sawAll(consumer: PullConsumer, received: number): boolean {
    const { config } = this.stream;
    if (!this.waitingAtEnd || consumer.pending > 0 || !(consumer.filtered || config.mirror)) return false;
    // To push one of our messages out of its subject takes a whole limit of newer ones.
    return replacesAtOnce(config)
      ? received <= 1
      : config.max_msgs_per_subject <= 0 || received < config.max_msgs_per_subject;
  }

  /**
   * Moves to the stream's end if its leader has nothing to send before that, and says whether it did. This finds a
   * gap that no message follows, and keeps a quiet subject's position ahead of the trimming of busy ones.
   */
  private async moveToEnd(consumer: PullConsumer): Promise<boolean> {
    const { connection, created } = consumer;
    const { next } = this.cursor;
    const began = performance.now();
    const wasWaiting = this.waitingAtEnd && began - consumer.expiresAt < MAX_BREAK_MS;
    const [info] = await Promise.all([streamInfo(connection, this.plan.stream), consumer.refresh()]);
    const end = info.state.last_seq;
    if (end < next - 1) throw new ConsumerLost();
    const filter = created.config.filter_subject || '>';
    const following = end < next ? Infinity : await nextSequence(connection, this.plan.stream, next, filter);
    if (Math.min(following, end + 1) >= this.cursor.end) {
      await this.finish(consumer, []);
      return true;
    }
    const atEnd = following > end;
    // A consumer on another replica than the leader's may not have heard of a message at all.
    this.waitingAtEnd = wasWaiting && created.cluster?.leader === info.cluster?.leader;
    if (atEnd) {
      if (end >= next && !this.sawAll(consumer, 0)) await this.acceptChecked(consumer, [], end);
      this.cursor.acceptEnd(info);
      this.recovered();
    }
    this.waitingAtEnd = atEnd && performance.now() - began < MAX_BREAK_MS;
    this.noteLag(consumer);
    this.caughtUp &&= atEnd;
    return atEnd;
  }

  /** Takes those of the messages that come before the plan's end. The consumer has no others to send before it. */
  private finish(consumer: PullConsumer, messages: Delivered[]): Promise<void> {
    const { end } = this.cursor;
    const wanted = messages.filter(({ sequence }) => sequence < end);
    return this.acceptUpTo(consumer, wanted, end);
  }

  /** The messages are all that the source has before the sequence `next`. */
  private async acceptUpTo(source: Source, messages: Delivered[], next: number): Promise<void> {
    if (messages.length === next - this.cursor.next) this.cursor.accept(messages);
    else await this.acceptChecked(source, messages, next - 1);
    this.cursor.moveTo(next);
    this.recovered();
    this.noteLag(source);
  }

  /** Throws unless it is still the stream that the consumer was made on, and reaches the sequence `to`. */
  private async describeStream(connection: NatsConnection, to: number): Promise<StreamInfo> {
    const info = await streamInfo(connection, this.plan.stream);
    if (info.state.last_seq < to || info.created !== this.stream.created) throw new ConsumerLost();
    return info;
  }

  /** Moves the cursor over the messages, and over what the consumer left out up to the sequence `to`. */
  private async acceptChecked(consumer: Source, messages: Delivered[], to: number): Promise<void> {
    const { connection } = consumer;
    const { cursor, plan } = this;
    const info = await this.describeStream(connection, to);
    const judge = new StreamHoles(connection, info, plan.filters, cursor.knownTo);
    const ranges = leftOut({ from: cursor.next, to }, messages);
    const holes = consumer.filtered ? await judge.among(ranges) : ranges;
    if (holes) return cursor.acceptAround(connection, messages, holes, judge);
    this.sifting = true;
    throw new ConsumerLost();
  }

  private recovered(): void {
    this.failure = this.gap = undefined;
    this.losses = 0;
    if (this.ready) this.news.ring();
  }

  private noteLag(source: Source): void {
    const isShare = !(source instanceof PullConsumer);
    this.heardAt = performance.now();
    this.caughtUp = !isShare && source.pending === 0;
    const { backlog, next, end } = this.cursor;
    const unread = Math.min(source.pending, end - next);
    // The component's lag is the sum of its tasks', and any other consumer counts the messages of them all.
    this.task.metrics.lag.set(backlog.size + Math.ceil(unread / (isShare ? 1 : this.task.count)));
  }
}
