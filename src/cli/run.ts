import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { checkBundle } from '../bundle/format.js';
import { Client, type Completion } from '../client/client.js';
import { NoSuchTopology } from '../client/errors.js';
import { afterKill } from '../client/kill.js';
import { bundleFile, type SubmitMode, type TopologyFile } from '../client/submit-request.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Dashboard } from '../dashboard/server.js';
import { DurableJob } from '../local/durable-job.js';
import { startEmbedded } from '../local/embedded.js';
import { COMMANDS_GRACE_MS, openStateFolder } from '../local/state-folder.js';
import { systemLog } from '../platform/log.js';
import { systemPlatform } from '../platform/platform.js';
import { SCAVENGE_ALONE } from '../platform/v8-flags.js';
import { checkDashboardFlags, type DashboardFlags } from './dashboard.js';
import type { HealthFlags } from './health.js';
import type { StateFlag } from './options.js';
import { DurableRun, TransientRun, type Run } from './run-kinds.js';
import { runLog } from './run-log.js';
import { openPorts } from './run-ports.js';
import { canShowProgress, showRunProgress } from './run-progress.js';
import { exitCodeFor, stopRequests } from './signals.js';
import { notify, outputClosed, shareTerminal } from './terminal.js';
import { tellOfTime } from './time-notices.js';

export type RunFlags = StateFlag & DashboardFlags & HealthFlags;

/** Runs a topology on the embedded back end until it ends, or is told to. */
export async function runHere(source: TopologyFile, mode: SubmitMode, flags: RunFlags): Promise<void> {
  checkDashboardFlags(flags);
  const bundle = { ...(await bundleFile({ ...source, workers: 1 })), ...mode };
  setFlagsFromString(SCAVENGE_ALONE);
  const platform = systemPlatform(runLog(systemLog()));
  const state = flags.state === undefined ? undefined : await openStateFolder(flags.state, platform);
  const embedded = await startEmbedded(platform, {
    state,
    entry: source.file,
    onDeadLetter: (letter) => run.letters.add(letter),
  });
  const { cluster } = embedded;
  const client = new Client(cluster);
  const run: Run = state
    ? new DurableRun(client, bundle, new DurableJob(cluster, state.path, bundle, checkBundle), state.path)
    : new TransientRun(client, bundle);

  let completion: Completion | undefined;
  let failure: string | undefined;
  let dashboard: Dashboard | undefined;
  try {
    dashboard = await openPorts(client, cluster, flags);
    completion = await runToEnd(client, cluster, bundle.name, run);
  } finally {
    failure = await run.finish(completion);
    await Promise.all([state?.letCommandsFinish(), dashboard?.close(COMMANDS_GRACE_MS)]);
    await embedded.stop();
    await state?.close();
  }
  if (failure) throw new Error(failure);
}

/** Resolves to undefined if the run was told to stop. */
async function runToEnd(
  client: Client,
  cluster: Cluster,
  name: string,
  run: Run,
): Promise<Completion | undefined> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const { first, second } = stopRequests();
  void first.then((received) => {
    notify('draining: press Ctrl-C again to exit at once');
    process.exitCode = exitCodeFor(received);
    stopping.abort();
  });
  void second.then((received) => process.exit(exitCodeFor(received)));
  void once(outputClosed, 'abort').then(() => stopping.abort());

  const over = new AbortController();
  if (canShowProgress()) {
    shareTerminal();
    void showRunProgress(client, name, () => run.letters.count, over.signal);
  }
  try {
    await run.start(signal);
    // It fails only once the topology is gone, and the wait says why that is.
    tellOfTime(client, name, over.signal).catch(() => {});
    const options = { signal, onProgress: run.onProgress };
    return await client.wait(name, options).catch(async (error: unknown) => {
      // The wait ends as a kill begins, but its drain and its last checkpoint need this process.
      if (error instanceof NoSuchTopology) await afterKill(cluster, name, options);
      throw error;
    });
  } catch (error) {
    if (error !== signal.reason) throw error;
    await run.drain();
    return undefined;
  } finally {
    over.abort();
  }
}
