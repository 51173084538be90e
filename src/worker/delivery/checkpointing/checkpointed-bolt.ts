import { LATE_STREAM, type Timer } from '../../../api/state.js';
import type { Task } from '../../../api/task.js';
import type { CheckpointId } from '../../../cluster/stores/checkpoint-record.js';
import type { KeyLookup, LookupRequest } from '../../../cluster/messages/watch.js';
import { entriesOf, storesOf } from '../../../operators/inspection.js';
import type { Stuck } from '../../../cluster/stores/heartbeats.js';
import { FINISHED_MARK } from '../../../cluster/stores/manifest.js';
import { codecOf, type Emission } from '../../codec/stream-codec.js';
import { REPLAYED } from '../../links/frames.js';
import type { InboundBatch } from '../../links/inbox.js';
import type { Levels } from '../../metrics/task-meter.js';
import type { CheckpointContext, NewDeadLetter } from '../../model/context.js';
import { flows, type CheckpointOrder } from '../../model/messages.js';
import type { Shard } from '../../state/shard.js';
import type { TaskState } from '../../state/task-state.js';
import type { Route } from '../../time/routes.js';
import { TaskTime } from '../../time/task-time.js';
import { TaskClock } from '../../time/task-timers.js';
import { deadLetterOf, newDeadLetterId } from '../dead-letters.js';
import type { Anchor, BoltDelivery, BoltPort, Call } from '../delivery.js';
import { CallUndo } from './call-undo.js';
import { PendingCommits } from './pending-commits.js';
import { noteReplay } from './replayed-letters.js';
import type { Shards } from './shards.js';
import type { Participant, TaskSave } from './snapshot-writer.js';

const FINISHED = 'finished';

/** Gives one bolt task its state and timers, and saves them at each barrier with what it has yet to write. */
export class CheckpointedBolt implements BoltDelivery, Participant {
  readonly clean = true;
  readonly outputBackedUp = false;
  time!: TaskTime;
  undo!: CallUndo;
  commits!: PendingCommits;
  private readonly clock: TaskClock;
  /** Copied from the definition, which is slow to read for each tuple, since definitions differ in shape. */
  private readonly has: Readonly<Record<'onTimer' | 'commit' | 'takesLate', boolean>>;
  private state!: TaskState;
  private shard!: Shard;
  /** Its watermark at its last two barriers, the later first. Entries that are looked up expire by those. */
  private watermarks: { readonly checkpoint: number; readonly watermark: number }[] = [];
  private atBarrier = false;

  constructor(
    readonly task: BoltPort,
    private readonly shards: Shards,
    private readonly routes: readonly Route[],
    private readonly context: CheckpointContext,
  ) {
    const { time, definition } = task.component.built;
    this.clock = new TaskClock(context.platform.clock, time !== undefined);
    this.has = {
      onTimer: !!definition.onTimer,
      commit: !!definition.commit,
      takesLate: !!definition.takesLate,
    };
    // Here and not in `open`, which may be tried many times.
    task.signal.addEventListener('abort', () => [this.time, this.undo].forEach((part) => part?.close()));
  }

  get taskMembers(): BoltDelivery['taskMembers'] {
    const { spec, definition } = this.task.component.built;
    const state: Task['state'] = (name, options) => this.state.open(name, options) as never;
    return { ...(spec.stateful && { state }), ...(definition.onTimer && { timers: this.time.timers }) };
  }

  get backedUp(): boolean {
    const { executor } = this.task;
    return (
      !executor ||
      this.shard.backedUp ||
      this.commits.backedUp(executor.tasks.length, executor.order.mode !== 'run')
    );
  }

  get interrupts(): boolean {
    return this.time.timerMayBeDue || (this.commits.isFilling && this.backedUp);
  }

  get pausesTicks(): boolean {
    return this.atBarrier;
  }

  get caughtUp(): boolean {
    return this.commits.caughtUp;
  }

  open(openHook: () => Promise<void>): Promise<void> {
    return this.shards.withStateOf(this.task, this.clock, (state) => this.openWith(state, openHook));
  }

  invoke(call: Call): unknown {
    if (this.time.batches) this.time.calling(call);
    return this.undo.begin(call, this.make);
  }

  returning(call: Call): void {
    const { time } = this;
    this.undo.check(call);
    if (time.batches) time.returned(call, call.usesHolds);
    if (call.isLate) this.passLate(call.batch!, call.index);
    // A timer may use far more than a tuple does, which must not stay in memory until the task's next call.
    if (!call.batch) this.state.journal.endCall();
  }

  checkState(): void {
    this.undo.check();
  }

  /** A tuple names the split that it came of, so that a timed bolt can tell the spout how far that split has come. */
  send(emission: Emission, { batch, index }: Call, anchors?: readonly Anchor[]): void {
    const outbox = this.task.executor?.outbox;
    if (this.clock.eventTime) return outbox?.send(emission);
    if (batch && !anchors && !this.time.batches)
      return outbox?.send(emission, batch.source(index), batch.serial(index));
    const { source, serial } = this.time.lineageOf(emission, anchors ?? []);
    outbox?.send(emission, source, serial);
  }

  ack(batch: InboundBatch): void {
    batch.epoch.unfinished--;
  }

  fail(batch: InboundBatch, index: number, reason: string, atFault: boolean): boolean {
    return batch.receiver.closed || this.undo.fail(batch, index, reason, atFault);
  }

  async writeDeadLetter(letter: NewDeadLetter): Promise<void> {
    this.commits.addLetter(letter);
  }

  dueTimer(): Timer | undefined {
    const { task, clock, has } = this;
    if (!clock.eventTime && !has.onTimer) return undefined;
    const timer = this.time.dueTimer();
    if (!timer || !flows(task.executor?.order.mode) || task.finished || !has.onTimer) return undefined;
    // Timers by the clock could keep a barrier or a drain waiting for ever.
    return clock.ended || !(task.drained || (this.atBarrier && !clock.eventTime)) ? timer : undefined;
  }

  firedLastTimers(): boolean {
    if (!this.clock.ended) this.time.endInput();
    return !this.dueTimer();
  }

  follow(order: CheckpointOrder): void {
    this.commits.follow(order);
    this.undo.committed(order.committed);
    // A full sink takes input again once a checkpoint has begun.
    if (this.commits.isFilling) this.task.wake();
  }

  readyForBarrier(): boolean {
    const { task } = this;
    this.atBarrier = true;
    if (!this.commits.verified) return false;
    // Results that are due belong in this checkpoint, so that sinks need not wait for the next.
    if (this.clock.eventTime && !task.busy && this.dueTimer()) return false;
    return task.settleHolds();
  }

  save(stamp: CheckpointId): TaskSave {
    const { task, state, commits } = this;
    const own = state.system('__task');
    this.atBarrier = false;
    commits.seal(stamp[0]);
    if (task.finished && !own.has(FINISHED)) own.setForGood(FINISHED, true);
    this.watermarks = [{ checkpoint: stamp[0], watermark: this.clock.watermark }, this.watermarks[0]!];
    this.undo.barrierPassed(stamp[0]);
    task.wake();
    return {
      watermark: task.id === task.executor!.id ? this.watermark : undefined,
      unwritten: commits.unwritten || undefined,
    };
  }

  /** Looks keys up as of the committed checkpoint. It cannot while that is still one that 0.1.0 stored. */
  lookUp({ keys }: LookupRequest): KeyLookup[] {
    const { shard, task, clock, shards } = this;
    if (!task.component.built.spec.stateful || shard.stopped) return [];
    if (shard.committed === shards.from.checkpoint && shards.from.hasChains) return [];
    const { watermark } = this.watermarks.find(({ checkpoint }) => checkpoint <= shard.committed)!;
    const state = shard.committedStateOf(task.index, clock.eventTime ? watermark : clock.now());
    return [{ taskIndex: task.index, stores: storesOf(state), entries: entriesOf(state, keys) }];
  }

  noteReplay(letter: string): boolean {
    return noteReplay(this.state, letter, this.context.platform.clock.now());
  }

  rollBackToFind(error: unknown): boolean {
    return this.undo.rollBackToFind(error);
  }

  stuck(): Stuck[] {
    return this.commits.stuck ? [this.commits.stuck] : [];
  }

  skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    return this.commits.skip(chosen);
  }

  levels(): Partial<Levels> {
    const { task, state, shard } = this;
    const levels = { watermark: this.watermark, time: this.time.reading() };
    if (!task.component.built.spec.stateful) return levels;
    // The tasks of an executor share its files.
    const diskBytes = Math.round(shard.diskBytes / shard.tasks.length);
    return { ...levels, stateBytes: state.storedBytes, state: { ...state.reading(), diskBytes } };
  }

  stopped(): Promise<unknown> {
    return this.commits.stopped;
  }

  sendWaiting(): true {
    return true;
  }

  settle(): true {
    return true;
  }

  private async openWith(state: TaskState, openHook: () => Promise<void>): Promise<void> {
    const { task, shards, clock, context } = this;
    const { from } = shards;
    const { name, built } = task.component;
    const { watermark = -Infinity, reachMs = 0 } =
      (await from.manifest()).clocks.find(({ component }) => component === name) ?? {};
    task.signal.throwIfAborted();
    this.state = state;
    this.shard = shards.shardOf(task.id);
    this.watermarks = [{ checkpoint: from.checkpoint, watermark }];
    // A stored watermark that is ahead of the clock would make everything late, so the data sets it anew.
    const isAhead =
      context.capsTime && watermark > context.platform.clock.now() + (built.time?.maxAheadMs ?? 0);
    clock.watermark = isAhead ? -Infinity : watermark;
    if (from.drops(name, FINISHED_MARK)) state.system('__task').deleteForGood(FINISHED);
    task.finished = state.system('__task').has(FINISHED);
    const isNewRun = from.checkpoint <= 1 && watermark === -Infinity;
    this.time = new TaskTime(task, clock, state, this.routes, { isNewRun, reachMs }, context);
    this.undo = new CallUndo(task, state, this.time.timers, from, context);
    await state.prepare(openHook, from.isNewCode);
    this.commits = new PendingCommits(state.system('__commits'), task, context);
    if (built.definition.commit) this.commits.writeTo(task, state.system('__task'), from.checkpoint);
  }

  private get watermark(): number | undefined {
    return Number.isFinite(this.clock.watermark) ? this.clock.watermark : undefined;
  }

  private readonly make = (call: Call): unknown => {
    const { task, clock } = this;
    const { batch, index, timer } = call;
    if (!batch) {
      clock.current = timer?.at;
      if (timer) this.time.timers.delete(timer.key);
      return task.callHook(call);
    }
    const { commit, takesLate } = this.has;
    if (clock.eventTime) {
      const complaint = this.time.enter(batch, index);
      if (complaint) return call.reject(complaint);
      // A late tuple that is replayed may have been counted in the windows that were open.
      if (clock.current! < clock.watermark && (!takesLate || batch.source(index) === REPLAYED))
        return void (call.isLate = true);
    }
    if (!commit) return task.callHook(call);
    return this.commits.addTuple(batch.input(index), batch.read(index), batch.averageWeight);
  };

  private passLate(batch: InboundBatch, index: number): void {
    const { task } = this;
    const reason = this.time.countLate(batch, index);
    const stream = task.component.streams.find(({ name }) => name === LATE_STREAM)!;
    const tuple = batch.read(index);
    try {
      if (stream.subscriptions.length > 0) {
        const emission = codecOf(stream).emit({ tuple }, undefined, task.id);
        task.countEmit(emission);
        return task.executor?.outbox.send(emission);
      }
    } catch {
      // Wrapping has taken it past a limit of size or depth, which a dead letter still allows.
    }
    task.meter.failures.rejected++;
    this.commits.addLetter(
      deadLetterOf(newDeadLetterId(this.context.platform), task, batch.input(index), tuple, reason),
    );
  }
}
