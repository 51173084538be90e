import { fileURLToPath } from 'node:url';
import type { Client } from '../../src/client/index.js';
import { bundleFile } from '../../src/client/submit-request.js';
import { messageOf } from '../../src/values/errors.js';
import { withDescendants } from '../measure/processes.js';
import { now } from '../measure/protocol.js';
import type { Job, Running, System } from './system.js';

/** What is used here of the tests' cluster. */
interface RealCluster {
  readonly url: string;
  readonly client: Client;
  readonly servers: readonly { readonly pid: number }[];
  readonly nimbuses: readonly { readonly pid: number }[];
  readonly supervisors: ReadonlyMap<string, { readonly pid: number }>;
  workerOutput(topology: string): string;
  stop(): Promise<void>;
}

// Test code is not type-checked, and a plain import would bring it under the checker.
const { RealCluster } = (await import(
  new URL('../../test/support/real-cluster.js', import.meta.url).href
)) as {
  RealCluster: {
    start(options: { supervisors: number; bin?: string; supervisorArgs: string[] }): Promise<RealCluster>;
  };
};

export interface RunningOnNatstorm extends Running {
  readonly url: string;
  readonly client: Client;
  readonly name: string;
  readonly workerPids: readonly number[];
}

export function fileOf(topology: string): string {
  return fileURLToPath(new URL(`../topologies/${topology}.ts`, import.meta.url));
}

/** natstorm with its defaults. Each job gets a new cluster: nats-server, Nimbus and one supervisor. */
export const natstorm = {
  name: 'natstorm',
  async run<T>(job: Job, watch: (running: RunningOnNatstorm) => Promise<T>, bin?: string): Promise<T> {
    const file = fileOf(job.topology);
    const bundle = await bundleFile({ file, workers: job.workers, args: job.args });
    const { name } = bundle;
    const supervisorArgs = job.workerMemory ? ['--worker-memory', job.workerMemory] : [];
    const cluster = await RealCluster.start({ supervisors: 1, bin, supervisorArgs });
    try {
      const { url, client, servers, nimbuses, supervisors } = cluster;
      const daemons = [...servers, ...nimbuses, ...supervisors.values()].map(({ pid }) => pid);
      const submittedAt = now();
      const { workers } = await client.submitBundle(bundle);
      const workerPids = workers.map(({ pid }) => pid!);
      const result = await watch({
        submittedAt,
        pids: () => withDescendants(daemons),
        url,
        client,
        name,
        workerPids,
      });
      await client.kill(name);
      return result;
    } catch (error) {
      console.error(
        `${messageOf(error)}; the workers' last output was:\n${cluster.workerOutput(name).slice(-2000)}`,
      );
      throw error;
    } finally {
      await cluster.stop();
    }
  },
} satisfies System;
