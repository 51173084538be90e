import { parseDuration, type Duration } from '../../values/duration.js';
import { DEFAULT_STREAM } from '../../api/graph.js';
import { quote, quoteAll } from '../../values/names.js';
import type { StateKey } from '../../api/state.js';
import type { Topology } from '../../api/topology.js';
import { checkCount } from '../../values/count.js';
import { Client } from '../../client/client.js';
import { failed } from '../../client/errors.js';
import type { TopologyBundle } from '../../client/submit-request.js';
import type { DeadLetter } from '../../cluster/stores/dead-letters.js';
import { reportOf, type LoggedError } from '../../cluster/error-report.js';
import { describeReport, originOf } from '../../values/report-line.js';
import type { TopologyRecord } from '../../cluster/stores/topology-record.js';
import { sleep } from '../../platform/clock.js';
import { silentLog } from '../../platform/log.js';
import { SimulatedClock } from '../../platform/simulated-clock.js';
import { startLocalCluster, type LocalCluster } from '../local-cluster.js';
import { assetIn } from './assets.js';
import { Calls } from './calls.js';
import { Definitions } from './definitions.js';
import type { SendOptions } from './feed.js';
import { IdleSkipper } from './idle-skipper.js';
import type { KeptMetrics, MetricValues } from './metrics.js';
import { DEFAULT_SPOUT_LIMIT, DEFAULT_WAIT_LIMIT, pathOf, type TestOptions } from './options.js';
import { Outputs } from './outputs.js';
import { PausableClock } from './pausable-clock.js';
import { testRandom } from './random.js';
import { SpoutGate } from './spout-gate.js';
import { StandIns, type BoltStandIn, type SpoutStandIn } from './stand-ins.js';
import { States } from './states.js';
import { Stepper } from './stepper.js';
import { Watcher } from './watcher.js';

const RESTART_POLL_MS = 5;
/** Longer than the cluster takes to store positions and errors. */
const REST_MS = 2000;

export interface TopologyTestOptions extends TestOptions {
  readonly args?: Readonly<Record<string, string>>;
  /** By name: another spout, or a list of tuples, which `send` can add to. */
  readonly spouts?: Readonly<Record<string, SpoutStandIn>>;
  /** By name, for a bolt, a sink or a `mapAsync`: another bolt, a function, or a list that is given its tuples. */
  readonly bolts?: Readonly<Record<string, BoltStandIn>>;
  /** In place of the topology's own number. They all run in this process. */
  readonly workers?: number;
  /** The most that a spout, other than a list, may emit in one step. 100,000 by default. */
  readonly spoutLimit?: number;
}

/** Resolves once the tasks are open, and the listed tuples have been processed as far as they can be. */
export function testTopology(topology: Topology, options: TopologyTestOptions = {}): Promise<TopologyRun> {
  return TopologyRun.start(topology, options);
}

/** A topology running on a simulated clock. Nothing happens between its steps. */
export class TopologyRun {
  private readonly clock: SimulatedClock;
  private readonly clusterClock: PausableClock;
  private readonly idleSteps = new IdleSkipper();
  private readonly calls: Calls;
  private readonly stepper: Stepper;
  private readonly standIns: StandIns;
  private readonly definitions = new Definitions();
  private readonly states = new States();
  private readonly bundle: TopologyBundle;
  private readonly outputs: Outputs;
  private readonly keptMetrics: KeptMetrics;
  private local!: LocalCluster;
  private client!: Client;
  private lastStep: Promise<unknown> = Promise.resolve();
  private stopped = false;

  static async start(topology: Topology, options: TopologyTestOptions): Promise<TopologyRun> {
    const run = new TopologyRun(topology, options);
    await run.launch(options);
    return run;
  }

  private constructor(topology: Topology, options: TopologyTestOptions) {
    const { now, waitLimit = DEFAULT_WAIT_LIMIT, retries = false, checkpointEvery } = options;
    const folder = pathOf(options.folder);
    const gate = new SpoutGate(
      checkCount('the spoutLimit', options.spoutLimit ?? DEFAULT_SPOUT_LIMIT, Number.MAX_SAFE_INTEGER),
    );
    this.clock = new SimulatedClock(now?.valueOf());
    this.calls = new Calls(this.clock);
    const waitLimitMs = parseDuration(waitLimit, 'the waitLimit');
    this.clusterClock = new PausableClock(this.clock);

    const watcher = new Watcher(this.calls, this.states, (name) =>
      assetIn(folder, topology.assets ?? [], name),
    );
    this.keptMetrics = watcher.metrics;
    this.standIns = new StandIns(options, watcher, gate);
    const bundle = this.definitions.bundle(
      { ...this.standIns.applyTo(topology), ...(checkpointEvery !== undefined && { checkpointEvery }) },
      options.args,
    );
    this.standIns.checkAllUsed();
    this.bundle = { ...bundle, folder, workers: options.workers ?? bundle.workers };
    this.outputs = new Outputs(bundle.graph);
    const checkpointMs = parseDuration(
      checkpointEvery ?? topology.checkpointEvery ?? '1s',
      'checkpointEvery',
    );
    this.stepper = new Stepper(this.clock, this.calls, gate, {
      waitLimitMs,
      retries,
      upkeep: [this.clusterClock, this.idleSteps],
      restMs: checkpointMs + REST_MS,
      activity: () => this.calls.made + this.outputs.count,
    });
  }

  /** What `task.now()` gives. */
  now(): number {
    return this.clock.now();
  }

  /** All that a component has sent on a stream so far, in order, replays included. In a flow, also `id.step`. */
  output<Tuple = Record<string, unknown>>(component: string, stream = DEFAULT_STREAM): Tuple[] {
    return this.outputs.of(component, stream) as Tuple[];
  }

  /** A copy of a bolt's state as it is now: that of the task with this index, or else of all its tasks together. */
  state<Key extends StateKey = string, Value = unknown>(
    component: string,
    name: string,
    index?: number,
  ): Map<Key, Value> {
    return this.states.of(component, name, index) as Map<Key, Value>;
  }

  /** What a component has given `task.metrics`, summed over its tasks. */
  metrics(component: string): MetricValues {
    return this.keptMetrics.of(component);
  }

  /** Emits from a spout that a list stands in for. Resolves when only the clock could move the tuples on. */
  send(spout: string, tuples: object | readonly object[], options?: SendOptions): Promise<void> {
    return this.step(() => {
      const { feeds } = this.standIns;
      const feed = feeds.get(spout);
      if (!feed) {
        throw new Error(
          `cannot send to ${quote(spout)}: give it a list in "spouts", even an empty one; those with a list are ${quoteAll([...feeds.keys()])}`,
        );
      }
      feed.add([tuples].flat(), options);
      return this.stepper.settle();
    });
  }

  /** Moves the clock, with every tick, timer, checkpoint, retry and timeout on the way. */
  advance(duration: Duration): Promise<void> {
    return this.step(() => this.stepper.advance(parseDuration(duration, 'the time to advance')));
  }

  /** Runs the spouts and the clock until the condition holds. */
  until(condition: () => boolean): Promise<void> {
    return this.step(() => this.seek(condition, 'the condition did not hold'));
  }

  /** Crashes every worker. Resolves once new ones run from the last checkpoint or positions, and the lists have replayed. */
  restart(): Promise<void> {
    return this.step(async () => {
      const read = async (): Promise<TopologyRecord> =>
        (await this.local.cluster.topologies.get(this.bundle.name))!.value;
      const before = await this.stepper.finish(read());
      if (before.outcome)
        throw new Error(`the topology has ${before.outcome.kind}: restart it before its end`);
      const crashed = new Set(before.workers.map(({ token }) => token));
      const isBack = ({ outcome, workers, reached, generation }: TopologyRecord): boolean =>
        outcome !== undefined ||
        (reached?.generation === generation && !workers.some(({ token }) => crashed.has(token)));

      this.calls.stopAwaiting();
      this.local.crashWorkers();
      let over = false;
      const watch = async (): Promise<void> => {
        while (!over && !isBack(await read())) await sleep(this.clock, RESTART_POLL_MS);
      };
      void Promise.allSettled([watch()]).then(() => (over = true));
      await this.seek(() => over, 'the topology did not start again', false).finally(() => (over = true));
      await this.stepper.settle();
    });
  }

  /** Ends the lists, and resolves once the topology has completed and its tasks have closed. */
  end(): Promise<void> {
    return this.step(async () => {
      for (const feed of this.standIns.feeds.values()) feed.end();
      const waiting = new AbortController();
      let over = false;
      void Promise.allSettled([this.client.wait(this.bundle.name, waiting)]).then(() => (over = true));
      await this.seek(() => over, 'the topology did not complete').finally(() => waiting.abort());
    });
  }

  /** Oldest first. */
  deadLetters(): Promise<DeadLetter[]> {
    return this.inTurn(() => this.stepper.finish(this.client.deadLetters.list(this.bundle.name)));
  }

  /** The distinct errors so far, each with its count: the hooks' own, then the runtime's, such as timeouts. */
  errors(): Promise<LoggedError[]> {
    return this.inTurn(async () => {
      // Workers store theirs only once a second, so the hooks' are taken at first hand.
      const { errors } = this.calls;
      const stored = await this.stepper.finish(this.client.errors(this.bundle.name));
      const isNew = ({ component, message }: LoggedError): boolean =>
        !errors.some((error) => error.component === component && error.message === message);
      return [...errors, ...stored.filter(isNew)];
    });
  }

  /** Closes the tasks and resources without draining. Only `output` and `state` can be read afterwards. */
  stop(): Promise<void> {
    const stopping = this.lastStep.then(async () => {
      if (this.stopped) return;
      await this.shutDown();
      this.stepper.rethrow();
    });
    this.lastStep = Promise.allSettled([stopping]);
    return stopping;
  }

  private async launch({
    resources = {},
    log = silentLog,
    capEventTime = false,
  }: TestOptions): Promise<void> {
    const platform = { clock: this.clusterClock, random: testRandom(1), log };
    const workerOptions = {
      resources: new Map(Object.entries(resources)),
      onSend: this.outputs.onSend,
      onStep: this.outputs.onStep,
      taskClock: this.clock,
      idleSteps: this.idleSteps,
      capsTime: capEventTime,
    };
    this.local = await this.stepper.finish(startLocalCluster(platform, this.definitions, workerOptions));
    this.client = new Client(this.local.cluster);
    try {
      const submitted = this.client.submitBundle(this.bundle);
      let over = false;
      void Promise.allSettled([submitted]).then(() => (over = true));
      await this.step(async () => {
        await this.seek(() => over, 'the topology did not start', false);
        await this.checkAlive();
        await submitted;
        await this.stepper.settle();
      });
    } catch (error) {
      await this.shutDown();
      throw error;
    }
  }

  private shutDown(): Promise<void> {
    this.stopped = true;
    // These calls are about to be aborted, and the runtime has its own limit for them.
    this.calls.stopAwaiting();
    this.calls.newThrow = undefined;
    return this.stepper.finish(this.local.stop());
  }

  private async seek(goal: () => boolean, failure: string, spoutsRun = true): Promise<void> {
    const obstacle = await this.stepper.seek(goal, spoutsRun);
    if (obstacle === undefined) return;
    await this.checkAlive();
    const { underWay, lastThrow } = this.calls;
    const pending = new Set(underWay.map(originOf));
    const last = (await this.stepper.finish(this.client.errors(this.bundle.name))).at(-1);
    const clues = [
      pending.size > 0 && `still pending: ${[...pending].join(', ')}`,
      last && `the last error was ${describeReport(last)}`,
    ];
    throw new Error([`${failure} by the time ${obstacle}`, ...clues].filter(Boolean).join('; '), {
      cause: lastThrow?.error,
    });
  }

  private step(work: () => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      await work();
      await this.checkAlive();
    });
  }

  /** The clock has one driver at a time, even if a test does not await its steps. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.lastStep.then(() => {
      if (this.stopped) throw new Error('the run has been stopped: start another');
      return work();
    });
    this.lastStep = Promise.allSettled([result]);
    return result;
  }

  private async checkAlive(): Promise<void> {
    const { name } = this.bundle;
    const outcome = (await this.stepper.finish(this.local.cluster.topologies.get(name)))?.value.outcome;
    if (outcome?.kind !== 'failed') return;
    const { lastThrow } = this.calls;
    const own = lastThrow && reportOf(lastThrow.error).message === outcome.error.message;
    throw own ? lastThrow.error : failed(name, outcome.error);
  }
}
