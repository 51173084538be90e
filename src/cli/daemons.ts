import { homedir, hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MAX_NAME_LENGTH } from '../values/limits.js';
import { checkName } from '../values/names.js';
import { checkBundle } from '../bundle/format.js';
import { counted } from '../values/quantities.js';
import { serverList } from '../transport/nats/server-address.js';
import { openCluster, type Cluster } from '../cluster/cluster.js';
import { outlastOtherVersions } from '../cluster/other-versions.js';
import { Nimbus } from '../nimbus/nimbus.js';
import { sleep } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import { systemLog } from '../platform/log.js';
import { systemPlatform, type Platform } from '../platform/platform.js';
import { openProcessHost } from '../supervisor/process-host.js';
import { Supervisor } from '../supervisor/supervisor.js';
import { accessOf, type NatsTarget } from '../transport/nats/access.js';
import { connectNats } from '../transport/nats/connect.js';
import { hasFault } from '../transport/transport.js';
import { checkDashboardFlags, startDashboard, type DashboardFlags } from './dashboard.js';
import { Health, type HealthFlags } from './health.js';
import { limitsOf, offerOf, type ResourceFlags } from './host-resources.js';
import type { ClusterFlags } from './options.js';
import { startUnlessStopped } from './signals.js';
import { notify, print } from './terminal.js';

export const WORKER_SCRIPT = fileURLToPath(new URL('../worker/main.js', import.meta.url));
const REJOIN_MS = 1000;

export interface DaemonFlags extends ClusterFlags, HealthFlags {
  readonly insecure?: boolean | undefined;
  readonly replicas?: number | undefined;
  /** Under `dev`, the environment's credentials are meant for another server, and every topology fits. */
  readonly dev?: boolean | undefined;
}

export interface SupervisorFlags extends DaemonFlags, ResourceFlags {
  readonly id?: string | undefined;
  readonly dir?: string | undefined;
}

export async function runNimbus(flags: DaemonFlags & DashboardFlags): Promise<void> {
  const running = await startUnlessStopped(() => startNimbus(flags, systemPlatform(systemLog())));
  if (!running) return;
  const { nimbus, notice, first, second } = running;
  await print([...notice, `Nimbus is ready in cluster ${flags.cluster}`]);
  await first;
  await Promise.race([nimbus.stop(), second]);
}

export async function runSupervisor(flags: SupervisorFlags): Promise<void> {
  const id = checkName('supervisor', flags.id ?? idOfHost(hostname()));
  const dir = flags.dir ?? join(homedir(), '.natstorm', checkName('cluster', flags.cluster), id);
  const platform = systemPlatform(systemLog());
  const running = await startUnlessStopped(() => startSupervisor({ ...flags, id, dir }, platform));
  if (!running) return;
  const { supervisor, first, second } = running;
  await print(`supervisor ${id} is ready in cluster ${flags.cluster}, with ${counted(flags.slots, 'slot')}`);
  await first;
  notify('handing work over: signal again to stop the workers now');
  await Promise.race([supervisor.leave(), second]);
  await supervisor.stop();
}

/** `notice` says where the dashboard is, if there is one. */
export async function startNimbus(
  flags: DaemonFlags & DashboardFlags,
  platform: Platform,
): Promise<{ nimbus: Nimbus; cluster: Cluster; notice: string[] }> {
  checkDashboardFlags(flags);
  const health = await Health.serving(flags);
  const cluster = await joinCluster('natstorm nimbus', flags, platform);
  health.ofNimbus(cluster);
  await outlastOtherVersions(cluster);
  const notice: string[] = [];
  // Before Nimbus starts, so that a port that is taken leaves no lease to run out.
  if (flags.dev || flags.uiPort !== undefined) {
    const { uiPort, uiHost, uiName } = flags;
    const setup = { target: targetOf(flags), cluster: flags.cluster, uiPort, uiHost, uiName };
    notice.push(await startDashboard(setup, platform.log));
  }
  const nimbus = new Nimbus(cluster, { host: hostname(), pid: process.pid, checkBundle });
  await nimbus.start();
  return { nimbus, cluster, notice };
}

export async function startSupervisor(
  flags: SupervisorFlags & { readonly id: string; readonly dir: string },
  platform: Platform,
): Promise<{ supervisor: Supervisor; cluster: Cluster }> {
  const { id, slots, dir } = flags;
  const limits = limitsOf(flags);
  const offer = flags.dev ? undefined : offerOf(flags);
  const health = await Health.serving(flags);
  const cluster = await joinCluster(`natstorm supervisor ${id}`, flags, platform);
  health.ofSupervisor(cluster, id);
  await outlastOtherVersions(cluster);
  const host = await openProcessHost(
    { folder: resolve(dir), workerScript: WORKER_SCRIPT, ...targetOf(flags), ...limits },
    platform,
  );
  const supervisor = new Supervisor(cluster, { id, slots, host, offer });
  await supervisor.start();
  return { supervisor, cluster };
}

export function idOfHost(host: string): string {
  return (
    host
      .replace(/[^\w-]/g, '-')
      .replace(/^_+/, '')
      .slice(0, MAX_NAME_LENGTH) || 'host'
  );
}

export function targetOf(flags: DaemonFlags): NatsTarget {
  return { servers: serverList(flags.nats), access: flags.dev ? {} : accessOf(flags) };
}

/** Waits for NATS, and for enough of its servers to hold the stores. */
export async function joinCluster(name: string, flags: DaemonFlags, platform: Platform): Promise<Cluster> {
  const options = { ...targetOf(flags), name, requireAuthOffLoopback: !flags.insecure };
  const transport = await connectNats({ ...options, waitForServer: true }, platform);
  for (;;) {
    try {
      return await openCluster(transport, platform, { name: flags.cluster, replicas: flags.replicas });
    } catch (error) {
      if (!hasFault(error, 'unavailable')) throw error;
      platform.log.warn(`still waiting for JetStream: ${messageOf(error)}`);
    }
    await sleep(platform.clock, REJOIN_MS);
  }
}
