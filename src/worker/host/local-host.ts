import type { Guarantee } from '../../api/graph.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import { stuckId, type HeartbeatStats } from '../../cluster/stores/heartbeats.js';
import type {
  ExecutorAssignment,
  StoredPosition,
  TopologyRecord,
} from '../../cluster/stores/topology-record.js';
import { sleep } from '../../platform/clock.js';
import { Acking } from '../delivery/acking/acking.js';
import { Checkpointing } from '../delivery/checkpointing/checkpointing.js';
import type { Delivery } from '../delivery/delivery.js';
import { Executor } from '../executor/executor.js';
import { SpoutTask } from '../executor/spout-task.js';
import type { Messaging } from '../links/links.js';
import type { Component } from '../model/component.js';
import type { CheckpointContext } from '../model/context.js';
import { Layout, sharesOf } from '../model/layout.js';
import { NOT_RUNNING, type Order, type Progress } from '../model/messages.js';
import { DiskFault, untilDiskFault } from '../state/log/folder.js';
import type { ExecutorHost, HostAnswers, HostCommand, HostQuery } from './executor-host.js';
import { Resources } from './resources.js';
import { TaskFactory } from './task-factory.js';
import { TaskPool } from './task-pool.js';

/** One generation's work on this thread. */
interface Generation {
  readonly record: TopologyRecord;
  readonly assigned: readonly ExecutorAssignment[];
  /** Made once every slot has a process and every task here is open. */
  executors?: Executor[];
  reachable: boolean;
  /** The step of the `release` order, once the tasks that move have been closed. */
  released?: number;
  order?: Order;
}

/** Hosts the executors that run on this thread. */
export class LocalExecutorHost implements ExecutorHost {
  private readonly context: CheckpointContext;
  private readonly delivery: Delivery;
  private readonly factory: TaskFactory;
  private readonly pool: TaskPool;
  private generation: Generation | undefined;
  private progressIsDue = false;
  private awaitsRollback = false;

  constructor(
    private readonly cluster: Messaging,
    private readonly components: ReadonlyMap<string, Component>,
    guarantee: Guarantee,
    private readonly worker: CheckpointContext,
    /** Values that stand in for the resources with these names. */
    substitutes?: ReadonlyMap<string, unknown>,
  ) {
    const context = (this.context = {
      ...worker,
      progressed: () => this.progressed(),
      rollBack: (cause) => {
        if (!this.generation) return;
        this.halt();
        this.awaitsRollback = true;
        worker.rollBack(cause);
      },
      fail: (error) => {
        // It may come of what caused the rollback, such as a damaged file. If not, it will come again.
        if (this.awaitsRollback) return;
        this.halt();
        worker.fail(error);
      },
    } satisfies CheckpointContext);
    const resources = new Resources(worker.platform.log, substitutes);
    this.delivery =
      guarantee === 'exactly-once'
        ? new Checkpointing(components, context)
        : new Acking({ components, context, tracked: guarantee === 'at-least-once' });
    this.factory = new TaskFactory(components, guarantee, resources, this.delivery, context);
    this.pool = new TaskPool(components, resources, context);
  }

  handle(command: HostCommand): void {
    switch (command.type) {
      case 'adopt':
        return this.adopt(command.record, command.executors);
      case 'follow':
        return this.follow(command.order, command.executors);
      case 'checkpoint':
        return this.delivery.follow(command);
      case 'halt':
        return this.halt();
    }
  }

  ask<Query extends HostQuery>(query: Query): Promise<HostAnswers[Query['type']][]>;
  async ask(query: HostQuery): Promise<HostAnswers[keyof HostAnswers][]> {
    try {
      return await this.answer(query);
    } catch (error) {
      // A damaged file has ended the generation, so the answer is that of a host with no tasks.
      if (error instanceof DiskFault) return [];
      throw error;
    }
  }

  progress(): Progress {
    const { executors = [], reachable = false, released } = this.generation ?? {};
    const passed = executors.map(({ passed }) => passed);
    return {
      ready: reachable,
      done: released ?? (passed.length > 0 ? Math.min(...passed.map(({ step }) => step)) : 0),
      clean: passed.every(({ clean }) => clean),
      ended: this.pool.tasks.every((task) => !(task instanceof SpoutTask) || task.ended),
      ...(this.generation && this.delivery.progress()),
    };
  }

  positions(): StoredPosition[] {
    return this.delivery.positions();
  }

  stats(): HeartbeatStats {
    const here = new Set(this.pool.tasks.map(({ component }) => component.name));
    return {
      counts: [...here].map((name) => this.factory.metrics.get(name)!.counts),
      stuck: [...this.pool.stuck(), ...this.delivery.stuck()],
      memory: this.delivery.memory?.(),
    };
  }

  async close(): Promise<ErrorReport | undefined> {
    this.halt();
    this.delivery.close();
    await this.pool.close(() => false, true);
    return this.pool.closeError;
  }

  abort(): void {
    this.halt();
    this.delivery.close();
    this.pool.abort();
  }

  private readonly hasThread = (component: string): boolean =>
    this.components.get(component)!.built.spec.thread;

  private async answer(query: HostQuery): Promise<HostAnswers[keyof HostAnswers][]> {
    const { tasks } = this.pool;
    switch (query.type) {
      case 'metrics': {
        const later = tasks.filter(({ id }) => id > query.after).sort((a, b) => a.id - b.id);
        return later.slice(0, query.limit).map((task) => task.reading());
      }
      case 'tap':
        return this.factory.metrics.get(query.component)?.taps.collect(query, this.cluster.clock) ?? [];
      case 'lookup':
        return this.delivery.lookUp?.(query) ?? [];
      case 'skip':
        return tasks
          .flatMap((task) => task.skip((stuck) => query.stuck.includes(stuckId(stuck))))
          .map(stuckId);
      case 'replay': {
        const task = this.pool.get(query.task);
        const executor = this.generation?.executors?.find((executor) => executor === task?.executor);
        return task ? [await (executor?.replay(query) ?? NOT_RUNNING)] : [];
      }
    }
  }

  private adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void {
    this.halt();
    this.generation = { record, assigned, reachable: false };
    this.awaitsRollback = false;
    const ids = new Set(assigned.flatMap(({ tasks }) => tasks));
    const keepsTasks = this.delivery.adopt(record, sharesOf(assigned, this.hasThread));
    void this.pool.close((id) => keepsTasks && ids.has(id), false);
    const make = this.factory.makerFor(record);
    for (const { component: name, tasks } of assigned) {
      const component = this.components.get(name)!;
      for (const id of tasks.filter((id) => !this.pool.has(id))) {
        if (record.started && component.built.spec.finishes) return this.context.fail(lostLocals(name, id));
        this.pool.open(make(component, id), record.started);
      }
    }
    this.progressed();
  }

  private follow(order: Order, staying: readonly ExecutorAssignment[]): void {
    const { generation } = this;
    if (!generation) return;
    generation.order = order;
    if (order.mode !== 'release') return generation.executors?.forEach((executor) => executor.follow(order));

    this.closeExecutors(generation);
    const ids = new Set(staying.flatMap(({ tasks }) => tasks));
    void this.pool
      .close((id) => ids.has(id), ids.size === 0)
      .then(() => {
        generation.released = order.step;
        this.progressed();
      });
  }

  private halt(): void {
    const { generation } = this;
    this.generation = undefined;
    if (generation) this.closeExecutors(generation);
  }

  private closeExecutors(generation: Generation): void {
    for (const executor of generation.executors ?? []) executor.close();
    generation.executors = [];
  }

  private progressed(): void {
    if (this.progressIsDue) return;
    this.progressIsDue = true;
    this.cluster.clock.soon(() => {
      this.progressIsDue = false;
      const { generation } = this;
      if (generation && !generation.executors) untilDiskFault(() => this.startExecutors(generation));
      this.worker.progressed();
    });
  }

  /** Does nothing until all that they need is there. */
  private startExecutors(generation: Generation): void {
    const { pool, cluster, hasThread } = this;
    const { record, assigned } = generation;
    if (assigned.length === 0 || record.workers.some(({ token }) => !token)) return;
    if (!assigned.every(({ tasks }) => tasks.every((id) => pool.get(id)))) return;

    const scope = { cluster, run: record.run, generation: record.generation };
    const layout = new Layout(record.workers, assigned[0]!.tasks[0]!, hasThread);
    generation.executors = sharesOf(assigned, hasThread).map(({ tasks, executors }) => {
      const runners = tasks.map((id) => pool.get(id)!);
      return new Executor(scope, layout, runners, executors, this.context, this.delivery);
    });
    if (generation.order) this.follow(generation.order, []);
    void this.confirmSubscriptions(generation);
  }

  private async confirmSubscriptions(generation: Generation): Promise<void> {
    while (this.generation === generation && !generation.reachable) {
      await this.cluster.bus.flush().then(
        () => (generation.reachable = true),
        () => sleep(this.cluster.clock, 100),
      );
    }
    this.progressed();
  }
}

function lostLocals(component: string, task: number): ErrorReport {
  const message =
    'a crash or rollback lost what it had gathered for finish, so its totals would be short: keep that in task.state, and submit it again';
  return { component, task, message };
}
