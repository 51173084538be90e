import { join } from 'node:path';
import { reportOf } from '../../../cluster/error-report.js';
import type { RollbackCause } from '../../../cluster/stores/checkpoint-record.js';
import type { Component } from '../../model/component.js';
import type { CheckpointContext } from '../../model/context.js';
import type { Share } from '../../model/layout.js';
import type { StateCache } from '../../state/cache.js';
import { attempt, Folder, type DiskFault } from '../../state/log/folder.js';
import { Shard } from '../../state/shard.js';
import type { StateTime } from '../../state/store.js';
import type { TaskState } from '../../state/task-state.js';
import type { TaskPort } from '../delivery.js';
import type { RestorePoint } from './restore-point.js';

/** Stands for the hook in a rollback that no call is to blame for. */
const STATE = 'state';
const DISK_RETRY_MS = 2000;

export interface ShardsContext extends CheckpointContext {
  /** A task's state holds something that cannot be saved. */
  unsavable(task: number, error: unknown): void;
}

/** The shards of one thread's executors, as of one restore point. Each is opened when a task first needs it. */
export class Shards {
  /** Set once one of them has failed, so that they cannot serve another generation. */
  broken = false;
  private readonly opening = new Map<Share, Promise<Shard>>();
  private readonly open = new Map<Share, Shard>();
  /** Resolves when the last task in line may be prepared. */
  private turn: Promise<void> = Promise.resolve();
  private stopped = false;

  constructor(
    readonly from: RestorePoint,
    private readonly shares: readonly Share[],
    private readonly cache: StateCache,
    /** The last generation's shards. Its tasks may read them while closing, so they stay until a shard here opens. */
    private former: Shards | undefined,
    private readonly context: ShardsContext,
  ) {}

  get all(): Shard[] {
    return [...this.open.values()];
  }

  /** For a task that is open. */
  shardOf(task: number): Shard {
    return this.open.get(this.shareOf(task))!;
  }

  /** Gives `open` the task's state as it was restored. If the shard fails meanwhile, it waits until the task is closed. */
  async withStateOf(
    task: TaskPort,
    time: StateTime,
    open: (state: TaskState) => Promise<void>,
  ): Promise<void> {
    try {
      await open(await this.restore(task, time));
    } catch (error) {
      if (!this.broken || task.signal.aborted) throw error;
      await new Promise((aborted) => task.signal.addEventListener('abort', aborted));
      throw error;
    }
  }

  /** Ends their upkeep and their uploads. */
  stop(): void {
    this.stopped = true;
    this.from.abandon();
    for (const shard of this.all) shard.stopped = true;
  }

  /** Removes the folders of shards that this worker no longer has. `shares` are those of all its threads. */
  removeOthers(shares: readonly Share[], components: ReadonlyMap<string, Component>): void {
    const { disk, folders } = this.context;
    const kept = new Set(shares.map((share) => folderName(share, components.get(share.component)!)));
    attempt(() => {
      for (const name of disk.list(folders.state))
        if (!kept.has(name)) disk.remove(join(folders.state, name));
    });
  }

  private async restore(task: TaskPort, time: StateTime): Promise<TaskState> {
    const { component, index } = task;
    const share = this.shareOf(task.id);
    if (!this.opening.has(share)) {
      this.opening.set(share, this.openShard(share, component));
      this.opening.get(share)!.catch(() => this.opening.delete(share));
    }
    const shard = await this.opening.get(share)!;
    // A migration may take long, so the event loop turns between two tasks.
    if (shard.log.segments.length > 0) await (this.turn = this.turn.then(() => this.pause()));
    task.signal.throwIfAborted();
    const state = shard.stateOf(index, time);
    if (!state)
      throw this.rollBack(component.name, 'a failed prepare has changed its state', { hidden: true });

    const { chains } = await this.from.manifest();
    const chain = chains.find((chain) => chain.component === component.name && chain.index === index);
    if (chain) await state.adopt(this.from.checkpoints.chain(chain));
    task.signal.throwIfAborted();
    state.drop((store) => this.from.drops(component.name, store));
    return state;
  }

  private async openShard(share: Share, component: Component): Promise<Shard> {
    const { from, context } = this;
    const { clock, random } = context.platform;
    const { name, taskIds } = component;
    this.closeFormer();
    const origin = {
      checkpoint: from.checkpoint,
      tasks: share.tasks.map((id) => id - taskIds[0]!),
      segments: (await from.manifest()).segments.filter((segment) => segment.component === name),
      seed: random.int32(),
      fetch: from.checkpoints.segment.bind(from.checkpoints),
      pause: () => this.pause(),
    };
    const shard = await Shard.open(origin, {
      component: name,
      folder: new Folder(context.disk, join(context.folders.state, folderName(share, component))),
      cache: this.cache,
      clock,
      newName: () => random.id(),
      progress: () => context.activity.step(),
      onDiskFault: (fault) => this.onDiskFault(name, fault),
      onUnsavable: (index, error) => context.unsavable(taskIds[index]!, error),
    });
    this.open.set(share, shard);
    if (this.stopped) shard.close();
    return shard;
  }

  private closeFormer(): void {
    this.former?.closeFormer();
    for (const shard of this.former?.all ?? []) shard.close();
    this.former = undefined;
  }

  private async pause(): Promise<void> {
    await new Promise<void>((resolve) => this.context.platform.clock.soon(resolve));
    if (this.stopped) throw new Error('its generation has ended');
  }

  /** A cluster waits for an operator to make room on a full disk. `natstorm run` has none, and fails. */
  private onDiskFault(component: string, fault: DiskFault): void {
    const { context } = this;
    const report = reportOf(fault, { component, hook: STATE });
    if (this.stopped) return;
    if (fault.kind === 'unwritable' && context.patienceMs < Infinity) return context.fail(report);
    context.report(report);
    this.rollBack(
      component,
      fault.message,
      fault.kind === 'damaged' ? { hidden: true } : { waitMs: DISK_RETRY_MS },
    );
  }

  private rollBack(component: string, message: string, how: Pick<RollbackCause, 'hidden' | 'waitMs'>): Error {
    const before = this.from.rollbacks.findLast((one) => one.component === component && one.hook === STATE);
    const since = before?.since ?? this.context.platform.clock.now();
    this.broken = true;
    this.context.rollBack({
      component,
      hook: STATE,
      message,
      attempts: (before?.attempts ?? 0) + 1,
      since,
      ...how,
    });
    return new Error(message);
  }

  private shareOf(task: number): Share {
    return this.shares.find(({ tasks }) => tasks.includes(task))!;
  }
}

/** An executor keeps its first task through a rebalance if it can, and so its folder. */
function folderName({ tasks }: Share, { name, taskIds }: Component): string {
  return `${name}.${tasks[0]! - taskIds[0]!}`;
}
