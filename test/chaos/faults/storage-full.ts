import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { FLOWING, type Fault } from '../fault.js';
import { AuditedPipeline } from '../pipeline/audited-pipeline.js';
import { persist } from '../pipeline/streams.js';
import { pidsOf, WatchedTopology } from '../watched-topology.js';

const HOG = fileURLToPath(new URL('../hog.ts', import.meta.url));
const LIMIT_BYTES = 48 * 1024 * 1024;
const SMALL_STORE = { server: { config: `jetstream { max_file_store: ${LIMIT_BYTES} }` } };
/** Longer than Nimbus's lease, and than the silence after which it gives a worker up. */
const FULL_MS = 8000;
const OUT_OF_STORAGE = 10023;

export const storageHogged: Fault = {
  name: 'storage-hogged',
  claim:
    'a topology that outgrows JetStream is told so, the others run on exactly, and a purge frees the room',
  setUp: SMALL_STORE,
  run: ({ cluster }) =>
    AuditedPipeline.with(cluster, async (pipeline) => {
      const { client } = cluster;
      const before = await pipeline.settled();
      const hog = new WatchedTopology(cluster, 'hog');
      await client.submit({ file: HOG });
      await hog.until('to be refused for lack of storage', async () =>
        (await client.errors(hog.name)).some(({ message }) => /storage is full/.test(message)),
      );
      await hog.status('to warn of it', ({ storageWarnings }) =>
        storageWarnings.some((text) => /storage/.test(text)),
      );
      await pause(FULL_MS);
      await pipeline.flows();
      assert.deepEqual(
        pidsOf((await pipeline.settled()).workers),
        pidsOf(before.workers),
        'a worker was replaced',
      );

      await cluster.run('kill', hog.name, '--purge', '--drain-limit', '0s');
      await pipeline.until(
        'to have the room back',
        async () => (await pipeline.streams.manager.getAccountInfo()).storage < LIMIT_BYTES / 4,
      );
      await pipeline.audit();
      return [];
    }),
};

export const storageFull: Fault = {
  name: 'storage-full',
  claim:
    "when another program's stream fills JetStream, the status says so, and all goes on exactly afterwards",
  setUp: SMALL_STORE,
  run: ({ cluster }) =>
    AuditedPipeline.with(cluster, async (pipeline) => {
      const { nats, manager } = pipeline.streams;
      await manager.streams.add({ name: 'ballast', subjects: ['ballast'] });
      // Large messages first, then small ones for what room is left.
      for (const bytes of [500_000, 5000, 50]) {
        try {
          for (;;) await nats.jetstream().publish('ballast', new Uint8Array(bytes));
        } catch (error) {
          if (error.api_error?.err_code !== OUT_OF_STORAGE) throw error;
        }
      }
      await pause(FULL_MS);
      await pipeline.status('to say that storage is full', ({ storageWarnings }) =>
        storageWarnings.some((text) => /storage is \d+% full/.test(text)),
      );
      await persist(() => manager.streams.delete('ballast'));
      const at = Date.now();
      await pipeline.flows();
      const ms = Date.now() - at;
      await pipeline.audit();
      return [{ what: `with room, ${FLOWING}`, ms }];
    }),
};
