import { dirname, join } from 'node:path';
import type { Actor, Reply } from '../actors/actor-system.js';
import { adapt } from '../actors/address.js';
import { Routine } from '../actors/routine.js';
import type { RollbackCause } from '../cluster/stores/checkpoint-record.js';
import type { Cluster } from '../cluster/cluster.js';
import { ErrorOutbox } from '../cluster/error-outbox.js';
import { reportOf, type ErrorReport } from '../cluster/error-report.js';
import { HEARTBEAT_MS, type HeartbeatStats, type StateMemory } from '../cluster/stores/heartbeats.js';
import type { Launch } from '../cluster/messages/launch.js';
import type { LogLevel } from '../cluster/messages/logs.js';
import type { Submission } from '../cluster/stores/submission.js';
import {
  assignmentOf,
  CLOSE_LIMIT_MS,
  slotName,
  type TopologyRecord,
} from '../cluster/stores/topology-record.js';
import { failed, joined, rolledBack, stuckRollbacks } from '../cluster/transitions.js';
import type { ProcessUsage, WatchRequest } from '../cluster/messages/watch.js';
import { every, finishesWithin, type Cancel, type Clock } from '../platform/clock.js';
import type { Disk } from '../platform/disk.js';
import { messageOf } from '../values/errors.js';
import type { StartThread } from '../platform/threads.js';
import { TransportError } from '../transport/transport.js';
import { Coordinator } from './coordinator/coordinator.js';
import { Follower } from './coordinator/follower.js';
import type { LifecycleEvent } from './coordinator/lifecycle.js';
import { DeadLetterOutbox } from './dead-letter-outbox.js';
import { assemble, type Assembly } from './host/assembly.js';
import { Activity } from './model/activity.js';
import { isBolt, type Component } from './model/component.js';
import type {
  CheckpointContext,
  IdleSteps,
  NewDeadLetter,
  SendListener,
  StepListener,
} from './model/context.js';
import { workerAddress, type ControlMessage } from './model/messages.js';
import { RequestHandler } from './request-handler.js';
import { defaultCacheBytes } from './state/cache.js';

const READ_RECORD_MS = 2000;
/** The record grows with the workers, so a large topology's workers read it less often. */
const READ_RECORD_MS_PER_WORKER = 50;
const REPORT_MS = 500;
const MAX_STUCK_SHOWN = 50;

export interface WorkerOptions {
  readonly launch: Launch;
  readonly pid: number;
  /** Where `launch.stateFolder` is. */
  readonly disk: Disk;
  /** How much of its state it keeps in memory. By default, about a third of what the heap may grow to. */
  readonly stateCacheBytes?: number | undefined;
  /** Resolves to the default export of the user's module. */
  loadTopology(): Promise<unknown>;
  /** Called once a second with what the heartbeat should say. */
  heartbeat(stats: HeartbeatStats): void;
  /** Called as often, with what its state takes of memory. */
  onMemory?(memory: readonly StateMemory[]): void;
  /** Called once the topology has been built, with its components in graph order. */
  onBuilt?(components: readonly Component[]): void;
  /** Called once a dead letter has been stored. After a rollback the same one may be stored again. */
  onDeadLetter?(letter: NewDeadLetter): void;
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
  readonly onSend?: SendListener | undefined;
  readonly onStep?: StepListener | undefined;
  /** For tasks, in place of the cluster's. A test moves it on while the cluster's own timers stand still. */
  readonly taskClock?: Clock | undefined;
  readonly idleSteps?: IdleSteps | undefined;
  /** False lets event time pass the clock. */
  readonly capsTime?: boolean | undefined;
}

type WorkerMessage =
  | ControlMessage
  | WatchRequest
  /** Its record may have changed. */
  | { readonly type: 'changed' }
  | { readonly type: 'record'; readonly record: TopologyRecord | undefined }
  /** The user's module has been loaded. */
  | { readonly type: 'loaded'; readonly exported: unknown; readonly submission: Submission }
  | { readonly type: 'progressed' | 'reportDue' | 'heartbeatDue' }
  | { readonly type: 'rollBack'; readonly cause: RollbackCause; readonly generation: number }
  | { readonly type: 'fail'; readonly error: ErrorReport }
  /** The coordinator's own timer or I/O has come to an end. */
  | { readonly type: 'coordinator'; readonly generation: number; readonly event: LifecycleEvent };

// Posting one of these again while it waits adds nothing to the mailbox.
const CHANGED = { type: 'changed' } as const;
const PROGRESSED = { type: 'progressed' } as const;
const REPORT_DUE = { type: 'reportDue' } as const;
const HEARTBEAT_DUE = { type: 'heartbeatDue' } as const;

/** The actor in a slot. It follows its topology's record and its coordinator, and parents the executors. */
export class Worker {
  /** Resolves when the process has nothing more to do. */
  readonly exited: Promise<void>;
  private readonly launch: Launch;
  private readonly activity: Activity;
  private readonly post: Actor<WorkerMessage>['post'];
  private readonly reading: Routine;
  private readonly requests: RequestHandler;
  private readonly errors: ErrorOutbox;
  private readonly letters: DeadLetterOutbox;
  private readonly cancels: Cancel[];
  private markExited!: () => void;
  private record: TopologyRecord | undefined;
  private built: Assembly | undefined;
  private loading = false;
  private generation = -1;
  private coordinator: Coordinator | undefined;
  private follower: Follower | undefined;
  /** A rollback that is yet to be written, and the generation that it ends. */
  private rollback: { readonly cause: RollbackCause; readonly generation: number } | undefined;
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
    this.requests = new RequestHandler(cluster, launch, options.usage, () => this.heartbeat());
    this.reading = new Routine(cluster, "read the topology's record", READ_RECORD_MS, () =>
      this.readRecord(),
    );
    const { post, stop } = actors.spawn<WorkerMessage>(
      [
        workerAddress(addresses, launch.token),
        adapt(addresses.watch(launch.token), (request) => request),
        adapt(addresses.changes(launch.topology), () => CHANGED),
      ],
      (message, reply) => this.receive(message, reply),
    );
    this.post = post;
    this.cancels = [
      stop,
      bus.onReconnect(() => post(CHANGED)),
      every(clock, HEARTBEAT_MS, () => post(HEARTBEAT_DUE)),
      every(clock, REPORT_MS, () => post(REPORT_DUE)),
    ];
    this.heartbeat();
    this.reading.nudge();
  }

  /** Closes the tasks and resources, without draining, and exits. */
  stop(): void {
    void this.leave(true);
  }

  /** Exits at once, running none of the user's hooks. */
  abort(): void {
    void this.leave(false);
  }

  private receive(message: WorkerMessage, reply: Reply): void {
    switch (message.type) {
      case 'changed':
        return this.reading.nudge();
      case 'record':
        return this.onRecord(message.record);
      case 'loaded':
        return this.build(message.exported, message.submission);
      case 'order':
      case 'checkpoint':
        return this.follower?.onOrder(message);
      case 'progressed':
      case 'reportDue':
        return this.follower?.report(message.type === 'reportDue');
      case 'heartbeatDue':
        return this.heartbeat();
      case 'report':
        return this.coordinator?.handle(message);
      case 'hasten':
        return reply({ ok: true, result: this.coordinator?.hasten(message.checkpoint) });
      case 'coordinator':
        return message.generation === this.generation ? this.coordinator?.handle(message.event) : undefined;
      case 'rollBack':
        this.rollback = message;
        return this.reading.nudge();
      case 'fail':
        return this.fail(message.error);
      case 'metrics':
      case 'tap':
      case 'lookup':
      case 'skip':
      case 'replay':
        this.requests
          .answer(message, this.built?.host)
          .then(reply, (error: unknown) => reply({ ok: false, error: messageOf(error) }));
    }
  }

  /** Reads the record, and writes in the same step whatever this worker has to: that it has joined, failed or rolled back. */
  private async readRecord(): Promise<void> {
    const { launch, cluster, options } = this;
    const record = await cluster.topologies.change(launch.topology, (record) => {
      if (!this.record) return joined(record, launch, options.pid);
      if (this.failure) return failed(record, launch, this.failure);
      const { rollback } = this;
      return record?.run === launch.run && record.generation === rollback?.generation
        ? rolledBack(record, rollback.cause)
        : undefined;
    });
    this.post({ type: 'record', record });
    if (
      this.loading ||
      record?.submission !== launch.submission ||
      record.outcome ||
      !assignmentOf(record, launch)
    )
      return;
    const submission = (await cluster.submissions.get(record.submission))?.value;
    // It is stored before the record and erased after it, so this read was stale, or the run is over.
    if (!submission) throw new TransportError('unavailable', 'its submission is not in the store');
    this.loading = true;
    // The user's module may take its time, and the record must be followed meanwhile.
    options.loadTopology().then(
      (exported) => this.post({ type: 'loaded', exported, submission }),
      (error: unknown) => this.post({ type: 'fail', error: reportOf(error) }),
    );
  }

  private onRecord(record: TopologyRecord | undefined): void {
    const { launch } = this;
    if (this.leaving) return;
    if (record?.run !== launch.run || record.outcome) return this.stop();
    if (record.submission !== launch.submission && !this.record?.started) return this.stop();
    // Its tasks belong to others by now, so even their closing hooks could do harm.
    if (!assignmentOf(record, launch)) return this.abort();
    this.record = record;
    this.options.setLogLevel?.(record.logLevel);
    this.reading.intervalMs = Math.max(READ_RECORD_MS, record.workers.length * READ_RECORD_MS_PER_WORKER);
    this.followRecord();
  }

  private build(exported: unknown, submission: Submission): void {
    const { cluster, launch, options, post } = this;
    if (this.leaving) return;
    const fail = (error: ErrorReport): void => post({ type: 'fail', error });
    const progressed = (): void => post(PROGRESSED);
    const context: CheckpointContext = {
      platform: { clock: options.taskClock ?? cluster.clock, random: cluster.random, log: cluster.log },
      activity: this.activity,
      run: launch.run,
      folders: {
        submitted: submission.folder,
        code: launch.codeFolder,
        commits: launch.logFile && join(dirname(launch.logFile), 'commits'),
        state: launch.stateFolder,
      },
      stateCacheBytes: options.stateCacheBytes ?? defaultCacheBytes(),
      disk: options.disk,
      patienceMs: options.patienceMs ?? Infinity,
      capsTime: options.capsTime ?? true,
      blobs: cluster.checkpoints,
      onSend: options.onSend,
      onStep: options.onStep,
      idleSteps: options.idleSteps,
      connected: () => cluster.bus.connected,
      report: (error) => this.report(error),
      writeDeadLetter: (letter) => this.letters.write(letter).then(() => options.onDeadLetter?.(letter)),
      rollBack: (cause) => post({ type: 'rollBack', cause, generation: this.generation }),
      fail,
      progressed,
    };
    try {
      this.built = assemble(exported, submission, {
        cluster,
        context,
        logBindings: { topology: launch.topology, worker: slotName(launch) },
        threads: options.startThread && { start: options.startThread, crash: options.crash ?? fail },
        resources: options.resources,
      });
    } catch (error) {
      return this.fail(reportOf(error));
    }
    this.follower = new Follower(cluster, launch, this.built.host, {
      progressed,
      readRecord: () => post(CHANGED),
    });
    options.onBuilt?.(this.built.components);
    this.followRecord();
  }

  /** Brings the coordinator and the host into line with the record. */
  private followRecord(): void {
    const { record, built, follower, post } = this;
    if (!record || !built || !follower) return;
    const { generation, workers } = record;
    if (generation !== this.generation) {
      this.generation = generation;
      this.coordinator?.stop();
      this.coordinator = undefined;
      if (workers[0]!.token === this.launch.token && workers.every(({ token }) => token)) {
        const finishers = built.components
          .filter(isBolt)
          .filter(
            ({ built: { definition } }) =>
              definition.finish !== undefined || definition.onTimer !== undefined,
          );
        const traits = { finishers: finishers.map(({ rank }) => rank), checkpointMs: built.checkpointMs };
        this.coordinator = new Coordinator(this.cluster, record, traits, {
          post: (event) => post({ type: 'coordinator', generation, event }),
          fail: (error) => post({ type: 'fail', error }),
          report: (error) => this.report(error),
        });
      }
    }
    this.coordinator?.handle({ type: 'record', record });
    follower.onRecord(record);
  }

  private heartbeat(): void {
    this.activity.step();
    const { counts = [], stuck = [], memory } = this.built?.host.stats() ?? {};
    const worker = slotName(this.launch);
    // One worker speaks for the record.
    const rollbacks = this.coordinator ? stuckRollbacks(this.record!) : [];
    const shown = [...rollbacks, ...this.letters.stuck(), ...stuck].slice(0, MAX_STUCK_SHOWN);
    this.options.heartbeat({ counts, stuck: shown.map((call) => ({ ...call, worker, stack: undefined })) });
    if (memory) this.options.onMemory?.(memory);
  }

  private report(error: ErrorReport): void {
    this.errors.add(this.launch.run, { ...error, worker: slotName(this.launch) });
  }

  private fail(error: ErrorReport): void {
    if (this.failure) return;
    this.failure = { ...error, worker: slotName(this.launch) };
    this.errors.add(this.launch.run, this.failure);
    this.stopFollowing();
    this.built?.host.handle({ type: 'halt' });
    this.reading.nudge();
  }

  private stopFollowing(): void {
    this.coordinator?.stop();
    this.coordinator = this.follower = undefined;
  }

  private async leave(orderly: boolean): Promise<void> {
    if (this.leaving) return;
    this.leaving = true;
    this.stopFollowing();
    void this.reading.stop();
    const host = this.built?.host;
    if (host && orderly) await finishesWithin(this.cluster.clock, CLOSE_LIMIT_MS, host.close());
    else host?.abort();
    this.letters.close();
    for (const cancel of this.cancels) cancel();
    await this.errors.close();
    this.markExited();
  }
}
