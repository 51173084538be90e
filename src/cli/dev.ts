import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { checkName } from '../values/names.js';
import { counted } from '../values/quantities.js';
import { serverList } from '../transport/nats/server-address.js';
import { DEFAULT_CLUSTER, type Cluster } from '../cluster/cluster.js';
import type { Nimbus } from '../nimbus/nimbus.js';
import { messageOf } from '../values/errors.js';
import { systemLog } from '../platform/log.js';
import { startNatsServer, type NatsServer } from '../platform/nats-server.js';
import { systemPlatform } from '../platform/platform.js';
import type { Supervisor } from '../supervisor/supervisor.js';
import { startNimbus, startSupervisor } from './daemons.js';
import type { DashboardFlags } from './dashboard.js';
import type { ClusterFlags } from './options.js';
import { stopRequests } from './signals.js';
import { notify, print } from './terminal.js';

export interface DevFlags extends ClusterFlags, DashboardFlags {
  readonly supervisors: number;
  readonly slots: number;
  readonly port: number;
  readonly dir?: string | undefined;
}

/** Runs a whole cluster until it is signalled, and leaves no process behind. */
export async function runDev(flags: DevFlags): Promise<void> {
  if (flags.nats) throw new Error('dev starts a server of its own: use --port in place of --nats');
  checkName('cluster', flags.cluster);
  const { first } = stopRequests(['SIGINT', 'SIGTERM', 'SIGHUP']);
  const folder = flags.dir ? resolve(flags.dir) : await mkdtemp(join(tmpdir(), 'natstorm-dev-'));
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const server = await startServer(flags.port, join(folder, 'nats'));
    try {
      await runDaemons(flags, server, folder, first);
    } finally {
      await server.stop();
    }
  } finally {
    if (!flags.dir) await rm(folder, { recursive: true, force: true });
  }
}

async function startServer(port: number, storeDir: string): Promise<NatsServer> {
  try {
    // Detached, so that it outlasts a Ctrl-C for as long as the workers need it.
    return await startNatsServer({ port, storeDir, detached: true });
  } catch (error) {
    if (!messageOf(error).includes('address already in use')) throw error;
    throw new Error(`port ${port} is taken: stop what listens there, or choose another with --port`, {
      cause: error,
    });
  }
}

async function runDaemons(
  flags: DevFlags,
  server: NatsServer,
  folder: string,
  stopAsked: Promise<unknown>,
): Promise<void> {
  const { cluster, slots, uiPort } = flags;
  const nats = server.url;
  const shared = { nats, cluster, dev: true };
  const log = systemLog();
  const supervisors: Supervisor[] = [];
  const joined: Cluster[] = [];
  let nimbus: Nimbus | undefined;
  try {
    const started = await startNimbus({ ...shared, uiPort }, systemPlatform(log));
    nimbus = started.nimbus;
    joined.push(started.cluster);
    for (let n = 1; n <= flags.supervisors; n++) {
      const id = `dev-${n}`;
      const dir = join(folder, cluster, id);
      const added = await startSupervisor({ ...shared, id, slots, dir }, systemPlatform(log));
      supervisors.push(added.supervisor);
      joined.push(added.cluster);
    }
    await print(readyLines(flags, nats, folder, started.notice));
    const serverDied = await Promise.race([server.exited.then(() => true), stopAsked.then(() => false)]);
    if (serverDied) throw new Error(`nats-server (pid ${server.pid}) has exited: start dev again`);
    notify('stopping');
  } finally {
    // Nimbus goes first, or it would move work onto the supervisors that have yet to stop.
    await nimbus?.stop();
    await Promise.all(supervisors.map((supervisor) => supervisor.stop()));
    // Or each would warn of an outage as the server stops.
    await Promise.all(joined.map((one) => one.close()));
  }
}

function readyLines(
  { cluster, supervisors, slots }: DevFlags,
  url: string,
  folder: string,
  notice: readonly string[],
): string[] {
  const isDefault = !process.env.NATS_CONTEXT && serverList(undefined).join() === url;
  const natsFlag = isDefault ? '' : ` --nats ${url}`;
  const clusterFlag = cluster === DEFAULT_CLUSTER ? '' : ` --cluster ${cluster}`;
  return [
    `the cluster is ready at ${url}: Nimbus, and ${counted(supervisors, 'supervisor')} with ${counted(slots, 'slot')} each`,
    `workers' logs are under ${join(folder, cluster)}`,
    ...notice,
    `submit a topology from another terminal: natstorm submit FILE${natsFlag}${clusterFlag}`,
    'press Ctrl-C to stop',
  ];
}
