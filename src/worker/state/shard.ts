import type { StateKey } from '../../api/state.js';
import type { StateMemory } from '../../cluster/stores/heartbeats.js';
import type { StoredStore } from '../../cluster/stores/manifest.js';
import type { StateReader } from '../../operators/inspection.js';
import type { Clock } from '../../platform/clock.js';
import { quote } from '../../values/names.js';
import { sum } from '../../values/sum.js';
import type { CacheUser, StateCache } from './cache.js';
import { EarlyWrites } from './early-writes.js';
import { Compactor } from './log/compactor.js';
import { DiskFault, untilDiskFault, type Folder } from './log/folder.js';
import { INDEX_FILE } from './log/index-file.js';
import type { Found, LogReader } from './log/log-reader.js';
import { recover, type Origin } from './log/recovery.js';
import type { SegmentLog } from './log/segment-log.js';
import type { Table } from './log/segment.js';
import type { StateTime } from './store.js';
import { TaskState } from './task-state.js';

/** Upkeep takes turns with the executors. It is counted in steps as well, for a clock that stands still. */
const SLICE_MS = 2;
const SLICE_STEPS = 32;
/** Early writes get longer slices: the sooner they are over, the fewer keys change again meanwhile. */
const EARLY_SLICE_MS = 8;
/** A log that is no larger than this part of the cache's budget is read whole at a restore. Any other, key by key. */
const SMALL_PART = 1 / 16;
/** The index is kept up to date for this many checkpoints after it was last needed. */
const INDEXED_CHECKPOINTS = 10;

export interface ShardContext {
  readonly component: string;
  readonly folder: Folder;
  readonly cache: StateCache;
  readonly clock: Clock;
  newName(): string;
  /** Says that a long pass is getting on. */
  progress(): void;
  /** After `onDiskFault` or `onUnsavable`, the shard has stopped, and its generation must end. */
  onDiskFault(fault: DiskFault): void;
  onUnsavable(task: number, error: unknown): void;
}

/** The state of one executor's tasks, for one generation: their cached entries over one log, and the upkeep of that. */
export class Shard implements CacheUser {
  readonly states = new Map<number, TaskState>();
  /** Set while segments are made faster than they can be stored. */
  backedUp = false;
  stopped = false;
  private readonly compactor: Compactor;
  private readonly early = new EarlyWrites();
  /** What was read at the restore, until its tasks take it. */
  private unclaimed: Map<Table, Map<StateKey, Found>> | undefined;
  private running = false;
  private scheduled = false;
  private expiring = false;
  private tidied = false;
  private indexUse = { uses: 0, checkpoint: -Infinity };

  private constructor(
    readonly tasks: readonly number[],
    readonly log: SegmentLog,
    private readonly reader: LogReader,
    private readonly context: ShardContext,
  ) {
    const { folder } = context;
    this.compactor = new Compactor(log, reader);
    folder.onFault = (fault) => {
      if (this.stopped) return;
      this.stopped = true;
      // With no index to trust, the next restore checks every file.
      if (fault.kind === 'damaged') folder.remove(INDEX_FILE);
      context.onDiskFault(fault);
    };
  }

  static async open(origin: Origin, context: ShardContext): Promise<Shard> {
    const { folder, cache } = context;
    const [log, reader] = await recover(
      { folder, batch: cache.batch, newName: () => context.newName() },
      origin,
    );
    const shard = new Shard(origin.tasks, log, reader, context);
    if (log.segments.reduce((sum, { bytes }) => sum + bytes, 0) <= cache.budget * SMALL_PART) {
      const reading = reader.readAll();
      for (let step; !shard.unclaimed; await origin.pause())
        if ((step = reading.next()).done) shard.unclaimed = step.value;
    } else while (reader.indexSome()) await origin.pause();
    cache.users.add(shard);
    return shard;
  }

  get committed(): number {
    return this.reader.index.committed;
  }

  get dirtyEntries(): number {
    return this.sum(({ journal }) => journal.dirty.length);
  }

  get indexBytes(): number {
    return this.reader.index.runs.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0);
  }

  get diskBytes(): number {
    const indexBytes = this.reader.index.runs.reduce((sum, { fileBytes }) => sum + fileBytes, 0);
    return this.log.segments.reduce((sum, { bytes }) => sum + bytes, indexBytes);
  }

  /** A task's state as it was restored. Undefined if an earlier attempt to open the task has changed the log. */
  stateOf(task: number, time: StateTime): TaskState | undefined {
    const { log, reader, context } = this;
    if ([...(log.tables.get(task)?.values() ?? [])].some(({ changed }) => changed)) return undefined;
    context.cache.used -= this.states.get(task)?.reading().memoryBytes ?? 0;
    const state = new TaskState(task, time, { ...context, log, reader });
    this.states.set(task, state);
    for (const store of state.stores.values()) {
      for (const [key, found] of this.unclaimed?.get(store.table) ?? []) store.admit(key, found);
      this.unclaimed?.delete(store.table);
    }
    return state;
  }

  /** Call once all its tasks are open. */
  start(): void {
    this.running = true;
    this.wake();
  }

  /** Gives its room in the cache back. */
  close(): void {
    const { cache } = this.context;
    this.stopped = true;
    if (cache.users.delete(this)) cache.used -= this.sum((state) => state.reading().memoryBytes);
  }

  writeBack(keptBytes?: number): void {
    this.writeEach(({ journal }) => {
      if (keptBytes !== undefined) journal.release(keptBytes);
      journal.writeUnused();
    });
    this.wake();
  }

  sweep(part: number): void {
    for (const { stores } of this.states.values()) for (const store of stores.values()) store.sweep(part);
  }

  /** Call at a barrier, with no call under way. Afterwards the log has all of the checkpoint, unless it has stopped. */
  save(): void {
    let limit = this.context.cache.batch / 4;
    this.early.barrierPassed(this.context.clock.monotonic());
    this.writeEach((state) => {
      state.beginSave();
      limit -= state.expire(Math.ceil(limit));
      state.journal.writeAll();
    });
    this.expiring = limit <= 0;
    if (!this.stopped) this.log.endCheckpoint();
    this.wake();
  }

  /** The stores that have entries. */
  stores(): StoredStore[] {
    const stores = new Map<string, StoredStore>();
    for (const { ownStores, evolution } of this.states.values())
      for (const store of ownStores)
        if (store.live > 0 && !stores.has(store.name)) stores.set(store.name, evolution.describe(store));
    return [...stores.values()];
  }

  commit(checkpoint: number): void {
    const { log, reader } = this;
    if (this.stopped || checkpoint <= reader.index.committed) return;
    reader.index.committed = checkpoint;
    log.commit(checkpoint);
    untilDiskFault(() => reader.save(this.tasks));
    this.wake();
    if (this.tidied) return;
    // Leftover files go only at the first commit. Until then other shards may borrow those of tasks that moved.
    this.tidied = true;
    this.context.folder.keepOnly([...log.segments.map(({ name }) => name), ...reader.files]);
  }

  /** One task's stores as of the committed checkpoint, less the entries that had expired by `passed`. */
  committedStateOf(task: number, passed: number): StateReader {
    const { reader, log } = this;
    const asOf = reader.index.committed;
    const tables = log.tables.get(task) ?? new Map<string, never>();
    const find = (store: string, key: StateKey): { value: unknown } | undefined => {
      const found = tables.has(store) ? reader.find(tables.get(store)!, key, asOf) : undefined;
      return found?.time !== undefined && found.time <= passed ? undefined : found;
    };
    return {
      stores: [...tables.keys()],
      find,
      keys: (store) => (tables.has(store) ? reader.keysOf(tables.get(store)!, asOf) : []),
    };
  }

  memory(): StateMemory {
    const stores = [...this.states.values()].flatMap(({ stores }) => [...stores.values()]);
    const [largest] = stores.flatMap(({ largest }) => largest ?? []).sort((a, b) => b.cost - a.cost);
    return {
      component: this.context.component,
      bytes: stores.reduce((sum, { memoryBytes }) => sum + memoryBytes, this.indexBytes),
      largest: largest && { store: largest.store.name, key: quote(largest.key), bytes: largest.cost },
    };
  }

  /** Call after a turn of its executor. */
  afterTurn(): void {
    if (this.early.isTimeToLook(this.context.clock.monotonic()) && this.hasTooManyDirty) this.wake();
  }

  /** Has upkeep look for work soon. */
  wake(): void {
    if (this.scheduled || !this.running) return;
    this.scheduled = true;
    this.context.clock.soon(() => {
      this.scheduled = false;
      untilDiskFault(() => this.slice());
    });
  }

  private slice(): void {
    const { clock } = this.context;
    const endsAt = clock.monotonic() + (this.hasTooManyDirty ? EARLY_SLICE_MS : SLICE_MS);
    for (let steps = 1; this.step(); steps++)
      if (steps === SLICE_STEPS || clock.monotonic() >= endsAt) return this.wake();
  }

  /** False if there was nothing to do. */
  private step(): boolean {
    const { reader, log, context } = this;
    if (this.stopped) return false;
    if (!this.backedUp && this.hasTooManyDirty && this.writeSome()) return true;
    if (reader.uses > this.indexUse.uses) this.indexUse = { uses: reader.uses, checkpoint: log.checkpoint };
    const needsIndex =
      context.cache.isFilling || log.checkpoint <= this.indexUse.checkpoint + INDEXED_CHECKPOINTS;
    if (needsIndex && !reader.index.isCrowded && reader.indexSome()) return true;
    if (this.expiring) {
      let limit = Math.ceil(context.cache.batch / 16);
      for (const state of this.states.values()) if (limit > 0) limit -= state.expire(limit);
      this.expiring = limit === 0;
    }
    return [reader.index.merge(), !this.backedUp && this.compactor.step(), this.expiring].includes(true);
  }

  private get hasTooManyDirty(): boolean {
    const { cache, clock } = this.context;
    return this.dirtyEntries > 2 * cache.batch + this.early.writableInTime(clock.monotonic());
  }

  /** Writes a step's worth of changed entries. False if calls are using them all. */
  private writeSome(): boolean {
    const limit = Math.ceil(this.context.cache.batch / 8);
    let written = 0;
    this.writeEach(({ journal }) => {
      const before = journal.dirty.length;
      if (written < limit) journal.writeUnused(limit - written);
      written += before - journal.dirty.length;
    });
    return written > 0;
  }

  private writeEach(write: (state: TaskState) => void): void {
    for (const state of this.states.values()) {
      try {
        write(state);
      } catch (error) {
        if (error instanceof DiskFault) throw error;
        if (!this.stopped) this.context.onUnsavable(state.task, error);
        this.stopped = true;
      }
    }
  }

  private sum(pick: (state: TaskState) => number): number {
    return sum(this.states.values(), pick);
  }
}
