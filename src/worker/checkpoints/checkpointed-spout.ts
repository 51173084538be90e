import type { BuiltSpout } from '../../api/blueprint.js';
import { fatal } from '../../api/errors.js';
import type { Stamp } from '../../cluster/checkpoint-record.js';
import { reportOf } from '../../cluster/error-report.js';
import type { Place } from '../acking/positions.js';
import { Root } from '../acking/roots.js';
import { storedPosition } from '../acking/stored-position.js';
import type { Executor } from '../executor/executor.js';
import type { Letter } from '../executor/letter.js';
import { SpoutTask } from '../executor/spout-task.js';
import type { Surroundings } from '../executor/surroundings.js';
import type { TaskContext } from '../executor/task-runner.js';
import type { TaskState } from '../state/task-state.js';
import type { Component } from '../tuples/component.js';
import { MAX_UNSENT_WEIGHT, tooMuchUnsent, type Emission } from '../tuples/emission.js';
import { Commits } from './commits.js';
import type { BarrierOrder } from './messages.js';
import { taskName } from './origins.js';
import { changeOf, type Participant, type TaskSave } from './participant.js';
import type { RestorePoint } from './restore-point.js';

/**
 * Runs one task of a spout in a checkpointed topology. What a call emits is sent only when it returns, so a
 * barrier can pass a call that awaits a quiet source: the position from before it covers exactly what was sent.
 */
export class CheckpointedSpout extends SpoutTask implements Participant {
  private unsent: Emission[] = [];
  private unsentWeight = 0;
  private unsentRoots: Root[] = [];
  private readonly unsentLetters: Letter[] = [];
  /** Its state is only the dead letters that wait for their checkpoint. */
  private state!: TaskState;
  private commits!: Commits;
  /** The position that covers all that has been sent, unless `partlySent`. */
  private sentUpTo!: Place;
  /** The call under way has awaited `ready`, so a barrier must wait for it to return. */
  private partlySent = false;
  /** The meter's count of the tuples that had been sent by the last barrier. */
  private sentBefore = this.meter.emitted;
  /** Tuples with an id, whose `ack` waits for a checkpoint: those since the last barrier, and those before it. */
  private sinceBarrier: Root[] = [];
  private beforeBarrier = { checkpoint: 0, roots: [] as Root[] };

  constructor(
    component: Component<BuiltSpout>,
    context: TaskContext,
    surroundings: Surroundings,
    ended: boolean,
    private readonly from: RestorePoint,
  ) {
    super(component, context, surroundings, ended);
  }

  override async open(): Promise<void> {
    const { component, from, surroundings } = this;
    const { index } = this.context;
    const now = (): number => this.clock.now();
    this.state = await from.stateOf(component.name, index, { now, passed: now });
    this.closing.signal.throwIfAborted();
    this.commits = new Commits(this.state.system('__commits'), {
      component,
      index,
      task: this.id,
      timeoutMs: 0,
      surroundings,
      signal: this.closing.signal,
      commit() {},
      wake: () => this.wake(),
    });
    await super.open();
    this.sentUpTo = this.place;
  }

  override whenRoom(): Promise<void> {
    const send = (): void => {
      if (!this.sending || !this.hasUnsent) return;
      this.partlySent = this.polling && this.definition.position !== undefined;
      this.sendUnsent();
    };
    send();
    return super.whenRoom().then(send);
  }

  override get clean(): boolean {
    return this.executor?.order.mode !== 'end' || (this.ended && !this.hasUnsent);
  }

  get caughtUp(): boolean {
    return !this.hasNotices && this.commits.caughtUp;
  }

  hear({ begun, committed }: BarrierOrder): void {
    this.commits.hear(begun, committed);
    if (committed >= this.beforeBarrier.checkpoint)
      for (const root of this.beforeBarrier.roots.splice(0)) root.done();
  }

  readyForBarrier(): boolean {
    return !this.partlySent;
  }

  save(stamp: Stamp): TaskSave {
    const { component, context, sentUpTo, state } = this;
    const [checkpoint] = stamp;
    this.commits.seal(checkpoint);
    const segment = state.save(stamp);
    this.beforeBarrier = { checkpoint, roots: this.sinceBarrier.splice(0) };
    const idle =
      sentUpTo.ended || (this.clock.monotonic() >= (this.idleFrom ?? Infinity) && this.unsent.length === 0);
    const sent = this.meter.emitted - this.unsent.length;
    const emitted = sent > this.sentBefore;
    this.sentBefore = sent;
    return {
      changed: changeOf(component.name, context.index, state, segment),
      positions: [storedPosition(component.name, context.index, sentUpTo)],
      idle: idle ? [taskName(component.name, context.index)] : [],
      emitted: emitted ? [taskName(component.name, context.index)] : [],
    };
  }

  done(root: Root): void {
    this.notifyOf({ hook: 'ack', root });
  }

  /** Never called: a rollback opens the spout anew. */
  failed(): void {}

  protected override get sending(): boolean {
    return super.sending || this.partlySent;
  }

  /** Acks make room only after a barrier, and that waits for a call that is partly sent. */
  protected override mayEmit(executor: Executor): boolean {
    return this.partlySent ? executor.hasRoom : super.mayEmit(executor);
  }

  protected accept(emission: Emission, id: unknown): void {
    if ((this.unsentWeight += emission.weight) > MAX_UNSENT_WEIGHT)
      throw fatal(tooMuchUnsent(this.component.name).message);
    this.unsent.push(emission);
    if (id !== undefined && this.definition.ack) this.unsentRoots.push(new Root(this, emission, id));
    if (!this.definition.position) this.sendWaiting();
  }

  protected acceptLetter(letter: Letter): void {
    this.unsentLetters.push(letter);
    if (!this.definition.position) this.sendWaiting();
  }

  protected get backedUp(): boolean {
    return this.roots.full || this.commits.backedUp(this.executor?.tasks.length ?? 1, false);
  }

  protected sendWaiting(): void {
    if (!this.sending || (this.polling && this.definition.position)) return;
    this.sendUnsent();
    this.partlySent = false;
    if (!this.polling) this.sentUpTo = this.place;
  }

  protected override pollEnded(): void {
    this.sendWaiting();
  }

  /** After a throw, the spout's locals may be past tuples that its position is not. */
  protected override canPollAgain(error: unknown): boolean {
    if (!this.emittedInPoll || !this.definition.position) return true;
    const report = {
      ...reportOf(error, { task: this.id, hook: 'nextTuple' }),
      component: this.component.name,
    };
    this.surroundings.rollBack({ report, attempts: Infinity });
    return false;
  }

  protected quietForDrain(): boolean {
    return !this.partlySent;
  }

  protected noticed(): void {
    if (!this.hasNotices) this.surroundings.progressed();
  }

  private get hasUnsent(): boolean {
    return this.unsent.length + this.unsentLetters.length > 0;
  }

  private sendUnsent(): void {
    const { unsent, unsentLetters } = this;
    if (unsentLetters.length > 0)
      for (const letter of unsentLetters.splice(0)) this.commits.addLetter(letter);
    for (let i = 0; i < unsent.length; i++) this.executor!.wiring.sendUntracked(unsent[i]!, this.id);
    if (unsent.length > 0) this.unsent = [];
    this.unsentWeight = 0;
    if (this.unsentRoots.length === 0) return;
    for (const root of this.unsentRoots.splice(0)) {
      this.roots.add(root);
      this.sinceBarrier.push(root);
    }
  }
}
