import { buildBlueprint } from '../../src/graph/blueprint.js';
import { Client } from '../../src/client/client.js';
import { openCluster } from '../../src/cluster/cluster.js';
import { LocalHost, type CodeSource, type Connection } from '../../src/local/local-host.js';
import { Nimbus } from '../../src/nimbus/nimbus.js';
import { silentLog } from '../../src/platform/log.js';
import { seededRandom } from '../../src/platform/random.js';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';
import { Supervisor } from '../../src/supervisor/supervisor.js';
import { MemoryServer } from '../../src/transport/memory/server.js';
import type { Wire } from '../../src/transport/memory/wire.js';
import type { Row } from '../row.js';
import idleTopology from '../topologies/idle.js';

const SIZES = [4, 16, 64];
const SLOTS = 4;
const [SETTLE_MS, WINDOW_MS] = [10_000, 30_000];

const code: CodeSource = {
  has: () => true,
  install: async () => {},
  folderOf: () => '/',
  load: async () => idleTopology,
};

/** Messages and store calls, in both directions, on all the connections of a simulated idle cluster. */
async function messagesPerWorkerSecond(workers: number): Promise<number> {
  const clock = new SimulatedClock();
  const platform = { clock, random: seededRandom(workers), log: silentLog };
  const server = new MemoryServer({ clock });
  let messages = 0;
  const wire: Wire = {
    carry(_parcel, arrive) {
      messages++;
      arrive();
    },
  };
  const connect = async (): Promise<Connection> => {
    const transport = server.connect(platform, wire);
    return { cluster: await openCluster(transport, platform), close: () => transport.close() };
  };

  const start = async (): Promise<number> => {
    for (let index = 0; index < workers / SLOTS; index++) {
      const options = { id: `host-${index}`, slots: SLOTS, host: new LocalHost(connect, code, {}) };
      await new Supervisor((await connect()).cluster, options).start();
    }
    await new Nimbus((await connect()).cluster, { host: 'nimbus', pid: 1 }).start();
    const args = { executors: String(workers) };
    const { name, graph } = buildBlueprint(idleTopology, args);
    const client = new Client((await connect()).cluster);
    const report = await client.submitBundle({ name, graph, args, workers, bytes: new Uint8Array(1) });
    return report.status === 'active' ? report.workers.length : 0;
  };
  let settled = false;
  const started = start().finally(() => (settled = true));
  const [active] = await Promise.all([started, clock.runUntil(() => settled, 60_000)]);
  if (active !== workers) throw new Error(`${active} of ${workers} simulated workers became active`);

  await clock.advance(SETTLE_MS);
  messages = 0;
  await clock.advance(WINDOW_MS);
  return (messages * 1000) / WINDOW_MS / workers;
}

export const controlTraffic: Row = {
  name: 'control-traffic',
  once: true,
  lines: SIZES.map((size) => ({
    work: `Control messages per worker, ${size} workers, simulated`,
    figure: `of${size}`,
    unit: '/s',
  })),
  async measure() {
    const figures: Record<string, number> = {};
    for (const size of SIZES) figures[`of${size}`] = await messagesPerWorkerSecond(size);
    return figures;
  },
};
