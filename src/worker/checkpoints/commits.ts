import { backoff } from '../../actors/backoff.js';
import { isFatal } from '../../api/errors.js';
import type { CommitBatch } from '../../api/state.js';
import { reportOf } from '../../cluster/error-report.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import { sleep } from '../../platform/clock.js';
import { messageOf } from '../../platform/errors.js';
import { letterOf, type Letter, type LetterStamp } from '../executor/letter.js';
import type { Surroundings } from '../executor/surroundings.js';
import type { Store } from '../state/store.js';
import type { Component } from '../tuples/component.js';
import { copyOf } from '../tuples/snapshot.js';
import { taskName } from './origins.js';

/** A task that has this much waiting to be written takes no more input. */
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
}

export interface CommitScope {
  readonly component: Component;
  readonly index: number;
  readonly surroundings: Surroundings;
  readonly signal: AbortSignal;
  commit(batch: CommitBatch<unknown>): unknown;
  wake(): void;
}

/** A task's sink output and dead letters. They are written after their checkpoint commits, and again after a restore. */
export class Commits {
  stuck: Stuck | undefined;
  private open: Pending | undefined;
  private readonly sealed: [checkpoint: number, Pending][];
  private weight = 0;
  private committed = 0;
  private writing = false;

  constructor(
    private readonly store: Store,
    private readonly scope: CommitScope,
  ) {
    this.sealed = ([...store] as [number, Pending][]).sort(([a], [b]) => a - b);
    for (const [, { weight }] of this.sealed) this.weight += weight;
  }

  /** With nothing sealed it must go on, or the barrier that would relieve it could never arrive. */
  get backedUp(): boolean {
    return this.weight >= MAX_PENDING_WEIGHT && this.sealed.length > 0;
  }

  get caughtUp(): boolean {
    return (this.sealed[0]?.[0] ?? Infinity) > this.committed;
  }

  addTuple(input: number, tuple: Record<string, unknown>, weight: number): void {
    const pending = this.opened(weight);
    pending.tuples.push(tuple);
    pending.inputs.push(input);
  }

  addLetter(letter: Letter, weight: number): void {
    this.opened(weight + letter.error.length).letters.push(letter);
  }

  seal(checkpoint: number): void {
    if (!this.open) return;
    this.store.setForGood(checkpoint, this.open);
    this.sealed.push([checkpoint, this.open]);
    this.open = undefined;
  }

  release(committed: number): void {
    this.committed = committed;
    if (!this.writing && !this.caughtUp) void this.writeAll();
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
    const { component, surroundings, signal } = this.scope;
    const { clock } = surroundings.platform;
    this.writing = true;
    while (!this.caughtUp && !signal.aborted) {
      const [checkpoint, pending] = this.sealed[0]!;
      try {
        await this.write(checkpoint, pending);
        this.stuck = undefined;
        this.sealed.shift();
        this.store.deleteForGood(checkpoint);
        this.weight -= pending.weight;
        this.scope.wake();
      } catch (error) {
        if (signal.aborted) break;
        const report = reportOf(error, { component: component.name, hook: 'commit' });
        const { attempts = 0, since = clock.now() } = this.stuck ?? {};
        this.stuck = { ...report, attempts: attempts + 1, since };
        if (isFatal(error) || clock.now() - since >= surroundings.patienceMs)
          return surroundings.fail(report);
        surroundings.report(report);
        await sleep(clock, backoff(attempts + 1, 50, 2000));
      }
    }
    this.writing = false;
    surroundings.progressed();
  }

  private async write(checkpoint: number, { tuples, inputs, letters, stamp }: Pending): Promise<void> {
    const { component, index, surroundings } = this.scope;
    for (let start = 0; start < letters.length; start += LETTERS_AT_ONCE) {
      await Promise.all(
        letters.slice(start, start + LETTERS_AT_ONCE).map((letter) => surroundings.bury(letter)),
      );
    }
    if (tuples.length === 0 || this.scope.signal.aborted) return;
    const burials: Promise<void>[] = [];
    await this.scope.commit({
      tuples: copyOf(tuples) as unknown[],
      id: { run: surroundings.run, task: taskName(component.name, index), checkpoint },
      reject(at, reason) {
        if (!tuples[at])
          throw new RangeError(`reject was given ${at}: give an index into the batch's tuples`);
        const own = { at: stamp.at, id: `${stamp.id}-${at.toString(36).padStart(6, '0')}` };
        burials.push(
          surroundings.bury(letterOf(own, component, index, inputs[at]!, tuples[at], messageOf(reason))),
        );
        return burials.at(-1)!;
      },
    });
    await Promise.all(burials);
  }
}
