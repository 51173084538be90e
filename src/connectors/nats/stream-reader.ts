import type { ConsumerInfo, StreamInfo } from 'nats';
import { stuckOn, type Task } from '../../api/index.js';
import type { Nats } from './connection.js';
import type { Received } from './decoding.js';
import { nextSequence, streamInfo } from './jetstream-api.js';
import { ConsumerLost, PULL_BYTES, PULL_MESSAGES, PullConsumer, type Delivered } from './pull-consumer.js';
import type { ReadingPlan } from './reading-plan.js';
import { Gap, StreamCursor } from './stream-cursor.js';
import { leftOut, replacesAtOnce, StreamHoles } from './stream-holes.js';
import type { StreamPosition } from './stream-position.js';
import { acceptedFilter } from './stream-subjects.js';
import { Wakeup } from './wakeup.js';

const RETRY_MS = 250;
const GAP_RETRY_MS = 2000;
const LOSSES_BEFORE_ERROR = 3;
const LAG_REFRESH_MS = 1000;
/** After this many pulls that brought nothing of what the leader has, the consumer's replica counts as lagging. */
const STALLS_BEFORE_LOST = 3;
/** No limit removes a message this soon, so a shorter break between pulls lets nothing slip by. */
const MAX_BREAK_MS = 500;

/** Keeps one task's backlog filled from a stream, a bounded way ahead, through one consumer after another. */
export class StreamReader {
  /** Rung when there is something to emit, or reading has failed. */
  readonly news: Wakeup;
  /** Why it cannot read just now. */
  failure: Error | undefined;
  /** Whether the server has lately said that nothing more is waiting. */
  caughtUp = false;
  private readonly cursor: StreamCursor;
  private readonly room: Wakeup;
  private readonly arrivals: Wakeup;
  private readonly resting: Wakeup;
  /** The stream, as of the consumer's creation. */
  private stream!: StreamInfo;
  /** Whether it takes every subject from the server, so as to see each hole. */
  private sifting = false;
  /** Whether a pull has been waiting at the stream's end, where it is sent each message as soon as that is stored. */
  private waitingAtEnd = false;
  /** The gap that `failure` shows. */
  private gap: Gap | undefined;
  private losses = 0;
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

  private async probe(stream: StreamInfo, from: number | Date): Promise<ConsumerInfo> {
    const consumer = await this.create(stream, undefined, from);
    consumer.close();
    return consumer.created;
  }

  private async create(
    stream: StreamInfo,
    filter: string | undefined,
    from: number | Date,
  ): Promise<PullConsumer> {
    const connection = await this.nats.current();
    return PullConsumer.create(connection, this.nats.inbox(), this.arrivals, { stream, filter, from });
  }

  private async consume(): Promise<PullConsumer> {
    const connection = await this.nats.current();
    const stream = (this.stream = await streamInfo(connection, this.plan.stream));
    await this.cursor.checkStream(connection, stream);
    const sifts = this.sifting || replacesAtOnce(stream.config);
    return this.create(
      stream,
      sifts ? undefined : acceptedFilter(stream, this.plan.filter),
      this.cursor.next,
    );
  }

  private async run(consumer: PullConsumer | undefined): Promise<void> {
    while (!this.task.signal.aborted && !this.finished) {
      try {
        consumer ??= await this.consume();
        await this.read(consumer);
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

  private async read(consumer: PullConsumer): Promise<void> {
    this.waitingAtEnd = false;
    for (let [quiet, stalls] = [consumer.pending === 0, 0]; !this.finished;) {
      await this.waitForRoom(consumer);
      if (quiet) stalls = (await this.moveToEnd(consumer)) ? 0 : stalls + 1;
      else this.waitingAtEnd = false;
      if (stalls > STALLS_BEFORE_LOST) throw new ConsumerLost();
      if (await this.pullOnce(consumer)) stalls = 0;
      quiet = consumer.expired;
    }
  }

  private async waitForRoom(consumer: PullConsumer): Promise<void> {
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
  private async finish(consumer: PullConsumer, messages: Delivered[]): Promise<void> {
    const { next, end } = this.cursor;
    const wanted = messages.filter(({ sequence }) => sequence < end);
    if (wanted.length === end - next) this.cursor.accept(wanted);
    else await this.acceptChecked(consumer, wanted, end - 1);
    this.cursor.finish();
    this.recovered();
    this.noteLag(consumer);
  }

  /** Moves the cursor over the messages, and over what the consumer left out up to the sequence `to`. */
  private async acceptChecked(consumer: PullConsumer, messages: Delivered[], to: number): Promise<void> {
    const { connection } = consumer;
    const { cursor, plan } = this;
    const info = await streamInfo(connection, plan.stream);
    if (info.state.last_seq < to) throw new ConsumerLost();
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

  private noteLag({ pending }: PullConsumer): void {
    this.caughtUp = pending === 0;
    const { backlog, next, end } = this.cursor;
    const unread = Math.min(pending, end - next);
    // Every task is sent every message, and the component's lag is the sum of theirs.
    this.task.metrics.lag.set(backlog.size + Math.ceil(unread / this.task.count));
  }
}
