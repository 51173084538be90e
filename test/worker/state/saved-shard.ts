import { EMPTY_MANIFEST, nextManifest, taskSetOf } from '../../../src/cluster/stores/manifest.js';
import { MemoryDisk } from '../../../src/platform/memory-disk.js';
import { seededRandom } from '../../../src/platform/random.js';
import { StateCache } from '../../../src/worker/state/cache.js';
import { Folder } from '../../../src/worker/state/log/folder.js';
import { Shard } from '../../../src/worker/state/shard.js';

export const TTL_MS = 50;

/** One executor's state on a disk in memory, and the checkpoint that it last committed. */
export class SavedShard {
  now = 0;
  /** The clock that upkeep goes by. */
  elapsedMs = 0;
  readonly disk = new MemoryDisk();
  readonly cache: StateCache;
  readonly blobs = new Map<string, Buffer>();
  readonly faults = [];
  manifest = EMPTY_MANIFEST;
  fetched = 0;
  shard: Shard;
  private readonly random = seededRandom(1);
  private checkpoint = 0;
  private upkeep = [];
  private saved;

  constructor(cacheBytes = 2 ** 30, heap?) {
    this.cache = new StateCache(cacheBytes, heap);
  }

  get bytes() {
    return this.manifest.segments.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  state(task = 0) {
    return this.shard.states.get(task);
  }

  open(name = 'plain', task = 0) {
    return this.state(task).open(name, name === 'expiring' ? { ttl: `${TTL_MS}ms` } : {});
  }

  async restore(tasks = [0], slot = 0) {
    this.shard?.close();
    this.saved = undefined;
    const fetch = async ({ name }) => (this.fetched++, this.blobs.get(name));
    const { checkpoint, manifest } = this;
    this.shard = await Shard.open(
      {
        checkpoint,
        tasks,
        segments: manifest.segments,
        seed: this.random.int32(),
        fetch,
        pause: async () => {},
      },
      {
        component: 'keep',
        folder: new Folder(this.disk, `/state/run.${slot}/keep.${tasks[0]}`),
        cache: this.cache,
        clock: { soon: (work) => this.upkeep.push(work), monotonic: () => this.elapsedMs },
        newName: () => this.random.id(),
        progress() {},
        onDiskFault: (fault) => this.faults.push(fault),
        onUnsavable(_task, error) {
          throw error;
        },
      },
    );
    for (const task of tasks) this.shard.stateOf(task, { now: () => this.now, passed: () => this.now });
    this.shard.start();
    return this;
  }

  /** Lets upkeep run for so many slices. */
  rest(slices = Infinity) {
    while (slices-- > 0 && this.upkeep.length > 0) this.upkeep.shift()();
  }

  /** A barrier. Returns the bytes written. */
  barrier() {
    const { shard } = this;
    const checkpoint = this.checkpoint + 1;
    shard.save();
    const tasks = taskSetOf(shard.tasks);
    const { segments, context } = shard.log;
    const added = segments
      .filter((one) => one.checkpoint === checkpoint && one.droppedIn > checkpoint)
      .map(({ name, bytes, crc }) => ({
        name,
        component: 'keep',
        stamp: [checkpoint, 0],
        bytes,
        crc,
        tasks,
      }));
    for (const { name, bytes } of added)
      this.blobs.set(name, context.folder.read(name, 0, Buffer.alloc(bytes)));
    const dropped = segments.filter(({ droppedIn }) => droppedIn === checkpoint).map(({ name }) => name);
    this.saved = { component: 'keep', state: { tasks, added, dropped, stores: [] } };
    return added.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  get isSaving() {
    return this.saved !== undefined;
  }

  commit() {
    this.manifest = nextManifest(this.manifest, [this.saved]);
    this.saved = undefined;
    this.shard.commit(++this.checkpoint);
  }

  save() {
    const written = this.barrier();
    this.commit();
    this.rest();
    return written;
  }
}
