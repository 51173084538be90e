import { bolt, spout, topology } from 'natstorm';
import { onTestFinished, vi } from 'vitest';
import { Client } from '../../src/client/client.js';
import { startLocalCluster } from '../../src/local/local-cluster.js';
import { LocalHost } from '../../src/local/local-host.js';
import { Definitions } from '../../src/local/testing/definitions.js';
import { sleep } from '../../src/platform/clock.js';
import { silentLog } from '../../src/platform/log.js';
import { seededRandom } from '../../src/platform/random.js';
import { positionOf } from '../../src/worker/codec/position.js';
import { DiskAwareClock } from './disk-aware-clock.js';

export const NAME = 'test';
const LIMIT_MS = 600_000;

export const range = (count: number) => Array.from({ length: count }, (_, n) => n);
export const sorted = (values: number[]) => values.toSorted((a, b) => a - b);
export const never = () => new Promise<never>(() => {});

/** Shares the numbers below `count` among its tasks. After them it ends, or with `end: false` stays quiet. */
export function numbers(count: number, { end = true } = {}) {
  return spout({
    fields: ['n'],
    open: (task) => ({ next: task.position ?? task.index, step: task.count }),
    nextTuple(out, self) {
      if (self.next >= count) return end ? out.end() : undefined;
      out.emit({ n: self.next });
      self.next += self.step;
    },
    position: (self) => self.next,
  });
}

/** A bolt that keeps what it gets. */
export function sink() {
  const tuples = [];
  const indexes: number[] = [];
  return {
    tuples,
    bolt: bolt({
      prepare: (task) => task.index,
      execute: (tuple, _out, index) => void (tuples.push(tuple), indexes.push(index)),
    }),
    ns: () => tuples.map(({ n }) => n),
    /** The tuples that one task got. */
    at: (index: number) => tuples.filter((_, at) => indexes[at] === index),
  };
}

/** A local cluster on a simulated clock, which users' hooks wait on too, with `sleep`. */
export class LocalRig {
  readonly clock = new DiskAwareClock();
  private readonly definitions = new Definitions();
  private readonly starts = vi.spyOn(LocalHost.prototype, 'start');
  cluster;
  client: Client;
  crashAll: () => void;

  constructor(private readonly workerOptions = {}) {
    onTestFinished(() => this.starts.mockRestore());
  }

  readonly sleep = (ms: number) => sleep(this.clock, ms);
  readonly now = () => this.clock.monotonic();
  readonly advance = (ms: number) => this.clock.advance(ms);
  readonly until = (condition: () => boolean) => this.clock.runUntil(condition, LIMIT_MS);

  /** Runs the clock until the work is done. */
  async drive<T>(work: Promise<T>): Promise<T> {
    let done = false;
    void Promise.allSettled([work]).then(() => (done = true));
    await this.until(() => done);
    return work;
  }

  async submit(build, { workers = 3, ...options } = {}, mode = {}) {
    if (!this.client) {
      const platform = { clock: this.clock, random: seededRandom(1), log: silentLog };
      const local = await this.drive(startLocalCluster(platform, this.definitions, this.workerOptions));
      this.cluster = local.cluster;
      this.crashAll = local.crashWorkers;
      this.client = new Client(this.cluster);
    }
    const defined = typeof build === 'function' ? topology(NAME, build, { workers, ...options }) : build;
    return this.drive(this.client.submitBundle({ ...this.definitions.bundle(defined), ...mode }));
  }

  /** Replaces the code. */
  update(build, { dropState, ...options } = {}) {
    const bundle = this.definitions.bundle(
      typeof build === 'function' ? topology(NAME, build, options) : build,
    );
    return this.drive(this.client.updateBundle({ ...bundle, name: NAME, dropState }));
  }

  /** The host's, which is in memory. */
  get disk() {
    return this.starts.mock.contexts[0].disk;
  }

  /** A spout, then each bolt reading the one before it, each in a worker of its own. */
  chain(source, ...bolts) {
    return this.submit(
      (t) => {
        let last = t.spout('source', source);
        bolts.forEach((next, at) => (last = t.bolt(`b${at + 1}`, next, { inputs: [last.shuffle()] })));
      },
      { workers: bolts.length + 1 },
    );
  }

  async complete(build, options = {}) {
    await this.submit(build, options);
    return this.wait();
  }

  wait = () => this.drive(this.client.wait(NAME));
  status = () => this.drive(this.client.status(NAME));
  errors = () => this.drive(this.client.errors(NAME));
  deadLetters = () => this.drive(this.client.deadLetters.list(NAME));
  activate = () => this.drive(this.client.activate(NAME));
  deactivate = (options?) => this.drive(this.client.deactivate(NAME, options));
  rebalance = (options) => this.drive(this.client.rebalance(NAME, options));
  kill = (options?) => this.drive(this.client.kill(NAME, options));
  skip = (component: string) => this.drive(this.client.skip(NAME, component));

  /** The spout tasks' positions, as stored. */
  async positions() {
    return (await this.record()).positions.map(positionOf);
  }

  /** Ends a worker that runs the component, as a kill -9 would. */
  async crash(component: string) {
    const { token } = (await this.record()).workers.find(({ executors }) =>
      executors.some((executor) => executor.component === component),
    );
    const processes = await Promise.all(this.starts.mock.results.map(({ value }) => value));
    processes.find(({ spec }) => spec.token === token).kill();
  }

  private async record() {
    return (await this.drive(this.cluster.topologies.get(NAME))).value;
  }
}
