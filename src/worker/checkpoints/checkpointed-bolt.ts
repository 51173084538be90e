import type { BuiltBolt } from '../../api/blueprint.js';
import { culpritOf } from '../../api/culprit.js';
import { isFatal } from '../../api/errors.js';
import type { Timer } from '../../api/state.js';
import type { Task } from '../../api/task.js';
import type { Setback, Stamp } from '../../cluster/checkpoint-record.js';
import { reportOf } from '../../cluster/error-report.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import type { Cancel } from '../../platform/clock.js';
import { flows, type Order } from '../coordination/messages.js';
import { BoltTask } from '../executor/bolt-task.js';
import type { Call } from '../executor/call.js';
import { Effects } from '../executor/effects.js';
import type { Letter } from '../executor/letter.js';
import type { Surroundings } from '../executor/surroundings.js';
import type { TaskContext } from '../executor/task-runner.js';
import type { Levels } from '../metrics/task-meter.js';
import type { StateTime } from '../state/store.js';
import type { TaskState } from '../state/task-state.js';
import { TimerStore } from '../state/timer-store.js';
import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';
import { Backdating } from './backdating.js';
import { BatchIds, hostLedger } from './batch-ids.js';
import { BlendingEffects } from './blending-effects.js';
import { Commits } from './commits.js';
import { EventGate } from './event-gate.js';
import type { BarrierOrder } from './messages.js';
import { mayBatch, originNamed, taskName, timeFieldsAfter } from './origins.js';
import { changeOf, type Participant, type TaskSave } from './participant.js';
import type { RestorePoint } from './restore-point.js';
import { fingerprintOf, markOf } from './setbacks.js';

/** A clock timer that is further off than this is looked at again then, in case the clock has been set. */
const LONGEST_SLEEP_MS = 60_000;
/** This many suggest that poison is common, or differs on each replay. Rolling back gets past neither. */
const SETBACKS_BEFORE_CARE = 3;

/** Runs one task of a bolt in a checkpointed topology. It lasts one generation: the next starts from a checkpoint. */
export class CheckpointedBolt extends BoltTask implements Participant {
  private readonly gate: EventGate | undefined;
  private readonly time: StateTime;
  private readonly backdating: Backdating;
  /** By mark, those of its component that may still lie ahead. */
  private readonly setbacks: Map<string, Setback>;
  private state!: TaskState;
  private timers!: TimerStore;
  private commits!: Commits;
  private overcome = new Set<string>();
  private alarm: { readonly at: number; readonly cancel: Cancel } | undefined;
  /** At the end of input, the timers up to this time fire. One that keeps setting itself later ends there. */
  private horizon: number | undefined;
  private atBarrier = false;
  /** The timer of the call under way, which reads state as of its own time however overdue it is. */
  private firing: Timer | undefined;

  constructor(
    component: Component<BuiltBolt>,
    context: TaskContext,
    surroundings: Surroundings,
    private readonly from: RestorePoint,
    /** All of the topology's, in graph order. */
    private readonly components: readonly Component[],
  ) {
    const timeFields = timeFieldsAfter(component, components);
    super(
      component,
      context,
      surroundings,
      timeFields.length > 0 && mayBatch(component) ? BlendingEffects : Effects,
    );
    this.backdating = new Backdating(timeFields);
    const now = (): number => this.clock.now();
    this.gate = component.built.time && new EventGate(component);
    const asOf = (): number => Math.min(now(), this.firing?.at ?? Infinity);
    this.time = this.gate ?? { now, asOf, passed: now };
    const own = from.setbacks.filter((setback) => setback.component === component.name);
    this.setbacks = new Map(own.map((setback) => [markOf(setback), setback]));
  }

  override async open(): Promise<void> {
    const { component, from, surroundings } = this;
    const { index } = this.context;
    const { clocks } = await from.manifest();
    this.state = await from.stateOf(component.name, index, this.time);
    this.closing.signal.throwIfAborted();
    if (this.gate)
      this.gate.watermark =
        clocks.find((clock) => clock.component === component.name)?.watermark ?? -Infinity;
    this.finished = this.state.system('__task').has('finished');
    this.timers = new TimerStore(this.state.system('__timers'), this.time, (at) => this.timerSet(at));
    await this.state.journal.pinning(() => super.open());
    const { definition } = this.built;
    const id = { run: surroundings.run, task: taskName(component.name, index) };
    const ledger = definition.lastCommitted
      ? { read: () => this.acting(() => definition.lastCommitted!(id, this.self)) }
      : hostLedger(surroundings.notesFolder, id);
    this.commits = new Commits(this.state.system('__commits'), {
      component,
      index,
      task: this.id,
      timeoutMs: this.built.timeoutMs,
      surroundings,
      signal: this.closing.signal,
      ids: definition.commit && new BatchIds(this.state.system('__task'), ledger, from.checkpoint),
      commit: (batch) => this.acting(() => this.built.definition.commit?.(batch, this.self)),
      wake: () => this.wake(),
    });
  }

  override abort(): void {
    super.abort();
    this.alarm?.cancel();
  }

  override async close(): Promise<void> {
    await this.commits.stopped;
    await super.close();
  }

  override stuck(): Stuck[] {
    return [...super.stuck(), ...(this.commits.stuck ? [this.commits.stuck] : [])];
  }

  override skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    return [...super.skip(chosen), ...this.commits.skip(chosen)];
  }

  get caughtUp(): boolean {
    return this.commits.caughtUp;
  }

  hear({ begun, committed, watermarks, ahead }: BarrierOrder): void {
    for (const mark of this.setbacks.keys()) if (!ahead.includes(mark)) this.setbacks.delete(mark);
    this.commits.hear(begun, committed);
    this.wake();
    if (!this.gate) return;
    this.gate.watermark =
      watermarks.find(({ component }) => component === this.component.name)?.watermark ?? -Infinity;
  }

  readyForBarrier(): boolean {
    this.atBarrier = true;
    if (!this.commits.verified) return false;
    const order = this.executor!.order;
    // Downstream counts on all timers up to the watermark having fired before the barrier.
    if (this.gate && !this.busy && this.dueTimer(order)) return false;
    return this.settleHolds();
  }

  save(stamp: Stamp): TaskSave {
    const { state, gate } = this;
    const component = this.component.name;
    this.atBarrier = false;
    this.commits.seal(stamp[0]);
    if (this.finished && !state.system('__task').has('finished'))
      state.system('__task').setForGood('finished', true);
    const segment = state.save(stamp, this.timers.earliest()?.at);
    const changed = changeOf(component, this.context.index, state, segment);
    const sightings = gate?.takeSightings((origin) => originNamed(origin, this.components)) ?? [];
    const reaches = gate ? [{ component, ms: this.timers.reachMs, backdates: this.backdating.seen }] : [];
    const overcome = [...this.overcome];
    this.overcome.clear();
    this.wake();
    const unwritten = [{ component, tuples: this.commits.unwritten }];
    return { changed, sightings, reaches, overcome, unwritten };
  }

  protected override get task(): Task {
    const { stateful } = this.built.spec;
    const task = super.task;
    return {
      ...task,
      state: (name, options) => (stateful ? (this.state.open(name, options) as never) : task.state(name)),
      timers: this.built.definition.onTimer ? this.timers : task.timers,
    };
  }

  protected override levels(): Levels {
    const watermark = Number.isFinite(this.gate?.watermark) ? this.gate!.watermark : undefined;
    const stateBytes = this.built.spec.stateful ? this.state.weight : undefined;
    return { ...super.levels(), watermark, stateBytes };
  }

  protected override get backedUp(): boolean {
    const { executor } = this;
    if (super.backedUp || !executor) return true;
    return this.commits.backedUp(executor.tasks.length, executor.order.mode !== 'run');
  }

  protected override get pausesTicks(): boolean {
    return super.pausesTicks || this.atBarrier;
  }

  protected override async bury(letter: Letter): Promise<void> {
    this.commits.addLetter(letter);
  }

  protected override dueTimer(order: Order): Timer | undefined {
    if (!this.built.definition.onTimer || !flows(order.mode) || this.finished) return undefined;
    if (this.horizon === undefined && (this.drained || (this.atBarrier && !this.gate))) return undefined;
    const timer = this.timers.earliest();
    if (!timer || timer.at <= (this.horizon ?? this.time.passed())) return timer;
    if (!this.gate) this.setAlarm(timer.at);
    return undefined;
  }

  protected override timerEmitted(timer: Timer, emission: Emission): void {
    if (this.gate && !this.backdating.seen) this.backdating.watch(timer, emission, this.timers.slideMs);
  }

  protected override firedLastTimers(order: Order): boolean {
    if (this.horizon === undefined) {
      this.horizon = this.timers.latest();
      this.wake();
    }
    return !this.dueTimer(order);
  }

  protected override invoke(call: Call): unknown {
    const { arrival, index, timer } = call;
    const { gate } = this;
    this.state.journal.careful = this.setbacks.size >= SETBACKS_BEFORE_CARE;
    this.state.journal.beginCall();
    if (gate) gate.current = timer?.at;
    if (timer) {
      this.firing = timer;
      this.timers.delete(timer.key);
    }
    if (this.setbacks.size > 0 && this.isGivenUp(call)) return undefined;
    if (!arrival) return super.invoke(call);

    if (gate && !gate.admit(call, arrival, index)) return undefined;
    if (!this.built.definition.commit) return super.invoke(call);
    return this.commits.addTuple(arrival.input(index), arrival.read(index), arrival.averageWeight);
  }

  /**
   * A call can be made again in place only if nothing of it is left: no output, no change, no code still running,
   * and no tuple that it held, which its bolt has put in a batch that the retry would add to.
   */
  protected override undo(call: Call, error: unknown, stillRunning: boolean): boolean {
    const { stateful } = this.built.spec;
    const leftTraces = call.hasSent || call.held !== undefined;
    if (isFatal(error) || (!leftTraces && (!stateful || (!stillRunning && this.state.journal.undoCall()))))
      return true;
    const { index, hook } = call;
    // A throw that names another tuple does not blame this one.
    const arrival = culpritOf(error) ? undefined : call.arrival;
    const component = this.component.name;
    this.surroundings.rollBack({
      report: { ...reportOf(error, { task: this.id, hook, tuple: arrival?.describe(index) }), component },
      fingerprint: arrival && fingerprintOf(component, arrival.read(index)),
      attempts: this.retries.attemptsFor(call) - (call.stuck?.attempts ?? 0),
    });
    return false;
  }

  protected override vacate(call: Call): void {
    this.firing = undefined;
    super.vacate(call);
  }

  private isGivenUp(call: Call): boolean {
    const fingerprint = call.arrival && fingerprintOf(this.component.name, call.arrival.read(call.index));
    const mark = markOf({ fingerprint, task: this.id, hook: call.hook });
    const setback = this.setbacks.get(mark);
    if (!setback) return false;
    // If it throws again, no checkpoint will carry this.
    this.overcome.add(mark);
    if (setback.givenUp) call.reject(setback.message);
    return setback.givenUp;
  }

  private timerSet(at: number): void {
    // What it emits may have the time of the tuple that set it.
    if (this.gate?.current !== undefined) this.timers.reachBack(at - this.gate.current);
    this.wake();
  }

  private setAlarm(at: number): void {
    if (this.alarm && this.alarm.at <= at) return;
    this.alarm?.cancel();
    const cancel = this.clock.after(Math.min(LONGEST_SLEEP_MS, at - this.clock.now()), () => {
      this.alarm = undefined;
      this.wake();
    });
    this.alarm = { at, cancel };
  }
}
