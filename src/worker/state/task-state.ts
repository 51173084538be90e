import { parseDuration } from '../../values/duration.js';
import { MAX_WINDOW_MS } from '../../values/limits.js';
import { checkName } from '../../values/names.js';
import type { StateOptions } from '../../api/state.js';
import type { StateReading } from '../../cluster/messages/watch.js';
import type { ChainedChanges } from '../../cluster/stores/checkpoints.js';
import { sum } from '../../values/sum.js';
import type { SystemStore } from '../../cluster/stores/manifest.js';
import { isBookkeeping } from '../../api/operator-stores.js';
import type { Backing } from './cached-entries.js';
import { ABSENT } from './entry.js';
import { Evolution } from './evolution.js';
import { Journal } from './journal.js';
import { Store, type StateTime } from './store.js';

export interface TaskStateContext extends Backing {
  readonly component: string;
  /** Says that a long pass is getting on. */
  progress(): void;
}

/** All that one task keeps in checkpoints. */
export class TaskState {
  readonly journal = new Journal();
  readonly stores = new Map<string, Store>();
  readonly evolution: Evolution;
  /** Entries that had expired by this time may be deleted. */
  private expiredBy = -Infinity;

  constructor(
    readonly task: number,
    readonly time: StateTime,
    private readonly context: TaskStateContext,
  ) {
    for (const name of context.log.tables.get(task)?.keys() ?? []) this.store(name);
    this.evolution = new Evolution(context.component, this.system('__stores'), time, () =>
      context.progress(),
    );
  }

  /** Those of the user's code, or of an operator. */
  get ownStores(): Store[] {
    return [...this.stores.values()].filter(({ name }) => !name.startsWith('__'));
  }

  /** Takes over what 0.1.0 stored. It is all written anew. */
  async adopt(chain: AsyncIterable<ChainedChanges>): Promise<void> {
    for await (const { store: name, keys, values, expiries, deleted } of chain) {
      const store = this.store(name);
      keys.forEach((key, index) => store.setForGood(key, values[index], expiries[index] ?? undefined));
      for (const key of deleted) store.deleteForGood(key);
    }
  }

  /** Behind `task.state`. */
  open(name: string, options: StateOptions = {}): Store {
    const { ttl } = options;
    const store = this.store(checkName('state', name));
    if (ttl !== undefined) store.ttlMs = parseDuration(ttl, `the ttl of the state "${name}"`, MAX_WINDOW_MS);
    this.evolution.open(store, options);
    return store;
  }

  system(name: SystemStore): Store {
    return this.store(name);
  }

  /** Drops the chosen stores, also those that were opened and never written to. */
  drop(isChosen: (store: string) => boolean): void {
    const names = new Set([...this.stores.keys(), ...(this.system('__stores').keys() as Iterable<string>)]);
    for (const name of names) if (isChosen(name)) this.evolution.drop(this.store(name));
  }

  /** Runs the task's `prepare`. */
  async prepare(hook: () => Promise<void>, isNewCode: boolean): Promise<void> {
    await this.journal.pinning(hook);
    this.evolution.endPrepare(this.ownStores, isNewCode);
    this.evolution.applyTtls();
  }

  /** Throws if the call has left something that a checkpoint could not hold. */
  checkCall(): void {
    for (const entry of this.journal.changedInCall()) if (entry.value !== ABSENT) entry.savable();
  }

  /** Call at a barrier. What has expired may go from now on, apart from what a timer that has yet to fire may read. */
  beginSave(): void {
    const passed = this.time.passed();
    this.journal.endCall();
    this.evolution.applyTtls();
    this.expiredBy = Math.min(passed, this.earliestTimer());
  }

  /** Deletes up to `limit` expired entries. Returns how many. */
  expire(limit: number): number {
    let deleted = 0;
    for (const store of this.stores.values()) deleted += store.expire(this.expiredBy, limit - deleted);
    return deleted;
  }

  reading(): Omit<StateReading, 'diskBytes'> {
    const { stores } = this;
    const ownStores = this.ownStores.filter(({ name }) => !isBookkeeping(name));
    return {
      keys: sum(ownStores, ({ live }) => live),
      memoryBytes: sum(stores.values(), ({ memoryBytes }) => memoryBytes),
      reads: sum(ownStores, ({ reads }) => reads),
      misses: sum(ownStores, ({ misses }) => misses),
    };
  }

  /** About how many bytes its entries take in a checkpoint. */
  get storedBytes(): number {
    return [...this.stores.values()].reduce((sum, { table }) => sum + table.bytes, 0);
  }

  private readonly earliestTimer = (): number => this.stores.get('__timers')?.earliest()?.at ?? Infinity;

  private store(name: string): Store {
    const { context, stores } = this;
    const known = stores.get(name);
    if (known) return known;
    const holdsTimes = name === '__timers' || name === '__holds';
    const store = new Store(
      context.log.tableOf(this.task, name),
      this.journal,
      context,
      holdsTimes,
      this.time,
      this.earliestTimer,
    );
    stores.set(name, store);
    return store;
  }
}
