import { backoff } from '../../actors/backoff.js';
import { isFatal } from '../../values/errors.js';
import { reportOf, type ErrorReport } from '../../cluster/error-report.js';
import { stuckAgain, type Stuck } from '../../cluster/stores/heartbeats.js';
import { finishesWithin, sleep } from '../../platform/clock.js';
import type { TaskRunner } from '../executor/task-runner.js';
import type { Component } from '../model/component.js';
import type { WorkerContext } from '../model/context.js';
import type { Resources } from './resources.js';

/** How long a close waits for an `open` or `prepare` that it has aborted. */
const ABORT_GRACE_MS = 2000;

interface Member {
  readonly task: TaskRunner;
  opening: Promise<void>;
  open: boolean;
  stuck?: Stuck | undefined;
}

/** Opens and closes a worker's tasks. A task stays open for as long as it stays in the worker. */
export class TaskPool {
  /** The first error that a closing hook threw. */
  closeError: ErrorReport | undefined;
  private readonly members = new Map<number, Member>();
  private closing: Promise<void> = Promise.resolve();

  constructor(
    private readonly components: ReadonlyMap<string, Component>,
    private readonly resources: Resources,
    private readonly context: WorkerContext,
  ) {}

  get tasks(): TaskRunner[] {
    return [...this.members.values()].filter(({ open }) => open).map(({ task }) => task);
  }

  has(id: number): boolean {
    return this.members.has(id);
  }

  /** Undefined unless it is open. */
  get(id: number): TaskRunner | undefined {
    const member = this.members.get(id);
    return member?.open ? member.task : undefined;
  }

  stuck(): Stuck[] {
    return [...this.members.values()].flatMap(({ task, open, stuck }) =>
      open ? task.stuck() : (stuck ?? []),
    );
  }

  /** A topology that has yet to start fails on an error here. One that has run keeps trying, as in any outage. */
  open(task: TaskRunner, started: boolean): void {
    const member: Member = { task, open: false, opening: this.closing };
    this.members.set(task.id, member);
    member.opening = this.closing.then(() => this.keepOpening(member, started));
  }

  /** Closes the tasks that are not kept, in graph order; and with `resources`, those last. */
  close(keep: (id: number) => boolean, resources: boolean): Promise<void> {
    const leaving = [...this.members.values()].filter(({ task }) => !keep(task.id));
    for (const { task } of leaving) {
      this.members.delete(task.id);
      task.abort();
    }
    return (this.closing = this.closing.then(async () => {
      for (const component of this.components.values()) {
        await Promise.all(
          leaving.filter(({ task }) => task.component === component).map((member) => this.closeOne(member)),
        );
      }
      if (!resources) return;
      await this.resources.close((error, name) =>
        this.closeFailed(reportOf(error, { hook: `resource ${name}.close` })),
      );
    }));
  }

  /** Stops every task without running its hooks. */
  abort(): void {
    for (const { task } of this.members.values()) task.abort();
    this.members.clear();
  }

  private async keepOpening(member: Member, started: boolean): Promise<void> {
    const { task } = member;
    const { platform, activity } = this.context;
    const { name, rank, built } = task.component;
    const wanted = (): boolean => this.members.get(task.id) === member;
    for (let attempts = 1; wanted(); attempts++) {
      activity.awaited(rank, 1);
      try {
        await task.acting(() => task.open()).finally(() => activity.awaited(rank, -1));
        member.open = true;
        return this.context.progressed();
      } catch (error) {
        await finishesWithin(
          platform.clock,
          ABORT_GRACE_MS,
          this.runClosing(task, () => task.runCloseHook()),
        );
        if (!wanted()) return;
        const report = reportOf(error, {
          component: name,
          task: task.id,
          hook: built.kind === 'spout' ? 'open' : 'prepare',
        });
        if (!started || isFatal(error)) return this.context.fail(report);
        this.context.report(report);
        member.stuck = stuckAgain(member.stuck, report, platform.clock.now());
        await sleep(platform.clock, backoff(attempts, 100, 2000));
      }
    }
  }

  private async closeOne(member: Member): Promise<void> {
    const { task, opening } = member;
    const closeIfOpen = async (): Promise<void> => {
      if (member.open) await this.runClosing(task, () => task.close());
    };
    if (member.open || (await finishesWithin(this.context.platform.clock, ABORT_GRACE_MS, opening)))
      return closeIfOpen();
    // Nothing waits for it any longer, but what it opens must not stay open.
    void opening.then(closeIfOpen);
  }

  private async runClosing(task: TaskRunner, hooks: () => Promise<void>): Promise<void> {
    try {
      await task.acting(hooks);
    } catch (error) {
      const { name, built } = task.component;
      this.closeFailed(
        reportOf(error, {
          component: name,
          task: task.id,
          hook: built.kind === 'spout' ? 'close' : 'cleanup',
        }),
      );
    }
  }

  private closeFailed(report: ErrorReport): void {
    this.closeError ??= report;
    this.context.report(report);
  }
}
