import { AsyncLocalStorage } from 'node:async_hooks';
import type { Rollback, RollbackCause } from '../../../cluster/stores/checkpoint-record.js';
import { reportOf } from '../../../cluster/error-report.js';
import { CHECKPOINTS_REMEMBERED, MAX_ROLLBACKS } from '../../../cluster/transitions.js';
import type { InboundBatch } from '../../links/inbox.js';
import type { CheckpointContext } from '../../model/context.js';
import { failureMessage, reportThrow, retryDelayMs } from '../../model/retry.js';
import { NO_COPIES } from '../../state/journal.js';
import type { TaskState } from '../../state/task-state.js';
import type { TaskTimers } from '../../time/task-timers.js';
import type { BoltPort, Call, Undo } from '../delivery.js';
import type { RestorePoint } from './restore-point.js';

/** A careful task copies objects up to this size before every call, and larger ones only near the call that threw. */
const SMALL_BYTES = 16 * 1024;
const NEAR_CALLS = 64;
/** Stands for the hook in a rollback whose cause was found only as the state was saved. */
const SAVE = 'checkpoint';

/**
 * Undoes one bolt task's calls that throw. That is free unless the call changed an object in place, sent output,
 * or is still running. Then the run rolls back once, and for a few checkpoints the task is careful: it copies
 * objects, withholds output and fences off calls that time out. So the next throw is undone, and its call is known.
 */
export class CallUndo implements Undo {
  /** Set if a call has left state that could not be saved, so that each call has to be checked. */
  private readonly checks: boolean;
  /** Set if a call has run on after its timeout. It says which call some code belongs to. */
  private readonly fence: AsyncLocalStorage<Call> | undefined;
  /** The rollbacks that this component has caused, less those that `recall` has matched to a call. */
  private readonly rollbacks: Rollback[];
  private readonly copiesAll: boolean;
  private readonly crowded: boolean;
  private carefulCheckpoints: number;
  private copyLimit = NO_COPIES;
  private current: Call | undefined;
  private calls = 0;
  /** The count of calls at the last barrier, and at the last one that is known to be committed. */
  private barrier = { checkpoint: 0, calls: 0 };
  private committedCalls = 0;

  constructor(
    private readonly task: BoltPort,
    private readonly state: TaskState,
    private readonly timers: TaskTimers,
    from: RestorePoint,
    private readonly context: CheckpointContext,
  ) {
    this.rollbacks = from.rollbacks.filter(({ component }) => component === task.component.name);
    this.carefulCheckpoints = this.rollbacks.length > 0 ? CHECKPOINTS_REMEMBERED : 0;
    this.crowded = from.rollbacks.length >= MAX_ROLLBACKS;
    this.checks = this.rollbacks.some(({ hook }) => hook === SAVE);
    this.copiesAll = this.checks || this.rollbacks.reduce((sum, { attempts }) => sum + attempts, 0) > 1;
    if (!task.component.built.spec.stateful || !this.rollbacks.some(({ timedOut }) => timedOut)) return;
    const fence = (this.fence = new AsyncLocalStorage());
    state.journal.fence = () => {
      if (fence.getStore()?.state === 'abandoned')
        throw new Error('this call has timed out, so it may no longer use state');
    };
  }

  /** Until it is disabled, a fence adds to the cost of every promise in the process. */
  close(): void {
    this.fence?.disable();
  }

  get dropsTimers(): boolean {
    return !this.timers.areWindows;
  }

  /** Has `make` make the call, in a way that can be undone. */
  begin(call: Call, make: (call: Call) => unknown): unknown {
    if (call.ordinal === 0 && (call.batch || call.timer)) call.ordinal = ++this.calls;
    if (this.carefulCheckpoints > 0 || call.isRetry) return this.beginCarefully(call, make);
    this.state.journal.beginCall();
    if (this.current) this.current = undefined;
    return this.fence ? this.fence.run(call, make, call) : make(call);
  }

  /** Throws if the call has left something that a checkpoint could not hold. */
  check(call = this.current): void {
    if (this.checks && call?.withholds) this.state.checkCall();
  }

  revert(call: Call, stillRunning: boolean): 'undone' | 'unprepared' | 'irreversible' {
    const { stateful } = this.task.component.built.spec;
    const { journal } = this.state;
    const careful = call.withholds;
    const stopped = !stillRunning || this.fence !== undefined;
    const stateIsBack = !stateful || (stopped && journal.reversible);
    if (stateful) journal.undoCall();
    if (this.carefulCheckpoints > 0) this.carefulCheckpoints = CHECKPOINTS_REMEMBERED;
    // A bolt keeps its held tuples in locals, which nothing undoes.
    if (stateIsBack && !call.hasSent && !call.usesHolds) return 'undone';
    return careful && (stateIsBack || (stopped && this.copyLimit === Infinity))
      ? 'irreversible'
      : 'unprepared';
  }

  retriesFail(call: Call): boolean {
    return (
      call.withholds === true && !call.usesHolds && this.task.component.built.retry.attempts !== Infinity
    );
  }

  recall({ hook, ordinal }: Pick<Call, 'hook' | 'ordinal'>, shown: string | undefined): Rollback | undefined {
    const { id } = this.task;
    const alike = this.rollbacks.filter((rollback) => (rollback.hook ?? 'execute') === hook);
    const samePlace = ({ task, call = 0 }: Rollback): boolean => task === id && call === ordinal;
    // A replay may reorder tuples, so their text is compared too. That happens only once a call has failed again.
    const looksSame = ({ tuple }: Rollback): boolean => shown !== undefined && tuple === shown;
    const found =
      alike.find((one) => samePlace(one) && looksSame(one)) ?? alike.find(looksSame) ?? alike.find(samePlace);
    if (found) this.rollbacks.splice(this.rollbacks.indexOf(found), 1);
    return found;
  }

  rollBack({ ordinal }: Pick<Call, 'ordinal'>, cause: Omit<RollbackCause, 'component' | 'call'>): void {
    const call = ordinal > 0 ? ordinal - this.committedCalls : undefined;
    this.context.rollBack({ ...cause, component: this.task.component.name, call });
  }

  /** Behind `out.fail`. It rolls back, unless the tuple is to be given up on. */
  fail(batch: InboundBatch, index: number, reason: string, atFault: boolean): boolean {
    const { task, context } = this;
    const { retry } = task.component.built;
    const own = this.current?.batch === batch && this.current.index === index ? this.current : undefined;
    // A held tuple's place among the calls is not kept.
    const call = { hook: 'execute', ordinal: own?.ordinal ?? -1 } as const;
    const tuple = batch.describe(index);
    const before = this.recall(call, tuple);
    const attempts = (before?.attempts ?? 0) + 1;
    // The record has room for only so many, and forgetting one would have the run go round for ever.
    const usedUp = attempts >= retry.attempts || (retry.attempts !== Infinity && this.crowded);
    if (atFault && this.carefulCheckpoints > 0 && (before?.givenUp || usedUp)) {
      if (own) this.state.journal.undoCall();
      return false;
    }
    const since = before?.since ?? context.platform.clock.now();
    const stuck = {
      component: task.component.name,
      task: task.id,
      hook: call.hook,
      tuple,
      message: failureMessage(reason),
      attempts,
      since,
    };
    if (reportThrow(context, undefined, stuck, retry.attempts !== Infinity))
      this.rollBack(call, {
        ...stuck,
        hidden: !atFault,
        waitMs: retryDelayMs(undefined, attempts, retry, 10),
      });
    return true;
  }

  /** For state that cannot be saved. False if every call was being checked already. */
  rollBackToFind(error: unknown): boolean {
    if (this.checks && this.carefulCheckpoints > 0) return false;
    const report = reportOf(error, { component: this.task.component.name, task: this.task.id, hook: SAVE });
    this.context.report(report);
    this.rollBack(
      { ordinal: 0 },
      { ...report, attempts: 1, since: this.context.platform.clock.now(), hidden: true },
    );
    return true;
  }

  barrierPassed(checkpoint: number): void {
    this.barrier = { checkpoint, calls: this.calls };
    if (this.carefulCheckpoints > 0) this.carefulCheckpoints--;
  }

  committed(checkpoint: number): void {
    if (checkpoint >= this.barrier.checkpoint) this.committedCalls = this.barrier.calls;
  }

  private beginCarefully(call: Call, make: (call: Call) => unknown): unknown {
    const isNear = ({ task, call: ordinal = call.ordinal }: Rollback): boolean =>
      task === this.task.id && Math.abs(ordinal - call.ordinal) <= NEAR_CALLS;
    this.copyLimit = this.copiesAll || call.isRetry || this.rollbacks.some(isNear) ? Infinity : SMALL_BYTES;
    this.current = call;
    call.withholds = true;
    const begin = (): unknown => {
      this.state.journal.beginCall(this.copyLimit);
      return make(call);
    };
    return this.fence ? this.fence.run(call, begin) : begin();
  }
}
