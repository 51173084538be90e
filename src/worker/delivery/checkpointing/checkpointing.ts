import type { Stuck } from '../../../cluster/stores/heartbeats.js';
import type { TopologyRecord } from '../../../cluster/stores/topology-record.js';
import type { Component } from '../../model/component.js';
import type { CheckpointContext } from '../../model/context.js';
import type { CheckpointOrder } from '../../model/messages.js';
import { ExecutorTime } from '../../time/executor-time.js';
import { routesOf, type Route } from '../../time/routes.js';
import type { BoltPort, Delivery, ExecutorPort, SpoutPort } from '../delivery.js';
import { BarrierAligner } from './barrier-aligner.js';
import { CheckpointedBolt } from './checkpointed-bolt.js';
import { CheckpointedSpout } from './checkpointed-spout.js';
import { RestorePoint } from './restore-point.js';
import { SnapshotWriter } from './snapshot-writer.js';

/** Delivery exactly once, by checkpoints. A task lasts for one generation: the next starts from what is stored. */
export class Checkpointing implements Delivery {
  private readonly routes: readonly Route[];
  private readonly tasks = new Map<number, CheckpointedSpout | CheckpointedBolt>();
  /** Those that tasks may still be reading from, the current one last. */
  private readonly restorePoints: RestorePoint[] = [];
  /** What the open tasks were restored from, until executors begin to change them. */
  private pristine: string | undefined;
  private writer: SnapshotWriter | undefined;
  private executors: ExecutorPort[] = [];

  constructor(
    components: ReadonlyMap<string, Component>,
    private readonly context: CheckpointContext,
  ) {
    this.routes = routesOf(components);
  }

  adopt(record: TopologyRecord): boolean {
    const restoredFrom = JSON.stringify([record.checkpoint, record.setbacks]);
    const keepsTasks = this.pristine === restoredFrom;
    if (!keepsTasks) this.close();
    this.pristine = restoredFrom;
    this.writer = undefined;
    this.executors = [];
    this.restorePoints.push(new RestorePoint(this.context.blobs, record, this.context.platform.clock));
    return keepsTasks;
  }

  forSpout(task: SpoutPort): CheckpointedSpout {
    return this.add(new CheckpointedSpout(task, this.from, this.routes, this.context));
  }

  forBolt(task: BoltPort): CheckpointedBolt {
    return this.add(new CheckpointedBolt(task, this.from, this.routes, this.context));
  }

  forExecutor(executor: ExecutorPort): BarrierAligner {
    const tasks = executor.tasks.map(({ id }) => this.tasks.get(id)!);
    const spouts = tasks.flatMap((task) => (task instanceof CheckpointedSpout && task.time) || []);
    const bolts = tasks.flatMap((task) => (task instanceof CheckpointedBolt ? task.time : []));
    const time = new ExecutorTime(executor, this.routes, spouts, bolts, this.context);
    this.pristine = undefined;
    this.executors.push(executor);
    this.writer ??= new SnapshotWriter(this.context);
    this.writer.participants.push(...tasks);
    return new BarrierAligner(executor, tasks, this.writer, time, this.from.checkpoint);
  }

  follow(order: CheckpointOrder): void {
    if (this.writer?.closed || !this.writer?.follow(order)) return;
    for (const executor of this.executors) executor.schedule();
    this.context.progressed();
  }

  progress(): ReturnType<Delivery['progress']> {
    return this.writer?.progress() ?? {};
  }

  positions(): [] {
    return [];
  }

  stuck(): Stuck[] {
    return this.writer?.stuck && !this.writer.closed ? [this.writer.stuck] : [];
  }

  close(): void {
    for (const from of this.restorePoints.splice(0)) from.abandon();
  }

  private get from(): RestorePoint {
    return this.restorePoints.at(-1)!;
  }

  private add<Kind extends CheckpointedSpout | CheckpointedBolt>(delivery: Kind): Kind {
    const { id, signal } = delivery.task;
    this.tasks.set(id, delivery);
    signal.addEventListener('abort', () => this.tasks.delete(id));
    return delivery;
  }
}
