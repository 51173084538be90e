import { hostname } from 'node:os';
import { toJson } from '../values/json.js';
import { contentsDigest } from '../bundle/format.js';
import type { LogLine } from '../client/log-line.js';
import { bundleFile, type TopologyFile } from '../client/submit-request.js';
import { warningsOf } from '../graph/validate.js';
import { systemLog } from '../platform/log.js';
import { systemPlatform } from '../platform/platform.js';
import { openReplicaHost } from '../replica/host.js';
import { relayLog } from '../replica/log-relay.js';
import type { ServedCode } from '../replica/release.js';
import { Replica } from '../replica/replica.js';
import { idOfHost, joinCluster, startNimbus, targetOf, WORKER_SCRIPT, type DaemonFlags } from './daemons.js';
import type { DashboardFlags } from './dashboard.js';
import { Health } from './health.js';
import { limitsOf, offerOf, type ResourceFlags } from './host-resources.js';
import { startUnlessStopped } from './signals.js';
import { notify, print } from './terminal.js';
import { logLines } from './watch-display.js';

export interface ServeFlags
  extends
    Omit<DaemonFlags, 'cluster'>,
    Omit<ResourceFlags, 'slots'>,
    DashboardFlags,
    Pick<ServedCode, 'revision' | 'rewind' | 'dropState' | 'from'> {
  /** By default, the topology's name. */
  readonly cluster: string | undefined;
  readonly dir?: string | undefined;
}

/** Runs one replica of a job until it is signalled. `version` is natstorm's. */
export async function runServe(source: TopologyFile, flags: ServeFlags, version: string): Promise<void> {
  const running = await startUnlessStopped(() => start(source, flags, version));
  if (!running) return;
  const { replica, relay, nimbus, first, second } = running;
  await first;
  notify('handing work over: signal again to stop the worker now');
  await Promise.race([replica.leave(), second]);
  await replica.stop();
  // Last, since the last replica has no other Nimbus to move its work.
  await Promise.race([nimbus.stop(), second]);
  await relay.stop();
}

async function start(source: TopologyFile, given: ServeFlags, version: string) {
  const limits = limitsOf({ ...given, slots: 1 });
  const offer = offerOf({ ...given, slots: 1 });
  const health = await Health.serving(given, { probes: true });
  const code = await readCode(source, given, version);
  const flags = { ...given, cluster: given.cluster ?? code.name };
  const platform = systemPlatform(systemLog());
  for (const warning of warningsOf(code.graph)) platform.log.warn(warning);

  const cluster = await joinCluster(`natstorm replica of ${code.name}`, flags, platform);
  const { id, host } = await openReplicaHost(cluster, {
    folder: flags.dir,
    machine: idOfHost(hostname()),
    workerScript: WORKER_SCRIPT,
    ...targetOf(flags),
    ...limits,
  });
  const replica = new Replica(cluster, code, { id, host, offer });
  health.ofReplica(cluster, id, () => replica.problem);
  const relay = await relayLog(platform, host.logs!, { topology: code.name, supervisor: id }, printLog);
  const { nimbus, notice } = await startNimbus({ ...flags, healthPort: undefined }, platform);
  try {
    await replica.start();
  } catch (error) {
    await nimbus.stop();
    throw error;
  }
  await print([
    ...notice,
    `replica ${id} has started: see "natstorm status ${code.name} --cluster ${flags.cluster}"`,
  ]);
  return { replica, relay, nimbus };
}

async function readCode(source: TopologyFile, flags: ServeFlags, version: string): Promise<ServedCode> {
  const { revision, rewind, dropState, from } = flags;
  const bundle = await bundleFile(source);
  const fingerprint = `${version} ${await contentsDigest(bundle.bytes)}`;
  return { ...bundle, fingerprint, revision, rewind, dropState, from };
}

function printLog(lines: LogLine[]): Promise<void> {
  return print(lines.flatMap((line) => (process.stdout.isTTY ? logLines(line) : toJson(line))));
}
