import { fatal, type SpoutOutput, type Task } from '../../api/index.js';
import { isFatal, messageOf } from '../../toolkit.js';
import { checkRoom, checkUpdate, storedPlan, type KafkaPosition, type StoredPlan } from './assignment.js';
import type { Cluster } from './cluster.js';
import type { Decode } from '../decoding.js';
import { Wakeup } from '../wakeup.js';
import { Fetcher } from './fetcher.js';
import type { Partition } from './partition.js';
import type { ReadingPlan } from './reading-plan.js';
import type { StoredRecord } from './record.js';
import type { Schemas } from './registry.js';

/** A quiet `nextTuple` returns this often, to say again which partitions are caught up. */
const QUIET_MS = 500;
/** Leaders move in a healthy cluster, so trouble is an error only once it has lasted this long. */
const TOLERATED_MS = 5000;
/** A split that stands for the partitions which may have been added while their list cannot be read. */
const UNLISTED = 'partitions that Kafka has yet to list';
const MAX_RECORDS_A_CALL = 256;
const MAX_BYTES_A_CALL = 256 * 1024;

type Out = SpoutOutput<Record<string, unknown>>;

/** Emits the records of one task's partitions, and tells event time what becomes of each. */
export class TopicReader {
  private readonly fetcher: Fetcher;
  private readonly storedPlan: StoredPlan;
  /** Steps that are fused in gain by many tuples in a call. A spout that has a `rate` has none, and must not burst. */
  private readonly tuplesACall: number;
  private turn = 0;
  private hasNews = true;
  /** Set in a call that has to say where the partitions stand before it emits. */
  private owesReview = false;
  private reviewedAt = 0;
  private troubleShownAt = -Infinity;
  private awaitsList = false;
  private readonly wakeup: Wakeup;

  constructor(
    private readonly task: Task<KafkaPosition>,
    private readonly plan: ReadingPlan,
    cluster: Cluster,
    private readonly schemas: Schemas | undefined,
    private readonly decode: Decode<StoredRecord>,
    private readonly idleMs: number | undefined,
  ) {
    this.wakeup = new Wakeup(task.signal);
    const onNews = (): void => {
      this.hasNews = true;
      this.wakeup.ring();
    };
    this.fetcher = new Fetcher(task, plan, cluster, schemas, onNews);
    this.storedPlan = storedPlan(plan);
    this.tuplesACall = task.steps ? MAX_RECORDS_A_CALL : 1;
  }

  get position(): KafkaPosition {
    return { plan: this.storedPlan, places: this.fetcher.partitions.map(({ place }) => place) };
  }

  get splits(): string[] {
    return this.fetcher.partitions.filter(({ finished }) => !finished).map(({ split }) => split);
  }

  get splitsAgeMs(): number {
    return this.plan.end === undefined ? this.fetcher.discovery.ageMs : 0;
  }

  async open(): Promise<void> {
    if (this.task.position) checkUpdate(this.task, this.task.position.plan, this.plan);
    await this.fetcher.open();
  }

  nextTuple(out: Out): Promise<void> | undefined {
    return this.emitSome(out) ? undefined : this.awaitMore(out);
  }

  close(): void {
    this.fetcher.close();
  }

  /** Waits until it has emitted, or the position may be worth storing. Returning sooner would cost a backoff. */
  private async awaitMore(out: Out): Promise<void> {
    const { fetcher, schemas, plan } = this;
    if (schemas?.wanted !== undefined) {
      await schemas.loadWanted();
      return void this.emitSome(out);
    }
    if (this.skipLoss(out)) return;
    this.review(out);
    if (plan.end !== undefined && fetcher.partitions.every(({ finished }) => finished)) return out.end();
    await this.wakeup.wait(QUIET_MS);
    if (this.task.signal.aborted || this.emitSome(out)) return;
    const trouble = this.lastingTrouble();
    if (!trouble) return;
    this.troubleShownAt = performance.now();
    throw trouble;
  }

  private lastingTrouble(): Error | undefined {
    return this.fetcher.partitions.find(
      ({ trouble, wantsFetch, request }) =>
        trouble && (wantsFetch || request) && performance.now() - trouble.since > TOLERATED_MS,
    )?.trouble!.error;
  }

  /** A task throws only when it has nothing to emit, so one whose other partitions are busy has to report. */
  private reportTrouble(): void {
    if (performance.now() - this.troubleShownAt < TOLERATED_MS) return;
    const trouble = this.lastingTrouble() ?? (this.awaitsList ? this.fetcher.listingError : undefined);
    if (!trouble) return;
    this.troubleShownAt = performance.now();
    this.task.report(trouble);
  }

  /** Takes from the next partition that has records. False if none has, or a schema must be loaded first. */
  private emitSome(out: Out): boolean {
    this.owesReview = this.hasNews || performance.now() - this.reviewedAt > QUIET_MS;
    if (this.owesReview && this.skipLoss(out)) return true;
    const { partitions } = this.fetcher;
    for (let tried = 0; tried < partitions.length && this.schemas?.wanted === undefined; tried++) {
      const partition = partitions[(this.turn = (this.turn + 1) % partitions.length)]!;
      const { bufferedBytes } = partition;
      const hasEmitted = this.emitFrom(partition, out);
      if (partition.bufferedBytes < bufferedBytes) this.fetcher.fetchMore();
      if (partition.finished && bufferedBytes > 0) this.hasNews = true;
      if (hasEmitted) return true;
    }
    return false;
  }

  private emitFrom(partition: Partition, out: Out): boolean {
    let tuples = 0;
    for (let bytes = 0; tuples < this.tuplesACall && bytes < MAX_BYTES_A_CALL;) {
      const record = partition.peek();
      if (!record) break;
      const hasEmitted = this.emit(record, partition, out);
      if (this.schemas?.wanted !== undefined) break;
      partition.take();
      if (!hasEmitted) continue;
      tuples++;
      bytes += record.size;
    }
    return tuples > 0;
  }

  /** False if the record makes neither a tuple nor a dead letter. */
  private emit(record: StoredRecord, partition: Partition, out: Out): boolean {
    let tuple: ReturnType<typeof this.decode>;
    try {
      tuple = this.decode(record);
      if (!tuple || this.schemas?.wanted !== undefined) return false;
      if (this.owesReview) this.review(out);
      out.emit(tuple, partition.emitOptions);
    } catch (error) {
      if (this.schemas?.wanted !== undefined) return false;
      // A tuple that is too deep or too large is fatal at `emit`, but its producer must not fail the topology.
      if (!tuple && isFatal(error)) throw error;
      out.reject(`the record makes no tuple: ${messageOf(error)}`, record.letter());
    }
    return true;
  }

  /**
   * Says where each partition stands. That comes before a tuple, so that time cannot pass a partition that has just
   * fallen behind, but after records that make none, which must not keep the spout from being idle.
   */
  private review(out: Out): void {
    const { partitions } = this.fetcher;
    this.hasNews = this.owesReview = false;
    this.reviewedAt = performance.now();
    let [lag, isCaughtUp] = [0, this.reviewList(out)];
    for (const { split, finished, caughtUp, lag: left = 0 } of partitions) {
      if (finished) out.endSplit(split);
      else if (caughtUp) out.caughtUp(split);
      else out.behind(split);
      lag += left;
      isCaughtUp &&= finished || caughtUp;
    }
    this.task.metrics.lag.set(lag);
    if (isCaughtUp && this.idleMs !== undefined) out.idle(this.idleMs);
    this.reportTrouble();
  }

  /** False if time has to wait for the list of partitions. */
  private reviewList(out: Out): boolean {
    const { discovery } = this.fetcher;
    const awaitsList = this.plan.end === undefined && discovery.isOverdue;
    if (awaitsList) out.behind(UNLISTED);
    else if (this.awaitsList) out.endSplit(UNLISTED);
    this.awaitsList = awaitsList;
    discovery.announced();
    return !awaitsList;
  }

  /** True if it has reported a loss. */
  private skipLoss(out: Out): boolean {
    const { partitions } = this.fetcher;
    checkRoom(this.plan, partitions);
    const lost = partitions.find((one) => one.loss && !one.peek() && !one.finished);
    if (!lost) return false;
    const { topic, partition, offset, title, split } = lost;
    const { cause, resume } = lost.loss!;
    if (!this.plan.skipTrimmed)
      throw fatal(
        `${title} ${cause}: to go on regardless, give the spout "skipTrimmed: true"; or start a new run`,
      );
    out.reject(`${title} ${cause}`, { topic, partition, offset, resumedAt: resume?.offset });
    if (resume) lost.resumeAt(resume);
    else {
      this.fetcher.partitions = partitions.filter((other) => other !== lost);
      out.endSplit(split);
    }
    return true;
  }
}
