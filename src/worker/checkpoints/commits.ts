import { backoff } from '../../actors/backoff.js';
import { culpritOf, type Culprit } from '../../api/culprit.js';
import { isFatal } from '../../api/errors.js';
import type { CommitBatch } from '../../api/state.js';
import { describeTuple, reportOf } from '../../cluster/error-report.js';
import { stuckAgain, type Stuck } from '../../cluster/heartbeats.js';
import { finishesWithin, sleep } from '../../platform/clock.js';
import { messageOf } from '../../platform/errors.js';
import { encode } from '../../transport/codec.js';
import { letterOf, type Letter, type LetterStamp } from '../executor/letter.js';
import type { Surroundings } from '../executor/surroundings.js';
import type { Store } from '../state/store.js';
import type { Component } from '../tuples/component.js';
import { copyOf } from '../tuples/snapshot.js';
import type { BatchIds } from './batch-ids.js';
import { taskName } from './origins.js';

/** An executor's tasks share this. One whose share is waiting to be written takes no more input. */
const MAX_PENDING_WEIGHT = 64 * 1024 * 1024;
const LETTERS_AT_ONCE = 32;

/** What a task owes the world once one checkpoint is committed. It is part of that checkpoint. */
interface Pending {
  readonly tuples: Record<string, unknown>[];
  /** For each tuple, the input that it came by. */
  readonly inputs: number[];
  readonly letters: Letter[];
  /** For the dead letters that `commit` makes, so that a second offer makes the same ones. */
  readonly stamp: LetterStamp;
  weight: number;
  /** The batch's `id.checkpoint`, if that is not its checkpoint's number. */
  id?: number;
}

export interface CommitScope {
  readonly component: Component;
  readonly index: number;
  readonly task: number;
  readonly timeoutMs: number;
  readonly surroundings: Surroundings;
  readonly signal: AbortSignal;
  /** Set for a sink. */
  readonly ids?: BatchIds | undefined;
  commit(batch: CommitBatch<unknown>): unknown;
  wake(): void;
}

/** A task's sink output and dead letters. They are written after their checkpoint commits, and again after a restore. */
export class Commits {
  stuck: Stuck | undefined;
  /** Resolves when the call of `commit` that is under way, if any, has ended or timed out. */
  stopped: Promise<unknown> = Promise.resolve();
  /** Whether the sink is known not to be ahead of its checkpoint. Until then, no barrier may pass. */
  verified: boolean;
  private open: Pending | undefined;
  private readonly sealed: [checkpoint: number, Pending][];
  private weight = 0;
  private begun = 0;
  private lastBarrier = 0;
  private committed = 0;
  /** The dead letters of the oldest sealed batch, by id, so that a retry does not store them again. */
  private readonly burials = new Map<string, Promise<void>>();
  private writing = false;
  /** The tuple that `commit` says it is stuck on. */
  private culprit: Culprit | undefined;

  constructor(
    private readonly store: Store,
    private readonly scope: CommitScope,
  ) {
    this.verified = !scope.ids;
    this.sealed = ([...store] as [number, Pending][]).sort(([a], [b]) => a - b);
    for (const [, { weight }] of this.sealed) this.weight += weight;
  }

  /** With nothing sealed it must make way for a barrier or a drain, or relief could never come. */
  backedUp(tasks: number, draining: boolean): boolean {
    const isWriting = this.sealed.length > 0;
    if (isWriting && this.weight * tasks >= MAX_PENDING_WEIGHT) return true;
    // No batch takes all the room, so that the next is checkpointed while this one is written.
    if ((this.open?.weight ?? 0) * tasks < MAX_PENDING_WEIGHT / (isWriting ? 4 : 2)) return false;
    return !draining && this.begun <= Math.max(this.lastBarrier, this.committed);
  }

  get caughtUp(): boolean {
    return this.verified && (this.sealed[0]?.[0] ?? Infinity) > this.committed;
  }

  get unwritten(): number {
    return this.sealed.reduce((sum, [, { tuples, letters }]) => sum + tuples.length + letters.length, 0);
  }

  addTuple(input: number, tuple: Record<string, unknown>, weight: number): void {
    const pending = this.opened(weight);
    pending.tuples.push(tuple);
    pending.inputs.push(input);
  }

  addLetter(letter: Letter): void {
    this.opened(encode(letter).length).letters.push(letter);
  }

  seal(checkpoint: number): void {
    this.lastBarrier = checkpoint;
    if (!this.open) return;
    this.open.id = this.scope.ids?.of(checkpoint);
    this.store.setForGood(checkpoint, this.open);
    this.sealed.push([checkpoint, this.open]);
    this.open = undefined;
  }

  hear(begun: number, committed: number): void {
    this.begun = begun;
    this.committed = committed;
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
      stamp: this.scope.surroundings.stampLetter(),
      weight: 0,
    };
    this.open.weight += weight;
    this.weight += weight;
    return this.open;
  }

  private async writeAll(): Promise<void> {
    const { component, task, surroundings, signal } = this.scope;
    const { clock } = surroundings.platform;
    this.writing = true;
    while (!this.caughtUp && !signal.aborted) {
      try {
        await (this.verified ? this.writeOldest() : this.scope.ids!.verify());
        this.verified = true;
        this.stuck = this.culprit = undefined;
        this.scope.wake();
      } catch (error) {
        if (signal.aborted) break;
        component.meterOf(task, clock).failures.threw++;
        this.culprit = culpritOf(error);
        const tuple = this.culprit && describeTuple(this.culprit.tuple);
        const report = reportOf(error, {
          component: component.name,
          task,
          hook: this.verified ? 'commit' : 'lastCommitted',
          tuple,
        });
        const { attempts, since } = (this.stuck = stuckAgain(this.stuck, report, clock.now()));
        if (isFatal(error) || clock.now() - since >= surroundings.patienceMs)
          return surroundings.fail(report);
        surroundings.report(report);
        await sleep(clock, backoff(attempts, 50, 2000));
      }
    }
    this.writing = false;
    surroundings.progressed();
  }

  private async writeOldest(): Promise<void> {
    const [checkpoint, pending] = this.sealed[0]!;
    await this.write(checkpoint, pending);
    this.burials.clear();
    this.sealed.shift();
    this.store.deleteForGood(checkpoint);
    this.weight -= pending.weight;
  }

  private async write(
    checkpoint: number,
    { tuples, inputs, letters, stamp, id: own }: Pending,
  ): Promise<void> {
    const { component, index, surroundings } = this.scope;
    for (let start = 0; start < letters.length; start += LETTERS_AT_ONCE) {
      await Promise.all(letters.slice(start, start + LETTERS_AT_ONCE).map((letter) => this.bury(letter)));
    }
    if (tuples.length === 0 || this.scope.signal.aborted) return;
    const reject = (at: number, reason: string): Promise<void> => {
      if (!tuples[at]) throw new RangeError(`reject was given ${at}: give an index into the batch's tuples`);
      const own = { at: stamp.at, id: `${stamp.id}-${at.toString(36).padStart(6, '0')}` };
      return this.bury(letterOf(own, component, index, inputs[at]!, tuples[at], messageOf(reason)));
    };
    const id = {
      run: surroundings.run,
      task: taskName(component.name, index),
      checkpoint: own ?? checkpoint,
    };
    await this.scope.ids?.ledger.write?.(id.checkpoint);
    if (this.scope.signal.aborted) return;
    const offer = this.offer({ tuples: copyOf(tuples) as unknown[], id, reject });
    this.stopped = Promise.allSettled([offer]);
    await offer;
    await Promise.all(this.burials.values());
  }

  private async offer(contents: Omit<CommitBatch<unknown>, 'signal'>): Promise<void> {
    const { surroundings, signal, timeoutMs } = this.scope;
    const aborter = new AbortController();
    const abort = (): void => aborter.abort(signal.reason);
    const batch = { ...contents, signal: aborter.signal };
    signal.addEventListener('abort', abort);
    try {
      const committing = Promise.resolve(this.scope.commit(batch));
      if (await finishesWithin(surroundings.platform.clock, timeoutMs, committing)) return;
      const error = new Error(
        `the call ran for longer than its timeout of ${timeoutMs} ms: heed batch.signal, or raise the timeout`,
      );
      aborter.abort(error);
      throw error;
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  private bury(letter: Letter): Promise<void> {
    const burial = this.burials.get(letter.id) ?? this.scope.surroundings.bury(letter);
    this.burials.set(letter.id, burial);
    return burial;
  }
}
