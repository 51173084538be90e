import type { StateOptions } from '../../api/state.js';
import type { StoredStore } from '../../cluster/stores/manifest.js';
import { objectionTo } from '../../cluster/stores/store-changes.js';
import { checkCount } from '../../values/count.js';
import { fatal, messageOf } from '../../values/errors.js';
import { quote } from '../../values/names.js';
import { ABSENT } from './entry.js';
import type { StateTime, Store } from './store.js';

const MAX_VERSION = 1_000_000;

/** What is stored about one of a task's stores. Checkpoints of 0.1.0 have none. */
interface StoreSchema extends Pick<StoredStore, 'version' | 'layout' | 'lazy'> {
  /** Whether its entries have expiries. Undefined if that is not known. */
  readonly expires?: boolean | undefined;
  /** Whether those are in event time. Code that no longer has a ttl may no longer go by that. */
  readonly inEventTime?: boolean | undefined;
  /** Its records stay in the log for a while, so readers have to be told that it is gone. */
  readonly dropped?: boolean | undefined;
}

const NO_SCHEMA: StoreSchema = { version: 1, lazy: true };

/** Brings one task's stores into line with the code that opens them. */
export class Evolution {
  private readonly opened = new Set<Store>();
  private prepared = false;

  constructor(
    private readonly component: string,
    /** The schemas, by the stores' names. */
    private readonly schemas: Store,
    private readonly time: StateTime,
    /** Says that a long pass is getting on. */
    private readonly progress: () => void,
  ) {}

  describe(store: Store): StoredStore {
    const { version, layout, lazy } = this.schemaOf(store);
    return { component: this.component, name: store.name, version, layout, lazy };
  }

  /** Migrates the store, the first time that it is opened. */
  open(store: Store, { version = 1, layout, migrate }: StateOptions): void {
    if (this.opened.has(store)) return;
    checkCount(`the version of the state "${store.name}"`, version, MAX_VERSION);
    const schema = this.schemaOf(store);
    if (store.live > 0) {
      const objection = objectionTo(this.describe(store), {
        version,
        layout,
        migrates: migrate !== undefined,
      });
      if (objection) throw fatal(objection);
      if (version > schema.version)
        this.migrate(store, (old) => migrate!(old, schema.version, schema.layout));
    }
    const expires = store.live > 0 ? schema.expires : store.ttlMs !== undefined;
    const inEventTime = store.ttlMs === undefined ? schema.inEventTime : this.time.eventTime;
    this.schemas.setForGood(store.name, { version, layout, lazy: this.prepared, expires, inEventTime });
    this.opened.add(store);
  }

  /** Call once `prepare` has returned. New code may not leave behind a store that the old code opened there. */
  endPrepare(stores: readonly Store[], isNewCode: boolean): void {
    this.prepared = true;
    for (const store of isNewCode ? stores : []) {
      const objection =
        store.live > 0 && !this.opened.has(store) && objectionTo(this.describe(store), undefined);
      if (objection) throw fatal(objection);
    }
  }

  /** Has a ttl that was added count from now, and ends the expiries of one that was removed. */
  applyTtls(): void {
    const now = this.time.passed();
    for (const store of this.opened) {
      const { ttlMs } = store;
      const schema = this.schemaOf(store);
      const expires = ttlMs !== undefined;
      if (expires === schema.expires || (expires && !Number.isFinite(now))) continue;
      const expiredBy = schema.inEventTime ? (this.time.watermark ?? now) : now;
      for (const entry of store.liveEntries()) {
        const { value, expiresAt } = entry;
        if (expires && expiresAt === undefined) store.replace(entry, value, now + ttlMs);
        if (!expires && expiresAt !== undefined)
          store.replace(entry, expiresAt > expiredBy ? value : ABSENT, undefined);
        this.progress();
      }
      this.schemas.setForGood(store.name, { ...schema, expires });
    }
  }

  drop(store: Store): void {
    for (const entry of store.liveEntries()) {
      store.replace(entry, ABSENT, undefined);
      this.progress();
    }
    this.schemas.setForGood(store.name, { ...NO_SCHEMA, dropped: true });
  }

  private schemaOf({ name }: Store): StoreSchema {
    return (this.schemas.peek(name) as StoreSchema | undefined) ?? NO_SCHEMA;
  }

  private migrate(store: Store, migrate: (old: unknown) => unknown): void {
    for (const { key, value, expiresAt } of store.liveEntries()) {
      let migrated: unknown;
      try {
        migrated = migrate(value);
        if (migrated instanceof Promise) throw new Error('it is async: return the new value');
        if (migrated === undefined && value !== undefined)
          throw new Error('it returned nothing: return the new value');
      } catch (cause) {
        // The keys and names of windows' stores mean nothing to a user.
        const what = store.name.startsWith('window-')
          ? 'a window'
          : `${quote(key)} of the state "${store.name}"`;
        throw fatal(`migrate failed on ${what}: ${messageOf(cause)}`, { cause });
      }
      store.setForGood(key, migrated, expiresAt);
      store.find(key)!.savable();
      this.progress();
    }
  }
}
