import assert from 'node:assert/strict';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { RealCluster } from '../support/real-cluster.js';
import { longestPauseMs, lost, reach, repeated, strayKeys, tuplesByKey } from './audit.js';
import { LANES, type Trouble } from './ledger-format.js';
import { Ledger } from './ledger.js';
import { expectOnly, pidsOf, WatchedTopology, type Status } from './watched-topology.js';

export const TOPOLOGY = fileURLToPath(new URL('topology.ts', import.meta.url));
/** Of the spout, the relay and the sink. */
const TASKS_ON_PATHS = LANES + 4 + 4;

export interface StreamOptions {
  workers?: number;
  /** From the first tuple on. */
  trouble?: Trouble;
  /** The topology's. */
  args?: { rate?: string; attempts?: string; timeout?: string; thread?: 'true'; tally?: 'true' };
  name?: string;
}

export interface Promises {
  /** None repeated. */
  once?: boolean;
  /** No worker restarted or evicted. */
  sameWorkers?: boolean;
  /** The numbers of lane 0 that must be dead letters, and so must not arrive. */
  dead?: number[];
}

let streams = 0;
/** Starting is the costly part, so streams take turns at it, and a small machine is not swamped. */
let starting: Promise<unknown> = Promise.resolve();

/** One run of the audited topology. Its audits throw. */
export class AuditedStream extends WatchedTopology {
  private firstPids: number[];

  private constructor(
    cluster: RealCluster,
    name: string,
    readonly ledger: Ledger,
    private readonly tallies: boolean,
  ) {
    super(cluster, name);
  }

  /** Resolves once it is submitted, whether or not tuples can flow. */
  static async submit(cluster: RealCluster, { workers = 2, trouble, args, name }: StreamOptions = {}) {
    const id = `stream-${++streams}`;
    const stream = new AuditedStream(
      cluster,
      name ?? id,
      new Ledger(join(cluster.folder, id)),
      !!args?.tally,
    );
    stream.trouble(trouble);
    const given = Object.entries({ rate: '100/s', ...args, ledger: stream.ledger.folder });
    const submitted = starting.then(() =>
      cluster.client.submit({
        file: TOPOLOGY,
        name: stream.name,
        workers,
        args: Object.fromEntries(given.filter(([, value]) => value !== undefined)),
      }),
    );
    starting = submitted.catch(() => {});
    stream.firstPids = (await submitted).workers.map(({ pid }) => pid);
    return stream;
  }

  static async start(cluster: RealCluster, options?: StreamOptions) {
    const stream = await AuditedStream.submit(cluster, options);
    await stream.flows();
    return stream;
  }

  trouble(trouble: Trouble | undefined) {
    this.ledger.order({ trouble });
  }

  /** Waits until every lane has got this much further at the sink. */
  async flows(tuples = 10) {
    const from = reach(this.ledger.deliveries);
    await this.until('to flow', () =>
      reach(this.ledger.deliveries).every((end, lane) => end >= from[lane] + tuples),
    );
  }

  /** Read it after `audit`, when every pause is over. */
  longestPauseMs(since: number) {
    return longestPauseMs(this.ledger.deliveries, since);
  }

  /** Ends the stream, and checks all that it delivered. None may be lost, each task must have one owner, and a tally must be exact. */
  async audit({ once, sameWorkers, dead = [] }: Promises = {}) {
    const { workers } = await this.auditOwners();
    if (sameWorkers) assert.deepEqual(pidsOf(workers), this.firstPids.toSorted(), 'a worker was replaced');

    const ends = reach(this.ledger.deliveries).map((end) => end + 2);
    this.ledger.order({ ends });
    const { status, failure } = await this.status('to end', ({ status }) => /completed|failed/.test(status));
    assert.equal(status, 'completed', failure?.message);

    const { deliveries } = this.ledger;
    const letters = await this.cluster.client.deadLetters.list(this.name);
    const buried = dead.map((n) => `0:${n}`);
    expectOnly(
      'dead letters',
      letters.map(({ tuple }) => `${tuple.lane}:${tuple.n}`),
      buried,
    );
    expectOnly('lost', lost(deliveries, ends), buried);
    expectOnly('keys that changed task', strayKeys(deliveries), []);
    if (once) expectOnly('repeated', repeated(deliveries), []);
    if (this.tallies) {
      const totals = new Map(this.ledger.events('total').map(({ key, count }) => [key, count]));
      assert.deepEqual(totals, tuplesByKey(deliveries), 'the counts in state are not exact');
    }
    await this.cluster.client.kill(this.name);
  }

  /** Watches new tuples until every task has handled one, and compares their processes with the status. */
  private async auditOwners() {
    for (;;) {
      const before = await this.settled();
      const from = this.ledger.deliveries.length;
      const hops = () => this.ledger.deliveries.slice(from).flatMap(({ path }) => path);
      await this.until(
        'to use every task',
        () => new Set(hops().map(([task]) => task)).size === TASKS_ON_PATHS,
      );
      const seen = hops();
      // Nimbus may have evened out the hosts meanwhile.
      if (!isDeepStrictEqual(ownersIn(before), ownersIn(await this.settled()))) continue;
      const owners = ownersIn(before);
      const strangers = seen.filter(([task, pid]) => !isDeepStrictEqual(owners.get(task), [pid]));
      expectOnly('tasks with a second owner', [...new Set(strangers.map(([task]) => task))], []);
      return before;
    }
  }
}

function ownersIn({ workers }: Status) {
  const owners = new Map<number, number[]>();
  for (const { pid, executors } of workers)
    for (const task of executors.flatMap(({ tasks }) => tasks))
      owners.set(task, [...(owners.get(task) ?? []), pid]);
  return owners;
}
