import type { Reply } from '../actors/actor-system.js';
import type { ErrorReport } from '../cluster/error-report.js';
import type { Counts, Stuck } from '../cluster/heartbeats.js';
import type { ExecutorAssignment, TopologyRecord } from '../cluster/topology-record.js';
import type { Cluster } from '../cluster/cluster.js';
import { sleep } from '../platform/clock.js';
import type { Order, Progress } from './coordination/messages.js';
import { BoltTask } from './executor/bolt-task.js';
import { Executor } from './executor/executor.js';
import { SpoutTask } from './executor/spout-task.js';
import type { Surroundings } from './executor/surroundings.js';
import { Layout } from './layout.js';
import type { TaskPool } from './task-pool.js';
import type { Component } from './tuples/component.js';

/** One generation's work, for one worker. */
interface Shift {
  readonly record: TopologyRecord;
  readonly assigned: readonly ExecutorAssignment[];
  /** Made once every slot has a process and every task here is open. */
  executors?: Executor[];
  reachable: boolean;
  /** The step of the `release` order, once the tasks that move have been closed. */
  released?: number;
  order?: Order;
}

/** A worker's tasks, and the executors that run them in the current generation. */
export class Crew {
  private shift: Shift | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly components: ReadonlyMap<string, Component>,
    private readonly pool: TaskPool,
    private readonly surroundings: Surroundings,
  ) {}

  /** Ends the last generation, so that its trees replay, and opens the tasks that are new here. */
  adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void {
    this.halt();
    this.shift = { record, assigned, reachable: false };
    const ids = new Set(assigned.flatMap(({ tasks }) => tasks));
    void this.pool.close((id) => ids.has(id), false);
    const positions = new Map(record.positions.map((position) => [position.task, position]));
    for (const { component: name, tasks } of assigned) {
      const component = this.components.get(name)!;
      for (const id of tasks.filter((id) => !this.pool.has(id))) {
        if (record.started && component.built.spec.finishes)
          return this.surroundings.fail(lostLocals(name, id));
        this.pool.open(component, id, positions.get(id), record.started);
      }
    }
  }

  /** For `release`, `staying` is what the planned move leaves in this worker. */
  follow(order: Order, staying: readonly ExecutorAssignment[] | undefined): void {
    const { shift } = this;
    if (!shift) return;
    shift.order = order;
    if (order.mode !== 'release') return shift.executors?.forEach((executor) => executor.follow(order));

    this.closeExecutors(shift);
    const ids = new Set(staying?.flatMap(({ tasks }) => tasks));
    void this.pool
      .close((id) => ids.has(id), !staying)
      .then(() => {
        shift.released = order.step;
        this.surroundings.progressed();
      });
  }

  /** Starts the executors if all they need is there. Call it whenever something has progressed. */
  advance(): void {
    const { shift, pool } = this;
    if (!shift || shift.executors || shift.record.workers.some(({ token }) => !token)) return;
    if (!shift.assigned.every(({ tasks }) => tasks.every((id) => pool.get(id)))) return;

    const { run, generation, workers } = shift.record;
    const scope = { cluster: this.cluster, run, generation };
    const layout = new Layout(workers, shift.assigned);
    shift.executors = shift.assigned.map(({ component, tasks }) => {
      const runners = tasks.map((id) => pool.get(id)!);
      return new Executor(scope, layout, this.components.get(component)!, runners, this.surroundings);
    });
    if (shift.order) this.follow(shift.order, undefined);
    void this.confirmSubscriptions(shift);
  }

  /** Without the positions, which cost more to work out. */
  standing(): Omit<Progress, 'positions'> {
    const { executors = [], reachable = false, released } = this.shift ?? {};
    const passed = executors.map(({ passed }) => passed);
    return {
      ready: reachable,
      done: released ?? (passed.length > 0 ? Math.min(...passed.map(({ step }) => step)) : 0),
      clean: passed.every(({ clean }) => clean),
      ended: this.spouts.every(({ ended }) => ended),
    };
  }

  positions(): Progress['positions'] {
    return this.spouts.map((task) => task.storablePosition());
  }

  counts(): Counts[] {
    const here = new Set(this.pool.tasks.map(({ component }) => component));
    return [...here].map(({ counts }) => ({ ...counts }));
  }

  stuck(): Stuck[] {
    return this.pool.stuck();
  }

  skip(component: string): number {
    const tasks = this.pool.tasks.filter((task) => task.component.name === component);
    return tasks.reduce((sum, task) => sum + (task instanceof BoltTask ? task.skip() : 0), 0);
  }

  replay(id: number, input: number, tuple: unknown, reply: Reply): void {
    const task = this.pool.get(id);
    const executor = task && this.shift?.executors?.find(({ tasks }) => tasks.includes(task));
    if (!task?.component.inputs[input] || executor?.order.mode !== 'run') {
      return reply({
        ok: false,
        error: `task ${id} is not running here: try again once the topology is active`,
      });
    }
    executor.inject(task, input, tuple, {
      done: () => reply({ ok: true }),
      failed: (error) => reply({ ok: false, error }),
    });
  }

  /** Stops the executors. Their trees replay if there is another generation. */
  halt(): void {
    if (this.shift) this.closeExecutors(this.shift);
    this.shift = undefined;
  }

  /** Closes every task, then the resources. */
  close(): Promise<void> {
    this.halt();
    return this.pool.close(() => false, true);
  }

  /** Stops at once, running no hooks. */
  abort(): void {
    this.halt();
    this.pool.abort();
  }

  private get spouts(): SpoutTask[] {
    return this.pool.tasks.filter((task) => task instanceof SpoutTask);
  }

  private closeExecutors(shift: Shift): void {
    for (const executor of shift.executors ?? []) executor.close();
    shift.executors = [];
  }

  private async confirmSubscriptions(shift: Shift): Promise<void> {
    while (this.shift === shift && !shift.reachable) {
      await this.cluster.bus.flush().then(
        () => (shift.reachable = true),
        () => sleep(this.cluster.clock, 100),
      );
    }
    this.surroundings.progressed();
  }
}

function lostLocals(component: string, task: number): ErrorReport {
  const message =
    'its worker was lost, and with it what it had gathered for finish, so its totals would be short: submit the topology again';
  return { component, task, message };
}
