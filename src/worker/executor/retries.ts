import type { BuiltBolt } from '../../api/blueprint.js';
import { culpritOf, type Culprit } from '../../api/culprit.js';
import { isFatal } from '../../api/errors.js';
import { describeTuple, type ErrorReport } from '../../cluster/error-report.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import type { Component } from '../tuples/component.js';
import type { Call } from './call.js';
import type { CallsUnderWay } from './calls-under-way.js';
import type { Holdings } from './holdings.js';

/** What retries need of their task. */
export interface Retried {
  /** Reports the error, and counts it on top of those before. */
  threw(error: unknown, details: Partial<ErrorReport>, before: Stuck | undefined): Stuck;
  delayMs(stuck: Stuck): number;
  callAgain(call: Call): void;
  vacate(call: Call): void;
}

/** Decides what becomes of one bolt task's calls that threw: each is made again, or its tuple is given up on. */
export class Retries {
  /** For the throws that named a tuple which the bolt holds. */
  private readonly culprits = new WeakMap<Stuck, Culprit>();

  constructor(
    private readonly component: Component<BuiltBolt>,
    private readonly tracked: boolean,
    private readonly calls: CallsUnderWay,
    private readonly holdings: Holdings,
    private readonly task: Retried,
  ) {}

  /** For a call that threw and has been undone. */
  follow(call: Call, error: unknown): void {
    const { task } = this;
    const { arrival, hook } = call;
    const culprit = culpritOf(error);
    const own = this.blamesTuple(call) ? arrival!.describe(call.index) : undefined;
    const stuck = task.threw(
      error,
      { hook, tuple: culprit ? describeTuple(culprit.tuple) : own },
      call.stuck,
    );
    if (culprit) this.culprits.set(stuck, culprit);
    if (arrival && call.wiring.closed) return task.vacate(call);
    if (arrival && !culprit && stuck.attempts >= this.attemptsFor(call) && !isFatal(error))
      return this.reject(call, stuck.message);
    this.calls.retry(call.again(stuck), task.delayMs(stuck), (retry) => task.callAgain(retry));
  }

  /** How often the call may throw before its tuple is given up on. */
  attemptsFor(call: Call): number {
    const { arrival, index } = call;
    const { built, inputs } = this.component;
    if (!arrival) return built.attempts;
    if (!this.blamesTuple(call)) return Infinity;
    return built.attempts === Infinity && inputs[arrival.input(index)]!.caller ? 1 : built.attempts;
  }

  /** Makes dead letters of the tuples that are being retried, and returns them. */
  skip(chosen: (stuck: Stuck) => boolean): Stuck[] {
    const { calls, culprits } = this;
    const named = calls.stuck().filter((stuck) => culprits.has(stuck) && chosen(stuck));
    for (const stuck of named) culprits.get(stuck)!.skip();
    // A stateful call that is still running may have changed state.
    const running = this.component.built.spec.stateful
      ? []
      : calls.running.filter(({ hasSent }) => this.tracked || !hasSent);
    const stuck = [...calls.waitingToRetry, ...running].filter(
      (call) => call.stuck && chosen(call.stuck) && !culprits.has(call.stuck) && this.blamesTuple(call),
    );
    for (const call of stuck) {
      call.abandon(new Error('skipped'), true);
      this.reject(call, call.stuck!.message);
    }
    return [...named, ...stuck.map((call) => call.stuck!)];
  }

  /** At the end of a generation, when their trees replay. */
  dropTuples(): void {
    for (const call of this.calls.waitingToRetry) if (call.arrival) this.giveUp(call);
  }

  /** Whether the call's failure may be its tuple's fault. */
  private blamesTuple({ arrival }: Call): boolean {
    const { writesBatches, execute } = this.component.built.definition;
    return arrival !== undefined && !(writesBatches && execute);
  }

  private reject(call: Call, reason: string): void {
    const { holdings } = this;
    holdings.judge(holdings.hold(call.wiring, call.arrival!, call.index), { kind: 'reject', reason });
    this.giveUp(call);
  }

  private giveUp(call: Call): void {
    this.calls.forget(call);
    this.task.vacate(call);
  }
}
