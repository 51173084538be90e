import { digestOf } from '../bundle/format.js';
import type { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import type { StoredBundle } from '../cluster/stores/submission.js';
import type { Slot, TopologyRecord, Version } from '../cluster/stores/topology-record.js';
import { neededIn } from './assignments.js';
import type { Host, WorkerSpec } from './host.js';

/** Gets a topology's code onto the host, once however many slots need it. */
export class Launcher {
  private readonly installing = new Map<string, Promise<void>>();
  private prefetched = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly host: Host,
  ) {}

  /** Installs the code, and resolves to the spec of a new worker for the slot. */
  async prepare(record: TopologyRecord, { supervisor, slot }: Slot): Promise<WorkerSpec> {
    const { bundle, graph } = this.catalog.submissionOf(record) ?? {};
    if (!bundle) throw new Error('its submission cannot be read; kill the topology and submit it again');
    const { digest } = bundle;
    await this.fetch(bundle);
    const { name: cluster, random } = this.cluster;
    const { name: topology, run, submission } = record;
    const memoryLimitBytes = this.host.memoryLimitFor?.(
      neededIn(record, graph, { supervisor, slot }).memoryBytes,
    );
    return {
      cluster,
      topology,
      run,
      submission,
      supervisor,
      slot,
      token: random.id(),
      digest,
      memoryLimitBytes,
    };
  }

  /** Fetches the code of these updates, once each, while the old code drains. */
  prefetch(updates: readonly Version[]): void {
    const bundles = updates.flatMap((update) => this.catalog.submissionOf(update)?.bundle ?? []);
    // What goes wrong here goes wrong again at the launch, which reports it.
    for (const bundle of bundles) if (!this.prefetched.has(bundle.object)) this.fetch(bundle).catch(() => {});
    this.prefetched = new Set(bundles.map(({ object }) => object));
  }

  private fetch(bundle: StoredBundle): Promise<void> {
    const { digest } = bundle;
    const installed =
      this.installing.get(digest) ?? this.install(bundle).finally(() => this.installing.delete(digest));
    this.installing.set(digest, installed);
    return installed;
  }

  private async install({ object, digest }: StoredBundle): Promise<void> {
    if (await this.host.hasCode(digest)) return;
    const bytes = await this.cluster.bundles.get(object);
    if (!bytes)
      throw new Error('its bundle is not in the object store; kill the topology and submit it again');
    if (digestOf(bytes) !== digest) {
      throw new Error('its stored bundle does not match the digest; kill the topology and submit it again');
    }
    await this.host.installCode(digest, bytes);
  }
}
