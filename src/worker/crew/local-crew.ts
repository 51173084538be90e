import type { Answer } from '../../actors/actor-system.js';
import { Checkpoints } from '../../cluster/checkpoints.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import { stuckId } from '../../cluster/heartbeats.js';
import type { ExecutorAssignment, TopologyRecord } from '../../cluster/topology-record.js';
import type { TappedTuple, TapRequest, TaskReading } from '../../cluster/watch-messages.js';
import { sleep } from '../../platform/clock.js';
import { AckedSpout } from '../acking/acked-spout.js';
import { newsIn, type BarrierOrder } from '../checkpoints/messages.js';
import type { Participant } from '../checkpoints/participant.js';
import type { RestorePoint } from '../checkpoints/restore-point.js';
import { Saver } from '../checkpoints/saver.js';
import type { Order, Progress } from '../coordination/messages.js';
import { Executor } from '../executor/executor.js';
import { SpoutTask } from '../executor/spout-task.js';
import type { Surroundings } from '../executor/surroundings.js';
import { Layout, sharesOf } from '../layout.js';
import type { Messaging } from '../links/links.js';
import type { Component } from '../tuples/component.js';
import { NOT_RUNNING, type Crew, type Standing, type Vitals } from './crew.js';
import { Resources } from './resources.js';
import { TaskMaker, type Folders } from './task-maker.js';
import { TaskPool } from './task-pool.js';

/** One generation's work, for one crew. */
interface Shift {
  readonly record: TopologyRecord;
  readonly assigned: readonly ExecutorAssignment[];
  /** Made once every slot has a process and every task here is open. */
  executors?: Executor[];
  readonly maker: TaskMaker;
  saver?: Saver;
  /** Replayed dead letters, each waiting until the sinks have written a checkpoint that is sure to hold its effects. */
  replays: { readonly checkpoint: number; readonly answer: (answer: Answer) => void }[];
  reachable: boolean;
  /** The step of the `release` order, once the tasks that move have been closed. */
  released?: number;
  order?: Order;
}

/** The crew whose tasks run on this thread. */
export class LocalCrew implements Crew {
  private readonly pool: TaskPool;
  private readonly surroundings: Surroundings;
  private readonly resources: Resources;
  /** In a checkpointed topology: what the open tasks were restored from, until executors begin to change them. */
  private pristine: string | undefined;
  /** Those that tasks here may still be reading from. */
  private readonly restorePoints: RestorePoint[] = [];
  private shift: Shift | undefined;
  private newsDue = false;

  constructor(
    private readonly cluster: Messaging,
    private readonly components: ReadonlyMap<string, Component>,
    private readonly folders: Folders,
    private readonly outer: Surroundings,
  ) {
    this.surroundings = {
      ...outer,
      progressed: () => this.progressed(),
      rollBack: (mishap) => {
        if (!this.shift) return;
        this.halt();
        outer.rollBack(mishap);
      },
      fail: (error) => {
        this.halt();
        outer.fail(error);
      },
    };
    this.resources = new Resources(outer.platform.log, outer.resources);
    this.pool = new TaskPool(components, this.resources, this.surroundings);
  }

  adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void {
    this.halt();
    const maker = new TaskMaker(record, this.components, this.resources, this.folders, this.surroundings);
    this.shift = { record, assigned, maker, replays: [], reachable: false };
    const ids = new Set(assigned.flatMap(({ tasks }) => tasks));
    const restoredFrom = JSON.stringify([record.checkpoint, record.setbacks]);
    const rollsBack = maker.from !== undefined && this.pristine !== restoredFrom;
    this.pristine = restoredFrom;
    if (rollsBack) this.stopRestoring();
    if (maker.from) this.restorePoints.push(maker.from);
    void this.pool.close((id) => ids.has(id) && !rollsBack, false);
    for (const { component: name, tasks } of assigned) {
      const component = this.components.get(name)!;
      for (const id of tasks.filter((id) => !this.pool.has(id))) {
        if (record.started && component.built.spec.finishes)
          return this.surroundings.fail(lostLocals(name, id));
        this.pool.open(maker.make(component, id), record.started);
      }
    }
    this.progressed();
  }

  hearBarriers(order: BarrierOrder): void {
    const { shift } = this;
    if (!shift?.saver?.hear(order)) return;
    for (const executor of shift.executors!) executor.schedule();
    for (const { checkpoint, answer } of shift.replays) if (checkpoint <= order.written) answer({ ok: true });
    shift.replays = shift.replays.filter(({ checkpoint }) => checkpoint > order.written);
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
    const { executors = [], reachable = false, released, saver } = this.shift ?? {};
    const passed = executors.map(({ passed }) => passed);
    return {
      ready: reachable,
      done: released ?? (passed.length > 0 ? Math.min(...passed.map(({ step }) => step)) : 0),
      clean: passed.every(({ clean }) => clean),
      ended: this.pool.tasks.every((task) => !(task instanceof SpoutTask) || task.ended),
      barriers: saver?.order && newsIn(saver.order),
      saved: saver?.saved,
      written: saver?.written,
    };
  }

  positions(): Progress['positions'] {
    return this.pool.tasks.flatMap((task) => (task instanceof AckedSpout ? task.storablePosition() : []));
  }

  vitals(): Vitals {
    const here = new Set(this.pool.tasks.map(({ component }) => component));
    return {
      counts: [...here].map(({ counts }) => counts),
      stuck: [...this.pool.stuck(), ...(this.shift?.saver?.stuck ?? [])],
    };
  }

  async readings(after: number, limit: number): Promise<TaskReading[]> {
    const tasks = this.pool.tasks.filter(({ id }) => id > after).sort((a, b) => a.id - b.id);
    return tasks.slice(0, limit).map((task) => task.reading());
  }

  async tap(request: TapRequest): Promise<TappedTuple[]> {
    return (await this.components.get(request.component)?.taps.collect(request, this.cluster.clock)) ?? [];
  }

  async skip(ids: readonly string[]): Promise<string[]> {
    return this.pool.tasks.flatMap((task) => task.skip((stuck) => ids.includes(stuckId(stuck)))).map(stuckId);
  }

  replay(id: number, input: number, tuple: unknown): Promise<Answer> | undefined {
    const task = this.pool.get(id);
    if (!task) return undefined;
    const executor = this.shift?.executors?.find(({ tasks }) => tasks.includes(task));
    return new Promise((resolve) => {
      if (!task.component.inputs[input] || executor?.order.mode !== 'run') return resolve(NOT_RUNNING);
      const { saver, replays, maker } = this.shift!;
      if (saver) {
        executor.inject(task, input, tuple, undefined);
        return void replays.push({
          checkpoint: (saver.order?.begun ?? maker.from!.checkpoint) + 2,
          answer: resolve,
        });
      }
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
    this.stopRestoring();
    await this.pool.close(() => false, true);
    return this.pool.closeError;
  }

  abort(): void {
    this.halt();
    this.stopRestoring();
    this.pool.abort();
  }

  private stopRestoring(): void {
    for (const from of this.restorePoints.splice(0)) from.abandon();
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
    const hasThread = (component: string): boolean => this.components.get(component)!.built.spec.thread;
    const layout = new Layout(workers, shift.assigned[0]!.tasks[0]!, hasThread);
    if (shift.maker.from) {
      const checkpoints = new Checkpoints(this.surroundings.blobs, run);
      shift.saver = new Saver(checkpoints, pool.tasks as unknown as Participant[], this.surroundings);
    }
    this.pristine = undefined;
    shift.executors = sharesOf(shift.assigned, hasThread).map(({ tasks, executors }) => {
      const runners = tasks.map((id) => pool.get(id)!);
      return new Executor(scope, layout, runners, executors, this.surroundings, shift.saver);
    });
    if (shift.order) this.follow(shift.order, []);
    void this.confirmSubscriptions(shift);
  }

  private closeExecutors(shift: Shift): void {
    for (const executor of shift.executors ?? []) executor.close();
    shift.executors = [];
    shift.saver?.close();
    for (const { answer } of shift.replays.splice(0)) answer(NOT_RUNNING);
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
    'a crash or rollback lost what it had gathered for finish, so its totals would be short: keep that in task.state, and submit it again';
  return { component, task, message };
}
