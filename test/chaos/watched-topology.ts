import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasFault } from '../../src/transport/transport.js';
import { eventually } from '../support/cli-process.js';
import type { RealCluster } from '../support/real-cluster.js';

const PATIENCE_MS = 80_000;
const STATUS_POLL_MS = 200;

export type Status = Awaited<ReturnType<RealCluster['client']['status']>>;

/** Waits for things of one topology. A wait that is in vain throws, with the topology's status and errors. */
export class WatchedTopology {
  constructor(
    protected readonly cluster: RealCluster,
    readonly name: string,
  ) {}

  /** Waits for a status that fits, through any outage of NATS. */
  status(what = 'to give its status', fits: (status: Status) => unknown = () => true) {
    return this.until(what, async () => {
      const status = await this.cluster.client.status(this.name).catch(unlessUnavailable);
      return status && fits(status) ? status : undefined;
    });
  }

  /** Waits until it is active, and its processes are those that its status lists and no others. */
  settled() {
    return this.status('to settle with no process to spare', ({ status, workers }) => {
      const alive = this.cluster.workers().filter(({ topology }) => topology === this.name);
      return status === 'active' && isDeepStrictEqual(pidsOf(alive), pidsOf(workers));
    });
  }

  async until<T>(what: string, look: () => T | Promise<T>) {
    const unhurried = async () => (await look()) || void (await pause(STATUS_POLL_MS));
    try {
      return await eventually(`${this.name} ${what}`, unhurried, PATIENCE_MS);
    } catch (error) {
      const { client } = this.cluster;
      const seen = await Promise.allSettled([client.status(this.name), client.errors(this.name)]);
      throw new Error(`${error.message}\n${JSON.stringify(seen)}`, { cause: error });
    }
  }
}

export function pidsOf(workers: readonly { pid: number }[]) {
  return workers.map(({ pid }) => pid).sort();
}

export function expectOnly<T>(what: string, found: T[], expected: T[]) {
  if (isDeepStrictEqual(found.toSorted(), expected.toSorted())) return;
  assert.fail(
    `${what}: ${found.length} (${found.slice(0, 10).join(', ')}), where ${expected.length} should be`,
  );
}

export function unlessUnavailable(error: unknown): undefined {
  if (!hasFault(error, 'unavailable')) throw error;
}
