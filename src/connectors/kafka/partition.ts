import type { fetchV13 } from '@platformatic/kafka';
import { messageOf, quote } from '../../toolkit.js';
import type { Leader } from './cluster.js';
import { batchesOf, type FetchedBatch } from './fetched-batch.js';
import type { RecordOrigin, StoredRecord } from './record.js';
import type { Schemas } from './registry.js';
import type { Fetched } from './requests.js';

export const NO_EPOCH = -1;
export const NO_END = -1;
const FETCH_BYTES = 1024 * 1024;
/** What a broker said longer ago than this no longer shows that nothing has come. */
const TRUSTED_MS = 2000;
/** A partition that gave no answer for this long was out of its producers' reach too. */
const OUTAGE_MS = 4000;
/** They then hold records that are older than the other partitions'. Java's gives up on a request after this long. */
const RESEND_MS = 30_000;

/** One partition's part of a position. `epoch` is the leader's that wrote what lies before `offset`. */
export type Place = [
  topic: string,
  topicId: string,
  partition: number,
  offset: number,
  epoch: number,
  end: number,
  /** The start, if that is a time, until a record has reached it. */
  startTime?: number | null,
  /** It ends before the first record from this time on, if that comes before `end`. */
  endTime?: number | null,
];

/** Records that can no longer be read. */
export interface Loss {
  /** Completes "partition 3 of "orders" …". */
  readonly cause: string;
  /** Where reading can go on. Undefined if the topic is gone. */
  readonly resume: { readonly topicId: string; readonly offset: number } | undefined;
}

/** How far one partition has been read, and what has been fetched beyond that. */
export class Partition implements RecordOrigin {
  readonly topic: string;
  readonly partition: number;
  readonly split: string;
  leader: Leader | undefined;
  /** Stands for the fetch that is under way. An answer to any other is out of date. */
  request: object | undefined;
  /** Why it cannot be fetched, and since when. */
  trouble: { readonly error: Error; readonly since: number } | undefined;
  /** It takes effect once all that was fetched before it has been taken. */
  loss: Loss | undefined;
  bufferedBytes = 0;
  /** Of the record that `peek` gave. */
  emitOptions: { readonly split: string; readonly appendedAt?: number };
  topicId: string;
  /** Of the next record to take. */
  offset: number;
  end: number;
  private epoch: number;
  private startTime: number;
  private readonly endTime: number;
  private batches: FetchedBatch[] = [];
  private peeked: StoredRecord | undefined;
  private highWatermark: number | undefined;
  private answeredAt = -Infinity;
  private unansweredSince: number | undefined;
  private resentBy = -Infinity;

  constructor(
    place: Place,
    readonly schemas: Schemas | undefined,
  ) {
    [this.topic, this.topicId, this.partition, this.offset, this.epoch, this.end] = place;
    this.startTime = place[6] ?? -Infinity;
    this.endTime = place[7] ?? Infinity;
    this.split = `${this.topic}/${this.partition}`;
    this.emitOptions = { split: this.split };
  }

  get title(): string {
    return `partition ${this.partition} of ${quote(this.topic)}`;
  }

  get place(): Place {
    const times = [this.startTime, this.endTime].map((time) => (Number.isFinite(time) ? time : null));
    return [
      this.topic,
      this.topicId,
      this.partition,
      this.offset,
      this.epoch,
      this.end,
      times[0]!,
      times[1]!,
    ];
  }

  get seeksStart(): boolean {
    return this.startTime > -Infinity;
  }

  get finished(): boolean {
    return this.end !== NO_END && this.offset >= this.end;
  }

  /** An open transaction keeps this false: what it commits may be older than the other partitions' records. */
  get caughtUp(): boolean {
    const now = performance.now();
    if (this.trouble || this.loss || now < this.resentBy) return false;
    return this.lag === 0 && now - this.answeredAt < TRUSTED_MS;
  }

  get lag(): number | undefined {
    const last = this.end === NO_END ? this.highWatermark : this.end;
    return last === undefined ? undefined : Math.max(0, last - this.offset);
  }

  get wantsFetch(): boolean {
    return !this.request && !this.loss && (this.end === NO_END || this.fetchOffset < this.end);
  }

  get fetchOffset(): number {
    return this.batches.at(-1)?.end ?? this.offset;
  }

  get fetchEpoch(): number {
    return this.batches.at(-1)?.leaderEpoch ?? this.epoch;
  }

  /** With the epoch, the broker can tell whether it has the log that was read, even if that has grown back. */
  fetchRequest(): fetchV13.FetchRequestPartition {
    this.unansweredSince ??= performance.now();
    return {
      partition: this.partition,
      currentLeaderEpoch: this.leader!.epoch,
      fetchOffset: BigInt(this.fetchOffset),
      lastFetchedEpoch: this.fetchEpoch,
      partitionMaxBytes: FETCH_BYTES,
    };
  }

  add(fetched: Fetched): void {
    for (const batch of batchesOf(fetched)) {
      this.batches.push(batch);
      this.bufferedBytes += batch.bytes.length;
    }
    this.highWatermark = fetched.highWatermark;
    const now = (this.answeredAt = performance.now());
    if (now - (this.unansweredSince ?? now) > OUTAGE_MS) this.resentBy = now + RESEND_MS;
    this.trouble = this.unansweredSince = undefined;
  }

  /** It is not fetched until its leader has been looked up again. */
  fail(error: Error): void {
    this.trouble = { error, since: this.trouble?.since ?? performance.now() };
    this.unansweredSince ??= this.trouble.since;
    this.leader = this.request = undefined;
  }

  /** The next committed record, if one has been fetched. The offset moves past whatever lies before it. */
  peek(): StoredRecord | undefined {
    while (!this.peeked && this.batches.length > 0 && !this.finished) {
      const batch = this.batches[0]!;
      if (batch.left === 0) {
        this.moveTo(batch.end, batch);
        this.bufferedBytes -= this.batches.shift()!.bytes.length;
        continue;
      }
      const record = this.readFrom(batch);
      // A fetch brings the whole batch that holds its offset.
      if (record.offset < this.offset) continue;
      if (record.timestamp >= this.endTime) this.end = Math.min(this.end, record.offset);
      if (this.end !== NO_END && record.offset >= this.end) this.moveTo(this.end, batch);
      else if (record.timestamp < this.startTime) this.moveTo(record.offset + 1, batch);
      else this.peeked = record;
      if (batch.appendedAt !== this.emitOptions.appendedAt)
        this.emitOptions = { split: this.split, appendedAt: batch.appendedAt };
    }
    if (!this.peeked && this.finished) this.dropBatches();
    return this.peeked;
  }

  /** Moves past the record that `peek` gave. */
  take(): void {
    this.moveTo(this.peeked!.offset + 1, this.batches[0]!);
    this.peeked = undefined;
    this.startTime = -Infinity;
  }

  resumeAt({ topicId, offset }: NonNullable<Loss['resume']>): void {
    // Unless it skips ahead, what now lies before the end was written after that was fixed.
    if (this.end !== NO_END && offset <= this.offset) this.end = offset;
    this.topicId = topicId;
    this.offset = offset;
    this.epoch = NO_EPOCH;
    this.loss = this.trouble = this.leader = this.request = this.highWatermark = undefined;
  }

  private moveTo(offset: number, { leaderEpoch }: FetchedBatch): void {
    this.offset = Math.max(this.offset, this.end === NO_END ? offset : Math.min(offset, this.end));
    this.epoch = leaderEpoch;
  }

  private dropBatches(): void {
    this.batches = [];
    this.bufferedBytes = 0;
  }

  private readFrom(batch: FetchedBatch): StoredRecord {
    try {
      return batch.read(this);
    } catch (cause) {
      throw new Error(`cannot unpack ${this.title} at offset ${this.offset}: ${messageOf(cause)}`, { cause });
    }
  }
}
