import type { Answer } from '../../actors/actor-system.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { ExecutorAssignment, TopologyRecord } from '../../cluster/topology-record.js';
import { sleep } from '../../platform/clock.js';
import type { Order, Progress } from '../coordination/messages.js';
import { BoltTask } from '../executor/bolt-task.js';
import { Executor } from '../executor/executor.js';
import { SpoutTask } from '../executor/spout-task.js';
import type { Surroundings } from '../executor/surroundings.js';
import { Layout } from '../layout.js';
import type { Messaging } from '../links/links.js';
import type { Component } from '../tuples/component.js';
import { NOT_RUNNING, type Crew, type Standing, type Vitals } from './crew.js';
import { TaskPool, type Folders } from './task-pool.js';

/** One generation's work, for one crew. */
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

/** The crew whose tasks run on this thread. */
export class LocalCrew implements Crew {
  private readonly pool: TaskPool;
  private readonly surroundings: Surroundings;
  private shift: Shift | undefined;
  private newsDue = false;

  constructor(
    private readonly cluster: Messaging,
    private readonly components: ReadonlyMap<string, Component>,
    folders: Folders,
    private readonly outer: Surroundings,
  ) {
    this.surroundings = { ...outer, progressed: () => this.progressed() };
    this.pool = new TaskPool(components, folders, this.surroundings);
  }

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
    this.progressed();
  }

  follow(order: Order, staying: readonly ExecutorAssignment[]): void {
    const { shift } = this;
    if (!shift) return;
    shift.order = order;
    if (order.mode !== 'release') return shift.executors?.forEach((executor) => executor.follow(order));

    this.closeExecutors(shift);
    const ids = new Set(staying.flatMap(({ tasks }) => tasks));
    void this.pool
      .close((id) => ids.has(id), ids.size === 0)
      .then(() => {
        shift.released = order.step;
        this.surroundings.progressed();
      });
  }

  standing(): Standing {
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

  vitals(): Vitals {
    const here = new Set(this.pool.tasks.map(({ component }) => component));
    return { counts: [...here].map(({ counts }) => ({ ...counts })), stuck: this.pool.stuck() };
  }

  async skip(component: string): Promise<number> {
    const tasks = this.pool.tasks.filter((task) => task.component.name === component);
    return tasks.reduce((sum, task) => sum + (task instanceof BoltTask ? task.skip() : 0), 0);
  }

  replay(id: number, input: number, tuple: unknown): Promise<Answer> | undefined {
    const task = this.pool.get(id);
    if (!task) return undefined;
    const executor = this.shift?.executors?.find(({ tasks }) => tasks.includes(task));
    return new Promise((resolve) => {
      if (!task.component.inputs[input] || executor?.order.mode !== 'run') return resolve(NOT_RUNNING);
      executor.inject(task, input, tuple, {
        done: () => resolve({ ok: true }),
        failed: (error) => resolve({ ok: false, error }),
      });
    });
  }

  halt(): void {
    if (this.shift) this.closeExecutors(this.shift);
    this.shift = undefined;
  }

  async close(): Promise<ErrorReport | undefined> {
    this.halt();
    await this.pool.close(() => false, true);
    return this.pool.closeError;
  }

  abort(): void {
    this.halt();
    this.pool.abort();
  }

  private get spouts(): SpoutTask[] {
    return this.pool.tasks.filter((task) => task instanceof SpoutTask);
  }

  private progressed(): void {
    if (this.newsDue) return;
    this.newsDue = true;
    this.cluster.clock.soon(() => {
      this.newsDue = false;
      this.advance();
      this.outer.progressed();
    });
  }

  /** Starts the executors if all they need is there. */
  private advance(): void {
    const { shift, pool } = this;
    if (!shift || shift.executors || shift.record.workers.some(({ token }) => !token)) return;
    if (
      shift.assigned.length === 0 ||
      !shift.assigned.every(({ tasks }) => tasks.every((id) => pool.get(id)))
    )
      return;

    const { run, generation, workers } = shift.record;
    const scope = { cluster: this.cluster, run, generation };
    const layout = new Layout(workers, shift.assigned[0]!.tasks[0]!);
    shift.executors = shift.assigned.map(({ component, tasks }) => {
      const runners = tasks.map((id) => pool.get(id)!);
      return new Executor(scope, layout, this.components.get(component)!, runners, this.surroundings);
    });
    if (shift.order) this.follow(shift.order, []);
    void this.confirmSubscriptions(shift);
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
