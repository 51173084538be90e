import { Refusal } from '../../actors/actor-system.js';
import { Client } from '../../client/client.js';
import { CommandError, TopologyFailure } from '../../client/errors.js';
import { counted } from '../../values/quantities.js';
import type { TopologyBundle } from '../../client/submit-request.js';
import { finishesWithin, sleep, systemClock } from '../../platform/clock.js';
import { silentLog } from '../../platform/log.js';
import { SimulatedClock } from '../../platform/simulated-clock.js';
import { checkCount } from '../../values/count.js';
import { parseDuration } from '../../values/duration.js';
import { startLocalCluster, type LocalCluster } from '../local-cluster.js';
import { Calls } from '../testing/calls.js';
import { Definitions } from '../testing/definitions.js';
import { DEFAULT_SPOUT_LIMIT, pathOf } from '../testing/options.js';
import { testRandom } from '../testing/random.js';
import { SpoutGate } from '../testing/spout-gate.js';
import { originOf } from '../../values/report-line.js';
import { CLEAN, type Fault, type Plan } from './plan.js';
import { PlannedTopology } from './planned-topology.js';
import { Recording } from './recording.js';
import type { Subject } from './subject.js';

/** A day, an hour and a bit, so that no window falls where it did. */
const LATER_MS = 90_123_457;
/** Simulated time for which a call may keep throwing. */
const PATIENCE_MS = 30_000;
/** Real time for which the clock stands still while a call is pending. After that it runs at the real pace. */
const HOLD_MS = 3000;
/** While no spout emits, the real world gets a glance after each stride of the clock. */
const STRIDE_MS = 1000;
const GLANCE_MS = 10;
/** Faults have tuples read again, so their runs may emit this many times the limit. */
const REREADS = 8;
/** The calls that have no timeout. */
const UNTIMED_HOOKS = ['nextTuple', 'open', 'prepare', 'load'];

/** The topology has not ended, and does not look as if it would. */
export class Unending extends Error {}

/** Runs the topology once, on a local cluster with a simulated clock, as the plan says. */
export function simulate(subject: Subject, plan: Plan): Promise<Recording> {
  return new SimulatedRun(subject, plan).play();
}

class SimulatedRun {
  private readonly clock: SimulatedClock;
  private readonly calls: Calls;
  private readonly gate: SpoutGate;
  private readonly recording: Recording;
  private readonly topology: PlannedTopology;
  private readonly waitLimitMs: number;
  private readonly code = Object.assign(new Definitions(), { load: () => this.load() });
  private readonly over = new AbortController();
  private loading: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly subject: Subject,
    private readonly plan: Plan,
  ) {
    const { now, spoutLimit = DEFAULT_SPOUT_LIMIT, waitLimit = '10s' } = subject.options;
    const start = new SimulatedClock(now?.valueOf()).now();
    const clock = (this.clock = new SimulatedClock(start + (plan.startsLater ? LATER_MS : 0)));
    const calls = (this.calls = new Calls(clock, true));
    const limit = checkCount('the spoutLimit', spoutLimit, Number.MAX_SAFE_INTEGER);
    const gate = (this.gate = new SpoutGate(plan === CLEAN ? limit : limit * REREADS));
    this.waitLimitMs = parseDuration(waitLimit, 'the waitLimit');
    this.recording = new Recording(subject);
    this.topology = new PlannedTopology(subject, plan, this.recording, { clock, calls, gate });
  }

  async play(): Promise<Recording> {
    const { subject, plan, recording } = this;
    const { resources = {}, log = silentLog } = subject.options;
    const local = await this.drive(
      startLocalCluster({ clock: this.clock, random: testRandom(plan.seed), log }, this.code, {
        resources: new Map(Object.entries(resources)),
        onSend: recording.onSend,
        onStep: recording.onStep,
        patienceMs: PATIENCE_MS,
        capsTime: false,
      }),
    );
    const client = new Client(local.cluster);
    const { signal } = this.over;
    const complete = async (): Promise<void> => {
      await client.submitBundle({ ...this.bundle(), workers: plan.workers, signal });
      await Promise.race([client.wait(subject.name, { signal }), this.strikeAll(local, client)]);
      for await (const { component, error } of client.deadLetters.read(subject.name)) {
        recording.deadLetters++;
        if (error.includes('behind the watermark')) recording.late.add(component);
      }
    };
    this.gate.open();
    try {
      await this.drive(complete(), () => this.gate.exhausted);
    } catch (error) {
      if (plan === CLEAN) throw error;
      if (error instanceof TopologyFailure) recording.failure = error.report;
      else if (error instanceof Unending) recording.failure = { message: `it did not end: ${error.message}` };
      else throw error;
    } finally {
      this.over.abort();
      this.calls.stopAwaiting();
      await this.drive(local.stop());
    }
    return recording;
  }

  /** Each passes for new code. */
  private bundle(): TopologyBundle {
    const { topology, options } = this.subject;
    const bundle = this.code.bundle(this.topology.rebuild(topology, false), options.args);
    return { ...bundle, folder: pathOf(options.folder) };
  }

  /** One after another, so that workers get their code in the same order at each replay. */
  private load(): Promise<unknown> {
    const loaded = this.loading.then(async () => this.topology.rebuild(await this.subject.code.load(), true));
    this.loading = Promise.allSettled([loaded]);
    return this.calls.make(
      { hook: 'load' },
      () => false,
      () => loaded,
    );
  }

  /** Settles only if something goes wrong in striking. */
  private strikeAll(local: LocalCluster, client: Client): Promise<never> {
    const { topology } = this;
    return new Promise((_resolve, reject) => {
      const strikeEach = async (): Promise<void> => {
        for (const fault of this.plan.faults) {
          while (topology.emitted < fault.after) await topology.emitting.rung();
          await sleep(this.clock, fault.delayMs);
          // The next fault does not wait for it, so that a crash can fall in the midst of a move.
          this.strike(fault, local, client).catch(reject);
        }
      };
      strikeEach().catch(reject);
    });
  }

  private async strike(fault: Fault, local: LocalCluster, client: Client): Promise<void> {
    const workers = [...local.workers];
    if (workers.length === 0 || this.over.signal.aborted) return;
    const note = (what: string): void => {
      this.recording.faults.push({
        kind: fault.kind,
        description: `${what} after ${counted(fault.after, 'tuple')}`,
      });
    };
    if (fault.kind === 'crash') {
      const victims = fault.victim === 'all' ? workers : [workers[fault.victim % workers.length]!];
      note(victims.length === workers.length ? 'a crash of every worker' : 'a crash of one worker');
      // Nothing is drained or stored, but tasks close, or this process would keep their files and connections.
      return victims.forEach((worker) => worker.stop());
    }
    const { signal } = this.over;
    try {
      if (fault.kind === 'update') await client.updateBundle({ ...this.bundle(), signal });
      else await client.rebalance(this.subject.name, { ...fault, signal });
      note(
        fault.kind === 'update'
          ? 'an update to the same code'
          : `a rebalance to ${counted(fault.workers, 'worker')}`,
      );
    } catch (error) {
      // It may come too late, or during another, or move what Nimbus will not.
      if (!(error instanceof Refusal || error instanceof CommandError)) throw error;
    }
  }

  /** Runs the clock until the work is done. It stands still while the user's code awaits the real world. */
  private async drive<T>(work: Promise<T>, exhausted = (): string | undefined => undefined): Promise<T> {
    const { clock, calls, topology } = this;
    let done = false;
    void Promise.allSettled([work]).then(() => (done = true));
    let [emitted, quietMs, strideEnd] = [-1, 0, 0];
    const isQuiet = (): boolean => {
      if (topology.emitted > emitted)
        [emitted, quietMs, strideEnd] = [topology.emitted, 0, clock.monotonic() + STRIDE_MS];
      return clock.monotonic() >= strideEnd;
    };
    for (;;) {
      await clock.runUntil(() => isQuiet() || done || calls.busy || exhausted() !== undefined, Infinity);
      if (done) return work;
      if (exhausted()) throw new Unending(`spout "${exhausted()}" has emitted ${this.gate.limit} tuples`);

      const { busy, underWay } = calls;
      if (isQuiet()) strideEnd = clock.monotonic() + STRIDE_MS;
      const waitMs = Math.min(this.waitLimitMs, busy ? HOLD_MS : underWay.length > 0 ? STRIDE_MS : GLANCE_MS);
      const began = systemClock.monotonic();
      if (!(await finishesWithin(systemClock, waitMs, calls.settled.rung()))) calls.stopAwaiting();
      if (this.over.signal.aborted || underWay.some(({ hook }) => !UNTIMED_HOOKS.includes(hook))) continue;
      quietMs += Math.min(waitMs, systemClock.monotonic() - began);
      if (quietMs < this.waitLimitMs) continue;
      const pending = new Set(underWay.map(originOf));
      const waiting = pending.size > 0 ? `, and it waits for ${[...pending].join(', ')}` : '';
      throw new Unending(`no spout has emitted for ${this.waitLimitMs / 1000} s${waiting}`);
    }
  }
}
