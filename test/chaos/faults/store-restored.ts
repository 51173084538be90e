import { cpSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isAlive } from '../../support/cli-process.js';
import { TestNatsServer } from '../../support/nats-server.js';
import type { RealCluster } from '../../support/real-cluster.js';
import type { Fault } from '../fault.js';
import { flawsIn } from '../pipeline/audit.js';
import { AuditedPipeline, SINKS } from '../pipeline/audited-pipeline.js';
import { expectOnly } from '../watched-topology.js';

/** Copies a server's store. Returns what puts the copy back, for when the server is down. */
function backUp(server: TestNatsServer) {
  const [store, copy] = ['jetstream', 'backup'].map((name) => join(server.folder, name));
  server.freeze();
  try {
    cpSync(store, copy, { recursive: true });
  } finally {
    server.thaw();
  }
  return () => {
    rmSync(store, { recursive: true });
    renameSync(copy, store);
  };
}

type GoBack = (cluster: RealCluster, pipeline: AuditedPipeline, restore: () => void) => Promise<void>;

function restored(name: string, how: string, goBack: GoBack): Fault {
  return {
    name,
    claim: `when the store goes back in time ${how}, each sink that is ahead stops, and has no gap after skip`,
    async run({ cluster, full, pick }) {
      // Streams on the cluster's own server go back with it, so their sink is not ahead.
      const elsewhere = pick([true, false]) ? await TestNatsServer.start() : undefined;
      const ahead = SINKS.filter((sink) => elsewhere || sink !== 'stream');
      const inflict = async (pipeline: AuditedPipeline) => {
        const older = await pipeline.rows('table');
        await pipeline.flows();
        const restore = backUp(cluster.servers[0]);
        await pipeline.flows(full ? 500 : 200);
        await goBack(cluster, pipeline, restore);
        const at = Date.now();

        await pipeline.status('to stop at every sink that is ahead', ({ stuck }) =>
          ahead.every((sink) =>
            stuck.some(({ component, message }) => component === sink && /lost writes|backup/.test(message)),
          ),
        );
        const ms = Date.now() - at;
        for (const sink of SINKS)
          expectOnly(
            `repeated in the ${sink} before skip`,
            flawsIn(await pipeline.rows(sink), 0).repeated,
            [],
          );

        const [rowsAtStop] = await pipeline.sizes();
        await pipeline.until('to go on after skip', async () => {
          const { stuck } = await pipeline.status();
          for (const sink of new Set(stuck.map(({ component }) => component)))
            if (ahead.some((name) => name === sink)) await cluster.run('skip', pipeline.name, sink);
          return stuck.length === 0 && (await pipeline.sizes())[0] > rowsAtStop;
        });
        const safe = new Set(older.map(({ n }) => n));
        await pipeline.audit((sink, n) => ahead.includes(sink) && !safe.has(n));
        return [{ what: `with the streams ${elsewhere ? 'elsewhere' : 'in it'}, stopped after`, ms }];
      };
      try {
        return await AuditedPipeline.with(cluster, inflict, elsewhere);
      } finally {
        await elsewhere?.stop();
      }
    },
  };
}

export const restoredStopped = restored(
  'restored-stopped',
  'with all stopped',
  async (cluster, _, restore) => {
    await cluster.killAll();
    restore();
    await cluster.restartAll();
  },
);

export const restoredLive = restored(
  'restored-live',
  'under running processes',
  async (cluster, pipeline, restore) => {
    const { workers } = await pipeline.settled();
    const [server] = cluster.servers;
    await server.kill();
    restore();
    await server.restart();
    await pipeline.until(
      'to lose the workers that are ahead',
      () => !workers.some(({ pid }) => isAlive(pid)),
    );
    await pipeline.until('to say what happened', async () =>
      (await cluster.run('errors', pipeline.name)).includes('went back in time'),
    );
  },
);
