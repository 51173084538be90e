import { buildBlueprint } from '../../graph/blueprint.js';
import type { Topology } from '../../api/topology.js';
import { digestOf } from '../../bundle/format.js';
import type { TopologyBundle } from '../../client/submit-request.js';
import type { CodeSource } from '../local-host.js';

/** Hands workers a topology's definition itself. Its "bundle" is only a ticket for it. */
export class Definitions implements CodeSource {
  private readonly byDigest = new Map<string, Topology>();

  /** Throws if the topology is not valid. */
  bundle(topology: Topology, args: Readonly<Record<string, string>> = {}): TopologyBundle {
    const { name, workers, graph } = buildBlueprint(topology, args);
    const bytes = Buffer.from(`definition ${this.byDigest.size}`);
    this.byDigest.set(digestOf(bytes), topology);
    return { name, workers, graph, args, bytes };
  }

  has(digest: string): boolean {
    return this.byDigest.has(digest);
  }

  async install(): Promise<void> {
    throw new Error('this cluster runs definitions, not bundles');
  }

  folderOf(): string {
    return '';
  }

  async load(digest: string): Promise<unknown> {
    return this.byDigest.get(digest);
  }
}
