import { showSize } from '../../values/size.js';
import { TransportError, type ObjectStore } from '../../transport/transport.js';
import { remedies, type Storage } from './storage.js';

export type BundleStore = Omit<ObjectStore, 'usage'>;

/** The store of topologies' code. A bundle may take half of the room that is left, so running topologies keep some. */
export function bundleStore(objects: ObjectStore, storage: Storage): BundleStore {
  return {
    async put(name, bytes) {
      const { limit } = await storage.roomIn('bundles');
      if (2 * bytes.length <= limit.free) return objects.put(name, bytes);
      const remedy = remedies(limit, 'remove a topology with "natstorm kill NAME --purge"');
      throw new TransportError(
        'full',
        `${limit.name} is too full for a bundle of ${showSize(bytes.length)}, with ${showSize(limit.used)} of its ${showSize(limit.limit)} in use: ${remedy}`,
      );
    },
    get: (name) => objects.get(name),
    delete: (name) => objects.delete(name),
    names: () => objects.names(),
  };
}
