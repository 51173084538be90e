import { afterAll, beforeAll } from 'vitest';
import type { Fault } from '../chaos/fault.js';
import { RealCluster, type RealClusterOptions } from '../support/real-cluster.js';

/** One cluster for the tests of a file or a `describe`. */
export function sharedCluster(options: RealClusterOptions) {
  const shared = {} as { cluster: RealCluster };
  beforeAll(async () => void (shared.cluster = await RealCluster.start(options)));
  afterAll(() => shared.cluster?.stop());
  return shared;
}

/** Runs a fault's short form, which throws if an audit fails. */
export async function survive(fault: Fault, cluster: RealCluster) {
  await fault.run({ cluster, full: false, pick: (choices) => choices[0] });
}

/** For a fault that disturbs a whole cluster. */
export async function onOwnCluster(
  options: RealClusterOptions,
  use: (cluster: RealCluster) => Promise<void>,
) {
  const cluster = await RealCluster.start(options);
  try {
    await use(cluster);
  } finally {
    await cluster.stop();
  }
}
