import type { NatsConnection, StreamInfo } from 'nats';
import { fatal, type Task } from '../../api/index.js';
import { quote } from '../../toolkit.js';
import { Backlog } from './backlog.js';
import { nextSequence, streamInfo } from './jetstream-api.js';
import { ConsumerLost, type Delivered, type PullConsumer } from './pull-consumer.js';
import {
  checkEnd,
  checkFilters,
  checkSharing,
  checkStart,
  checkStartIsLeft,
  storedEnd,
  storedPlan,
  type ReadingPlan,
  type StoredPlan,
} from './reading-plan.js';
import { rewindAdvice } from '../bounds.js';
import { holesInside, type Sequences, type StreamHoles } from './stream-holes.js';
import { checkRewindable, isSameStream, lastSeen, type StreamPosition } from './stream-position.js';
import { sequenceAt } from './stream-search.js';
import { checkFiltersCanMatch } from './stream-subjects.js';

/** Messages that the spout can never read. It stops there until the operator skips them. */
export class Gap extends Error {
  constructor(
    override readonly cause: string,
    remedy: string,
    readonly record: { stream: string; from: number; to?: number; replaced?: true },
  ) {
    super(`${cause}: ${remedy}`);
  }

  /** A gap in a stream that is being trimmed grows at its end, and is still the same gap. */
  isSameAs(other: Gap | undefined): boolean {
    return this.record.from === other?.record.from && this.record.replaced === other.record.replaced;
  }
}

/** Makes a consumer only to learn how many messages it would have to send. */
export type Probe = (stream: StreamInfo, from: number) => Promise<PullConsumer['created']>;

type CursorPosition = Omit<{ -readonly [Key in keyof StreamPosition]-?: StreamPosition[Key] }, 'plan'> & {
  plan: StoredPlan;
};

/** One task's place in a stream, and the messages that it has yet to emit. It never moves over a gap unasked. */
export class StreamCursor {
  readonly backlog = new Backlog<Delivered>();
  /** The gap that the operator has skipped. */
  skipping: Gap | undefined;
  /** A gap that has been passed, and the position before it, which holds until the gap has its dead letter. */
  skipped: { gap: Gap; position: StreamPosition } | undefined;
  /** Past all that has been put in the backlog or passed over. */
  private reached!: CursorPosition;
  private planText: { readonly of: StoredPlan; readonly text: string } | undefined;
  /** A first start takes the stream as it is by the first read, since a full one is trimmed all the time. */
  private starting = false;

  constructor(
    private readonly task: Task<StreamPosition>,
    private readonly plan: ReadingPlan,
    private readonly probe: Probe,
  ) {}

  get next(): number {
    return this.reached.next;
  }

  /** The first sequence that is not to be read. */
  get end(): number {
    return this.reached.plan.end?.sequence ?? Infinity;
  }

  get finished(): boolean {
    return this.next >= this.end;
  }

  get knownTo(): number {
    return this.reached.knownTo;
  }

  get position(): StreamPosition {
    if (this.skipped) return this.skipped.position;
    const { first } = this.backlog;
    if (this.planText?.of !== this.reached.plan)
      this.planText = { of: this.reached.plan, text: JSON.stringify(this.reached.plan) };
    const plan = this.planText.text;
    if (!first) return { ...this.reached, plan };
    const { sequence, time, knownHoles } = first;
    return { ...this.reached, plan, next: sequence, seen: sequence, seenAt: time, knownHoles };
  }

  async open(connection: NatsConnection): Promise<void> {
    const { task, plan } = this;
    const { stream, start } = plan;
    const stored = task.position;
    if (stored && stored.stream !== stream) {
      throw fatal(
        `the spout now reads the stream ${quote(stream)}, but its position is in ${quote(stored.stream)}: to read the new one from its start, ${rewindAdvice(task)}`,
      );
    }
    const info = await streamInfo(connection, stream);
    checkRewindable(info);
    const since = typeof start === 'number' ? start : 0;
    const oldPlan = stored?.plan === undefined ? undefined : (JSON.parse(stored.plan) as StoredPlan);
    const end = await storedEnd(connection, info, plan, oldPlan);
    if (!stored) {
      await checkFiltersCanMatch(connection, info, plan.filters);
      if (typeof start === 'number') checkStartIsLeft(task, plan, info, start);
      const place = await this.placeAt(connection, info, start);
      this.reached = { ...place, plan: { ...storedPlan(plan, { first: place.next, since }), ...end } };
      this.starting = start !== 'now';
      return;
    }
    checkSharing(task, oldPlan, plan);
    if (oldPlan) {
      checkStart(task, oldPlan, plan);
      checkEnd(task, oldPlan, plan, stored.next);
      await checkFilters(connection, task, oldPlan, plan, stored.next);
    }
    // A start in the past has had its effect, and may since have moved on with the clock.
    const began = oldPlan ?? { first: 1, since: since > plan.clock.at ? since : 0 };
    this.reached = {
      created: 0,
      knownHoles: 0,
      knownTo: 0,
      ...stored,
      plan: { ...storedPlan(plan, began), ...end },
    };
  }

  /** Throws a Gap unless this is the stream that has been read so far. */
  async checkStream(connection: NatsConnection, info: StreamInfo): Promise<void> {
    if (await isSameStream(connection, info, this.reached)) {
      this.reached.created = Date.parse(info.created);
      return;
    }
    const { stream, next, seenAt, plan } = this.reached;
    const gap = new Gap(
      `the stream ${quote(stream)} is not the one that was read up to message ${next - 1}, as it has been recreated or has lost its end`,
      'put it back, or skip to read on from its first message that is newer than those',
      { stream, from: next, replaced: true },
    );
    if (!gap.isSameAs(this.skipping)) throw gap;
    const place = await this.placeAt(connection, info, seenAt + 1);
    const end = await storedEnd(connection, info, this.plan);
    this.noteSkipped(gap);
    this.reached = { ...place, plan: { ...plan, ...end, first: Math.min(plan.first, place.next) } };
    this.starting = true;
  }

  /** Moves over messages that follow the cursor with no hole before or among them. */
  accept(messages: readonly Delivered[]): void {
    const last = messages.at(-1);
    if (!last) return;
    const { reached, plan, backlog } = this;
    for (const message of messages) {
      if (message.time < reached.plan.since || !(message.named || plan.wants(message))) continue;
      message.knownHoles = reached.knownHoles;
      backlog.add(message);
    }
    reached.next = last.sequence + 1;
    reached.seen = last.sequence;
    reached.seenAt = last.time;
    this.starting = false;
  }

  /** Moves to the stream's end, up to which there is neither a message to emit nor a gap. */
  acceptEnd(info: StreamInfo): void {
    if (info.state.last_seq >= this.next)
      Object.assign(this.reached, lastSeen(info), { next: info.state.last_seq + 1 });
    this.starting = false;
  }

  /** Moves to a sequence before which there is neither a message to emit nor a gap. */
  moveTo(next: number): void {
    this.reached.next = next;
    this.starting = false;
  }

  /** Moves over messages and the holes among them. At a hole that is a gap, it stops and throws. */
  async acceptAround(
    connection: NatsConnection,
    messages: readonly Delivered[],
    holes: readonly Sequences[],
    judge: StreamHoles,
  ): Promise<void> {
    const { reached } = this;
    let [excused, at] = [this.starting, 0];
    for (const hole of holes) {
      const before = at;
      while (at < messages.length && messages[at]!.sequence < hole.from) at++;
      this.accept(messages.slice(before, at));
      reached.next = hole.from;
      if (!excused && !this.isKnown(hole, judge) && !(await judge.isHarmless(hole))) {
        await this.passGap(connection, hole, judge.info);
        excused = true;
      }
      reached.knownHoles -= this.knownPart(hole);
      reached.next = hole.to + 1;
    }
    this.accept(messages.slice(at));
  }

  private knownPart({ from, to }: Sequences): number {
    const { knownHoles, knownTo } = this.reached;
    return Math.max(0, Math.min(knownHoles, Math.min(to, knownTo) - from + 1));
  }

  private isKnown(hole: Sequences, judge: StreamHoles): boolean {
    // Where holes go uncounted, as other subjects' and a mirror's own do, the count could hide a trimming.
    const isCounted = this.plan.filters.length === 0 && !judge.info.config.mirror;
    return (isCounted || !judge.mayBeTrimmed(hole)) && this.knownPart(hole) === hole.to - hole.from + 1;
  }

  /** Throws the gap, unless the program or the operator has said to go on. */
  private async passGap(connection: NatsConnection, hole: Sequences, info: StreamInfo): Promise<void> {
    const { stream, skipTrimmed } = this.plan;
    const { from, to } = hole;
    // The consumer's replica may lack what the leader has.
    if ((await nextSequence(connection, stream, from)) <= to) throw new ConsumerLost();
    const cause = this.describe(hole, info);
    if (skipTrimmed) return this.task.report(new Error(cause));

    // One skip covers all the holes that there are by now, since a limit for each subject makes thousands.
    const known = await this.holesFrom(connection, info, from);
    const later = known.knownHoles - (to - from + 1);
    const gap = new Gap(
      later > 0 ? `${cause}, and lacks up to ${later} more before message ${known.knownTo}` : cause,
      'skip reads on with those that are left; to prevent this, raise its limits or give the spout "skipTrimmed: true"',
      { stream, from, to },
    );
    if (!gap.isSameAs(this.skipping)) throw gap;
    this.noteSkipped(gap);
    Object.assign(this.reached, known);
  }

  private describe({ from, to }: Sequences, { config }: StreamInfo): string {
    // Known holes are only counted, so a new one among them shows at a later one, where the count runs out.
    const which = from <= this.knownTo ? `some messages up to ${to}` : `messages ${from} to ${to}`;
    const whose = this.plan.filters.length > 0 || config.mirror ? ", and some may have been the spout's" : '';
    return `the stream ${quote(config.name)} removed ${which} before they were read${whose}`;
  }

  private noteSkipped(gap: Gap): void {
    this.skipped = { gap, position: this.position };
    this.skipping = undefined;
  }

  private async placeAt(
    connection: NatsConnection,
    info: StreamInfo,
    start: ReadingPlan['start'],
  ): Promise<Omit<CursorPosition, 'plan'>> {
    const { state, config, created } = info;
    let next = state.last_seq + 1;
    if (start !== 'now' && state.messages > 0) {
      // A consumer could start at a time, but that can crash nats-server 2.9.10 on a stream in memory.
      next =
        start === 'beginning' ? state.first_seq : await sequenceAt(connection, info, state.first_seq, start);
    }
    const known = await this.holesFrom(connection, info, next);
    return { stream: config.name, next, ...lastSeen(info), created: Date.parse(created), ...known };
  }

  private async holesFrom(
    connection: NatsConnection,
    info: StreamInfo,
    from: number,
  ): Promise<Pick<CursorPosition, 'knownHoles' | 'knownTo'>> {
    let { state } = info;
    let stored = state.messages;
    if (from > state.first_seq) {
      if (from > state.last_seq || holesInside(info) === 0) return { knownHoles: 0, knownTo: 0 };
      // Counted first: a message that comes between the two requests then adds a hole, and cannot fake a gap.
      stored = (await this.probe(info, from)).num_pending;
      ({ state } = await streamInfo(connection, info.config.name));
    }
    const knownHoles = Math.max(0, state.last_seq - from + 1 - stored);
    return { knownHoles, knownTo: knownHoles > 0 ? state.last_seq : 0 };
  }
}
