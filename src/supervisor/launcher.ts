import { digestOf } from '../bundle/format.js';
import type { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import type { StoredBundle } from '../cluster/submission.js';
import type { Slot, TopologyRecord } from '../cluster/topology-record.js';
import type { Host, WorkerOrder } from './host.js';

/** Gets a topology's code onto the host, once however many slots need it. */
export class Launcher {
  private readonly installing = new Map<string, Promise<void>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly host: Host,
  ) {}

  /** Resolves to an order that the host is ready to carry out. */
  async prepare(record: TopologyRecord, { supervisor, slot }: Slot): Promise<WorkerOrder> {
    const bundle = this.catalog.submissionOf(record)?.bundle;
    if (!bundle) throw new Error('its submission cannot be read; kill the topology and submit it again');
    const { digest } = bundle;
    const installed =
      this.installing.get(digest) ?? this.install(bundle).finally(() => this.installing.delete(digest));
    this.installing.set(digest, installed);
    await installed;
    const { name: cluster, random } = this.cluster;
    return { cluster, topology: record.name, run: record.run, supervisor, slot, token: random.id(), digest };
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
