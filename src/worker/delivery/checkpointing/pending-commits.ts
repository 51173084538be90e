import { culpritOf, type Culprit } from '../../../api/culprit.js';
import type { CommitBatch, SinkId } from '../../../api/state.js';
import { describeTuple, reportOf } from '../../../cluster/error-report.js';
import { stuckAgain, type Stuck } from '../../../cluster/stores/heartbeats.js';
import { finishesWithin, sleep } from '../../../platform/clock.js';
import { messageOf } from '../../../values/errors.js';
import { duration } from '../../../values/quantities.js';
import { encode } from '../../../transport/codec.js';
import { copyOf } from '../../../values/snapshot.js';
import { taskName } from '../../model/component.js';
import type { NewDeadLetter, WorkerContext } from '../../model/context.js';
import type { CheckpointOrder } from '../../model/messages.js';
import { reportThrow, retryDelayMs } from '../../model/retry.js';
import type { Store } from '../../state/store.js';
import { deadLetterOf, newDeadLetterId, type DeadLetterId } from '../dead-letters.js';
import type { BoltPort, TaskPort } from '../delivery.js';
import { inBatches } from '../../../values/semaphore.js';
import { BatchIds, hostLedger } from './batch-ids.js';

/** An executor's tasks share this. One whose share is waiting to be written takes no more input. */
const MAX_PENDING_WEIGHT = 64 * 1024 * 1024;
const LETTERS_AT_ONCE = 32;
const FIRST_RETRY_MS = 50;
/** One slow commit, or an outage, is no trend. */
const NEW_HIGHS_TO_REPORT = 10;

/** What a task has to write once one checkpoint is committed. It is part of that checkpoint. */
interface Pending {
  readonly tuples: Record<string, unknown>[];
  /** For each tuple, the input that it came by. */
  readonly inputs: number[];
  readonly letters: NewDeadLetter[];
  /** For the dead letters that `commit` makes, so that a second offer makes the same ones. */
  readonly stamp: DeadLetterId;
  weight: number;
  /** The batch's `id.checkpoint`, if that is not its checkpoint's number. */
  id?: number;
}

/** A task's sink output and dead letters. They are written after their checkpoint commits, and again after a restore. */
export class PendingCommits {
  stuck: Stuck | undefined;
  /** Resolves when the call of `commit` that is under way, if any, has ended or timed out. */
  stopped: Promise<unknown> = Promise.resolve();
  /** Whether the sink is known to agree with its checkpoint. Until then, no barrier may pass. */
  verified = true;
  private sink: { readonly task: BoltPort; readonly id: SinkId; readonly ids: BatchIds } | undefined;
  private open: Pending | undefined;
  private readonly sealed: [checkpoint: number, Pending][];
  private weight = 0;
  private order = { begun: 0, committed: 0 };
  private lastBarrier = 0;
  /** The dead letters of the oldest sealed batch, by id, so that a retry does not store them again. */
  private readonly letterWrites = new Map<string, Promise<void>>();
  private writing = false;
  /** Since the task last caught up: the most batches that a commit left waiting, and how often that rose. */
  private backlog = { highest: 0, newHighs: 0 };
  /** The tuple that `commit` says it is stuck on. */
  private culprit: Culprit | undefined;

  constructor(
    private readonly store: Store,
    private readonly task: TaskPort,
    private readonly context: WorkerContext,
  ) {
    this.sealed = ([...store] as [number, Pending][]).sort(([a], [b]) => a - b);
    for (const [, { weight }] of this.sealed) this.weight += weight;
  }

  get caughtUp(): boolean {
    return this.verified && (this.sealed[0]?.[0] ?? Infinity) > this.order.committed;
  }

  /** Whether anything has been added since the last barrier. */
  get isFilling(): boolean {
    return this.open !== undefined;
  }

  get unwritten(): number {
    return this.sealed.reduce((sum, [, { tuples, letters }]) => sum + tuples.length + letters.length, 0);
  }

  /** For a bolt with `commit`. `restored` is the checkpoint that it starts from. */
  writeTo(task: BoltPort, store: Store, restored: number): void {
    const { definition } = task.component.built;
    const id = { run: this.context.run, task: taskName(task.component.name, task.index) };
    const ledger = definition.lastCommitted
      ? { read: (last: number) => task.acting(() => definition.lastCommitted!(id, task.self, last)) }
      : hostLedger(this.context.folders.commits, id);
    this.sink = { task, id, ids: new BatchIds(store, ledger, restored) };
    this.verified = false;
  }

  /** A full task must still take the tuples before a barrier or a drain marker: only a checkpoint can empty it. */
  backedUp(tasks: number, draining: boolean): boolean {
    const isWriting = this.sealed.length > 0;
    if (isWriting && this.weight * tasks >= MAX_PENDING_WEIGHT) return true;
    // No batch takes all the room, so that the next is checkpointed while this one is written.
    if ((this.open?.weight ?? 0) * tasks < MAX_PENDING_WEIGHT / (isWriting ? 4 : 2)) return false;
    return !draining && this.order.begun <= Math.max(this.lastBarrier, this.order.committed);
  }

  addTuple(input: number, tuple: Record<string, unknown>, weight: number): void {
    const pending = this.opened(weight);
    pending.tuples.push(tuple);
    pending.inputs.push(input);
  }

  addLetter(letter: NewDeadLetter): void {
    this.opened(encode(letter).length).letters.push(letter);
  }

  seal(checkpoint: number): void {
    this.lastBarrier = checkpoint;
    if (!this.open) return;
    this.open.id = this.sink?.ids.of(checkpoint);
    this.store.setForGood(checkpoint, this.open);
    this.sealed.push([checkpoint, this.open]);
    this.open = undefined;
  }

  follow(order: CheckpointOrder): void {
    this.order = order;
    if (!this.writing && !this.caughtUp) void this.writeAll();
  }

  skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    if (!this.culprit || !chosen(this.stuck!)) return [];
    this.culprit.skip();
    return [this.stuck!];
  }

  private opened(weight: number): Pending {
    this.open ??= {
      tuples: [],
      inputs: [],
      letters: [],
      stamp: newDeadLetterId(this.context.platform),
      weight: 0,
    };
    this.open.weight += weight;
    this.weight += weight;
    return this.open;
  }

  private async writeAll(): Promise<void> {
    const { task, context, sink } = this;
    const { clock } = context.platform;
    this.writing = true;
    while (!this.caughtUp && !task.signal.aborted) {
      try {
        await (this.verified ? this.writeOldest() : sink!.ids.verify());
        this.verified = true;
        this.stuck = this.culprit = undefined;
        task.wake();
      } catch (error) {
        if (task.signal.aborted) break;
        task.meter.failures.threw++;
        this.culprit = culpritOf(error);
        const tuple = this.culprit && describeTuple(this.culprit.tuple);
        const hook = this.verified ? 'commit' : 'lastCommitted';
        const report = reportOf(error, { component: task.component.name, task: task.id, hook, tuple });
        this.stuck = stuckAgain(this.stuck, report, clock.now());
        if (!reportThrow(context, error, this.stuck)) return;
        await sleep(
          clock,
          retryDelayMs(error, this.stuck.attempts, sink?.task.component.built.retry, FIRST_RETRY_MS),
        );
      }
    }
    this.writing = false;
    context.progressed();
  }

  private async writeOldest(): Promise<void> {
    const [checkpoint, pending] = this.sealed[0]!;
    const { letters, tuples } = pending;
    const { clock } = this.context.platform;
    const beganAt = clock.monotonic();
    if (letters.length > 0) await inBatches(letters, LETTERS_AT_ONCE, (letter) => this.writeLetter(letter));
    if (tuples.length > 0) await this.writeBatch(pending, pending.id ?? checkpoint);
    this.letterWrites.clear();
    this.sealed.shift();
    this.store.deleteForGood(checkpoint);
    this.weight -= pending.weight;
    if (tuples.length > 0) this.watchBacklog(clock.monotonic() - beganAt);
  }

  /** Batches are not merged to catch up: a larger one might never be written within the timeout. */
  private watchBacklog(tookMs: number): void {
    if (this.caughtUp) this.backlog = { highest: 0, newHighs: 0 };
    if (this.sealed.length <= this.backlog.highest) return;
    this.backlog.highest = this.sealed.length;
    if (++this.backlog.newHighs !== NEW_HIGHS_TO_REPORT) return;
    // A round figure, so that the reports of a sink's tasks are mostly the same, and are kept as one.
    const enough = duration(1000 * 2 ** Math.ceil(Math.log2(tookMs / 1000)));
    const { component, id } = this.task;
    const message = `its output falls ever further behind, since checkpoints bring batches faster than it writes them: raise the topology's checkpointEvery to ${enough} or, if larger batches take longer, give the sink more parallelism`;
    this.context.report({ component: component.name, task: id, hook: 'commit', message, reported: true });
  }

  private async writeBatch({ tuples, inputs, letters, stamp }: Pending, checkpoint: number): Promise<void> {
    const { task, sink } = this;
    const reject = (at: number, reason: string): Promise<void> => {
      if (!tuples[at]) throw new RangeError(`reject was given ${at}: give an index into the batch's tuples`);
      const id = { at: stamp.at, id: `${stamp.id}-${at.toString(36).padStart(6, '0')}` };
      return this.writeLetter(deadLetterOf(id, task, inputs[at], tuples[at], messageOf(reason)));
    };
    if (!sink || task.signal.aborted) return;
    await sink.ids.ledger.write?.(checkpoint);
    if (task.signal.aborted) return;
    const offer = this.offer(sink.task, {
      tuples: copyOf(tuples),
      id: { ...sink.id, checkpoint },
      reject,
    });
    this.stopped = Promise.allSettled([offer]);
    await offer;
    await Promise.all(this.letterWrites.values());
    // A batch of which every tuple was rejected may have left no trace in the destination.
    if (this.letterWrites.size < letters.length + tuples.length) sink.ids.noteWritten(checkpoint);
  }

  private async offer(task: BoltPort, contents: Omit<CommitBatch<unknown>, 'signal'>): Promise<void> {
    const { definition, timeoutMs } = task.component.built;
    const aborter = new AbortController();
    const abort = (): void => aborter.abort(task.signal.reason);
    task.signal.addEventListener('abort', abort);
    try {
      const committing = task.acting(() =>
        definition.commit!({ ...contents, signal: aborter.signal }, task.self),
      );
      if (await finishesWithin(this.context.platform.clock, timeoutMs, Promise.resolve(committing))) return;
      const error = new Error(
        `the call ran for longer than its timeout of ${timeoutMs} ms: heed batch.signal, or raise the timeout`,
      );
      aborter.abort(error);
      throw error;
    } finally {
      task.signal.removeEventListener('abort', abort);
    }
  }

  private writeLetter(letter: NewDeadLetter): Promise<void> {
    const writing = this.letterWrites.get(letter.id) ?? this.context.writeDeadLetter(letter);
    this.letterWrites.set(letter.id, writing);
    return writing;
  }
}
