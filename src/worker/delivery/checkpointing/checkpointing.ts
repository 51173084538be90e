import { reportOf } from '../../../cluster/error-report.js';
import type { KeyLookup, LookupRequest } from '../../../cluster/messages/watch.js';
import { Checkpoints } from '../../../cluster/stores/checkpoints.js';
import type { StateMemory, Stuck } from '../../../cluster/stores/heartbeats.js';
import type { TopologyRecord } from '../../../cluster/stores/topology-record.js';
import { isFatal } from '../../../values/errors.js';
import type { Component } from '../../model/component.js';
import type { CheckpointContext } from '../../model/context.js';
import { sharesOf, type Share } from '../../model/layout.js';
import type { CheckpointOrder } from '../../model/messages.js';
import { StateCache } from '../../state/cache.js';
import { ExecutorTime } from '../../time/executor-time.js';
import { routesOf, type Route } from '../../time/routes.js';
import type { BoltPort, Delivery, ExecutorPort, SpoutPort } from '../delivery.js';
import { BarrierAligner } from './barrier-aligner.js';
import { CheckpointedBolt } from './checkpointed-bolt.js';
import { CheckpointedSpout } from './checkpointed-spout.js';
import { RestorePoint } from './restore-point.js';
import { SegmentUploads } from './segment-uploads.js';
import { Shards } from './shards.js';
import { SnapshotWriter } from './snapshot-writer.js';

/** Delivery exactly once, by checkpoints. A task lasts for one generation: the next starts from what is stored. */
export class Checkpointing implements Delivery {
  private readonly routes: readonly Route[];
  private readonly tasks = new Map<number, CheckpointedSpout | CheckpointedBolt>();
  private readonly cache: StateCache;
  private shards!: Shards;
  private generation = -1;
  /** What the open tasks were restored from, until executors begin to change them. */
  private pristine: string | undefined;
  /** The shares of all the worker's threads. Cleared once the folders of any other shares have been removed. */
  private workerShares: readonly Share[] | undefined;
  private writer: SnapshotWriter | undefined;
  private executors: ExecutorPort[] = [];

  constructor(
    private readonly components: ReadonlyMap<string, Component>,
    private readonly context: CheckpointContext,
  ) {
    this.routes = routesOf(components);
    this.cache = new StateCache(context.stateCacheBytes);
  }

  adopt(record: TopologyRecord, shares: readonly Share[]): boolean {
    const { context } = this;
    const restoredFrom = JSON.stringify([record.checkpoint, record.setbacks, shares]);
    const keepsTasks = this.pristine === restoredFrom && !this.shards.broken;
    this.pristine = restoredFrom;
    this.generation = record.generation;
    this.writer = undefined;
    this.executors = [];
    this.shareCache(record, shares[0]?.tasks[0]);
    if (keepsTasks) return true;
    this.close();
    const from = new RestorePoint(context.blobs, record, context.platform.clock, (error) =>
      context.report(error),
    );
    this.shards = new Shards(from, shares, this.cache, this.shards, {
      ...context,
      unsavable: this.unsavable,
    });
    return false;
  }

  forSpout(task: SpoutPort): CheckpointedSpout {
    return this.add(new CheckpointedSpout(task, this.shards, this.routes, this.context));
  }

  forBolt(task: BoltPort): CheckpointedBolt {
    return this.add(new CheckpointedBolt(task, this.shards, this.routes, this.context));
  }

  forExecutor(executor: ExecutorPort): BarrierAligner {
    const { context, shards } = this;
    const tasks = executor.tasks.map(({ id }) => this.tasks.get(id)!);
    const spouts = tasks.flatMap((task) => (task instanceof CheckpointedSpout && task.time) || []);
    const bolts = tasks.flatMap((task) => (task instanceof CheckpointedBolt ? task.time : []));
    const time = new ExecutorTime(executor, this.routes, spouts, bolts, context);
    const shard = shards.shardOf(executor.id);
    const checkpoints = new Checkpoints(context.blobs, context.run);
    const uploads = new SegmentUploads(
      shard,
      executor.component.name,
      this.generation,
      checkpoints,
      context,
      () => {
        shard.wake();
        for (const { task } of tasks) task.wake();
      },
    );
    shard.start();
    this.pristine = undefined;
    this.executors.push(executor);
    this.writer ??= new SnapshotWriter(context, this.unsavable);
    this.writer.participants.push(...tasks);
    this.writer.uploads.push(uploads);
    return new BarrierAligner(executor, tasks, this.writer, uploads, time, shards.from.checkpoint);
  }

  follow(order: CheckpointOrder): void {
    const { shards, workerShares } = this;
    if (this.writer?.closed || !this.writer?.follow(order)) return;
    for (const executor of this.executors) executor.schedule();
    this.context.progressed();
    if (!workerShares || order.committed === shards.from.checkpoint) return;
    shards.removeOthers(workerShares, this.components);
    this.workerShares = undefined;
  }

  progress(): ReturnType<Delivery['progress']> {
    return this.writer?.progress() ?? {};
  }

  positions(): [] {
    return [];
  }

  stuck(): Stuck[] {
    return this.writer && !this.writer.closed ? this.writer.uploads.flatMap(({ stuck }) => stuck ?? []) : [];
  }

  memory(): StateMemory[] {
    return this.shards?.all.map((shard) => shard.memory()) ?? [];
  }

  lookUp(request: LookupRequest): KeyLookup[] {
    const { writer } = this;
    if (request.generation !== this.generation || writer?.closed !== false) return [];
    // The record may show a commit before its order has come. Only a checkpoint that is stored can be meant.
    if (request.checkpoint === writer.progress().saved?.checkpoint)
      for (const { shard } of writer.uploads) shard.commit(request.checkpoint);
    return writer.participants.flatMap((task) =>
      task instanceof CheckpointedBolt && task.task.component.name === request.component
        ? task.lookUp(request)
        : [],
    );
  }

  close(): void {
    this.shards?.stop();
  }

  private readonly unsavable = (id: number, error: unknown): void => {
    const participant = this.writer?.participants.find(({ task }) => task.id === id);
    if (!isFatal(error) && participant?.rollBackToFind?.(error)) return;
    this.context.fail(reportOf(error, { component: this.tasks.get(id)?.task.component.name }));
  };

  /** The worker's budget is shared evenly among its threads that have state. */
  private shareCache({ workers }: TopologyRecord, ownTask: number | undefined): void {
    const specOf = (name: string): Component['built']['spec'] => this.components.get(name)!.built.spec;
    const worker = workers.find(({ executors }) => executors.some(({ tasks }) => tasks[0] === ownTask));
    this.workerShares = worker && sharesOf(worker.executors, (name) => specOf(name).thread);
    const stateful = this.workerShares?.filter(({ component }) => specOf(component).stateful) ?? [];
    const threads = new Set(stateful.map((share) => specOf(share.component).thread && share));
    this.cache.resize(this.context.stateCacheBytes / Math.max(1, threads.size));
  }

  private add<Kind extends CheckpointedSpout | CheckpointedBolt>(delivery: Kind): Kind {
    const { id, signal } = delivery.task;
    this.tasks.set(id, delivery);
    signal.addEventListener('abort', () => this.tasks.delete(id));
    return delivery;
  }
}
