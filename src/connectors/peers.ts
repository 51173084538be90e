/**
 * A connector's peer package, such as `pg`, belongs to the user's project, and a worker's host need not have
 * it. So it travels in the bundle, which hands it over before any of the user's code can call the connector.
 */
import { createRequire } from 'node:module';

const peers = new Map<string, unknown>();

export function supplyPeer(name: string, exports: unknown): void {
  peers.set(name, exports);
}

/** With no bundle, as in a unit test, it is the package that is installed beside natstorm. */
export function peer(name: string): unknown {
  if (!peers.has(name)) peers.set(name, createRequire(import.meta.url)(name));
  return peers.get(name);
}
