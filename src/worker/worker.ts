import { dirname, join } from 'node:path';
import { Routine } from '../actors/routine.js';
import type { Cluster } from '../cluster/cluster.js';
import { ErrorOutbox } from '../cluster/error-outbox.js';
import { reportOf, type ErrorReport } from '../cluster/error-report.js';
import { HEARTBEAT_MS } from '../cluster/heartbeats.js';
import type { Launch } from '../cluster/launch.js';
import type { LogLevel } from '../cluster/log-messages.js';
import { CLOSE_LIMIT_MS, slotName, type TopologyRecord } from '../cluster/topology-record.js';
import type { ProcessUsage } from '../cluster/watch-messages.js';
import { every, finishesWithin, type Cancel } from '../platform/clock.js';
import type { StartThread } from '../platform/threads.js';
import { TransportError } from '../transport/transport.js';
import { Activity } from './activity.js';
import { rolledBack, type Mishap } from './checkpoints/setbacks.js';
import { Coordinator } from './coordination/coordinator.js';
import { Follower } from './coordination/follower.js';
import { assemble, type Assembly } from './crew/assembly.js';
import type { Vitals } from './crew/crew.js';
import { DeadLetterOutbox } from './dead-letter-outbox.js';
import { letterStamper } from './executor/letter.js';
import type { Tap } from './executor/router.js';
import type { Surroundings } from './executor/surroundings.js';
import { failed, joined, placeOf } from './membership.js';
import { OperatorDesk } from './operator-desk.js';
import type { Component } from './tuples/component.js';
import { WatchDesk } from './watch-desk.js';

const READ_RECORD_MS = 2000;
/** The record grows with the workers, so a large topology's workers read it less often. */
const READ_RECORD_MS_PER_WORKER = 50;
const MAX_STUCK_SHOWN = 20;

export interface WorkerOptions {
  readonly launch: Launch;
  readonly pid: number;
  /** Resolves to the default export of the user's module. */
  loadTopology(): Promise<unknown>;
  /** Called once a second with what the heartbeat should say. */
  pulse(vitals: Vitals): void;
  /** Called once the topology has been built, with its components in graph order. */
  onBuilt?(components: readonly Component[]): void;
  /** Called with the level that the operator wants, whenever the record has been read. */
  setLogLevel?(level: LogLevel | undefined): void;
  /** For a worker that has a process to itself. */
  readonly usage?: (() => ProcessUsage) | undefined;
  /** Without it, `thread: true` is ignored. */
  readonly startThread?: StartThread | undefined;
  /** Ends the process when one of its threads has died. Without it, that fails the topology. */
  readonly crash?: ((report: ErrorReport) => void) | undefined;
  readonly activity?: Activity | undefined;
  /** How long a call may keep throwing before the topology fails. For ever by default. */
  readonly patienceMs?: number | undefined;
  /** Values that stand in for the resources with these names. */
  readonly resources?: ReadonlyMap<string, unknown> | undefined;
  readonly tap?: Tap | undefined;
}

/** The actor in a slot. It follows its topology's record and its coordinator, and parents the executors. */
export class Worker {
  /** Resolves when the process has nothing more to do. */
  readonly exited: Promise<void>;
  private readonly launch: Launch;
  private readonly activity: Activity;
  private readonly following: Routine;
  private readonly errors: ErrorOutbox;
  private readonly letters: DeadLetterOutbox;
  private readonly cancels: Cancel[];
  private markExited!: () => void;
  private record: TopologyRecord | undefined;
  private built: Assembly | undefined;
  private building = false;
  private generation = -1;
  private coordinator: Coordinator | undefined;
  private follower: Follower | undefined;
  /** A rollback that is yet to be written, and the generation that it ends. */
  private rollback: { readonly mishap: Mishap; readonly generation: number } | undefined;
  private failure: ErrorReport | undefined;
  private leaving = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: WorkerOptions,
  ) {
    const { actors, addresses, bus, clock } = cluster;
    const launch = (this.launch = options.launch);
    this.exited = new Promise((resolve) => (this.markExited = resolve));
    this.activity = options.activity ?? new Activity();
    this.errors = new ErrorOutbox(cluster);
    this.letters = new DeadLetterOutbox(cluster, launch, (report) => this.report(report));
    this.following = new Routine(cluster, "read the topology's record", READ_RECORD_MS, () =>
      this.followRecord(),
    );
    const desk = new OperatorDesk(cluster, launch, () => this.pulse());
    const watchDesk = new WatchDesk(options.usage);
    this.cancels = [
      actors.spawn(addresses.watch(launch.token), (request, reply) =>
        watchDesk.answer(request, this.built?.crew, reply),
      ).stop,
      actors.spawn(addresses.changes(launch.topology), () => this.following.nudge()).stop,
      actors.spawn(addresses.worker(launch.token), (request, reply) =>
        desk.answer(request, this.built?.crew, reply),
      ).stop,
      bus.onReconnect(() => this.following.nudge()),
      every(clock, HEARTBEAT_MS, () => this.pulse()),
    ];
    this.pulse();
    this.following.nudge();
  }

  /** Closes the tasks and resources, without draining, and exits. */
  stop(): void {
    void this.leave(true);
  }

  /** Exits at once, running none of the user's hooks. */
  abort(): void {
    void this.leave(false);
  }

  private async followRecord(): Promise<void> {
    const { launch } = this;
    const record = await this.cluster.topologies.change(launch.topology, (record) => {
      if (!this.record) return joined(record, launch, this.options.pid);
      if (this.failure) return failed(record, launch, this.failure);
      const { rollback } = this;
      if (record?.run !== launch.run || record.generation !== rollback?.generation) return undefined;
      return rolledBack(record, rollback.mishap, this.cluster.clock.now());
    });
    if (this.leaving) return;
    if (record?.run !== launch.run || record.outcome) return this.stop();
    if (record.submission !== launch.submission && !this.record?.started) return this.stop();
    // Its tasks belong to others by now, so even their closing hooks could do harm.
    if (!placeOf(record, launch)) return this.abort();

    this.record = record;
    this.options.setLogLevel?.(record.logLevel);
    this.following.intervalMs = Math.max(READ_RECORD_MS, record.workers.length * READ_RECORD_MS_PER_WORKER);
    if (!this.built && !this.building) await this.startBuilding(record);
    this.act();
  }

  private async startBuilding(record: TopologyRecord): Promise<void> {
    const submission = (await this.cluster.submissions.get(record.submission))?.value;
    // It is stored before the record and erased after it, so this read was stale, or the run is over.
    if (!submission) throw new TransportError('unavailable', 'its submission is not in the store');
    this.building = true;
    const { cluster, launch, options } = this;
    const fail = (error: ErrorReport): void => this.fail(error);
    const surroundings: Surroundings = {
      platform: cluster,
      activity: this.activity,
      run: launch.run,
      blobs: cluster.checkpoints,
      guarantee: submission.graph.guarantee,
      patienceMs: options.patienceMs ?? Infinity,
      notesFolder: launch.logFile && join(dirname(launch.logFile), 'commits'),
      tap: options.tap,
      resources: options.resources,
      connected: () => cluster.bus.connected,
      report: (error) => this.report(error),
      fail,
      rollBack: (mishap) => this.rollBack(mishap),
      stampLetter: letterStamper(cluster),
      bury: (letter) => this.letters.bury(letter),
      progressed: () => this.follower?.report(),
    };
    const threads = options.startThread && { start: options.startThread, crash: options.crash ?? fail };
    // The user's module may take its time, and the record must be followed meanwhile.
    options
      .loadTopology()
      .then((exported) => {
        if (this.leaving) return;
        this.built = assemble(exported, submission, { cluster, launch, surroundings, threads });
        this.follower = new Follower(cluster, launch, this.built.crew, () => this.following.nudge());
        options.onBuilt?.(this.built.components);
        this.act();
      })
      .catch((error: unknown) => fail(reportOf(error)));
  }

  /** Brings the crew and the coordinator into line with the record. */
  private act(): void {
    const { record, built } = this;
    if (!record || !built || this.leaving || this.failure) return;
    if (record.generation !== this.generation) {
      this.generation = record.generation;
      this.coordinator?.stop();
      const leads =
        record.workers[0]!.token === this.launch.token && record.workers.every(({ token }) => token);
      const fail = (error: ErrorReport): void => this.fail(error);
      this.coordinator = leads ? new Coordinator(this.cluster, record, built.plan, fail) : undefined;
    }
    this.coordinator?.update(record);
    this.follower!.follow(record);
  }

  private rollBack(mishap: Mishap): void {
    const { report, fingerprint } = mishap;
    const since =
      this.record!.setbacks.find((setback) => setback.fingerprint === fingerprint)?.since ?? Infinity;
    if (this.cluster.clock.now() - since >= (this.options.patienceMs ?? Infinity)) return this.fail(report);
    this.report(report);
    this.rollback = { mishap, generation: this.generation };
    this.following.nudge();
  }

  private pulse(): void {
    this.activity.step();
    const vitals = this.built?.crew.vitals();
    const worker = slotName(this.launch);
    // One worker speaks for the record.
    const setbacks = this.coordinator ? this.record!.setbacks.filter(({ givenUp }) => !givenUp) : [];
    const stuck = [...setbacks, ...this.letters.stuck(), ...(vitals?.stuck ?? [])].slice(0, MAX_STUCK_SHOWN);
    this.options.pulse({
      counts: vitals?.counts ?? [],
      stuck: stuck.map((call) => ({ ...call, worker, stack: undefined })),
    });
  }

  private report(error: ErrorReport): void {
    this.errors.add(this.launch.run, { ...error, worker: slotName(this.launch) });
  }

  private fail(error: ErrorReport): void {
    if (this.failure) return;
    this.failure = { ...error, worker: slotName(this.launch) };
    this.errors.add(this.launch.run, this.failure);
    this.coordinator?.stop();
    this.follower?.stop();
    this.built?.crew.halt();
    this.following.nudge();
  }

  private async leave(orderly: boolean): Promise<void> {
    if (this.leaving) return;
    this.leaving = true;
    this.coordinator?.stop();
    this.follower?.stop();
    void this.following.stop();
    const crew = this.built?.crew;
    if (crew && orderly) await finishesWithin(this.cluster.clock, CLOSE_LIMIT_MS, crew.close());
    else crew?.abort();
    this.letters.close();
    for (const cancel of this.cancels) cancel();
    await this.errors.close();
    this.markExited();
  }
}
