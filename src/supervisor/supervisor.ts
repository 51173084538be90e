import { Refusal, type Actor, type Reply } from '../actors/actor-system.js';
import { adapt } from '../actors/address.js';
import { Routine } from '../actors/routine.js';
import { MAX_WORKERS } from '../values/limits.js';
import { checkName } from '../values/names.js';
import { checkProvision } from '../graph/needs.js';
import type { Provision } from '../api/needs.js';
import { checkCount } from '../values/count.js';
import { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import { NOTHING, plus } from '../cluster/demand.js';
import { ErrorOutbox } from '../cluster/error-outbox.js';
import { PROTOCOL, silenceLimitMs, type SupervisorBeat } from '../cluster/stores/heartbeats.js';
import type { LogRequest } from '../cluster/messages/logs.js';
import { FORMAT } from '../cluster/schema.js';
import { slotName, type TopologyRecord } from '../cluster/stores/topology-record.js';
import type { Cancel } from '../platform/clock.js';
import { assignedSlots, isAssignedTo, isBeingVacated, neededIn } from './assignments.js';
import { DiskSweeper } from './disk-sweeper.js';
import { handOverOutcome, monitorNimbus, type NimbusStatus } from './hand-over.js';
import { Heartbeat } from './heartbeat.js';
import type { Host, WorkerProcess } from './host.js';
import { Launcher } from './launcher.js';
import { LogHandler } from './log-handler.js';
import { SlotDriver, type SlotContext, type SlotMessage } from './slot-driver.js';

const POLL_MS = 2000;
const RECORD_CHANGED = { type: 'record-changed' } as const;
const HAND_OVER_FAILURES = {
  'no-nimbus': 'no Nimbus can be reached to move the work, so it stops here and will be replayed',
  'timed-out': 'the work was not handed over in time, so it stops here and will be replayed',
};

type SupervisorMessage =
  | LogRequest
  | SlotMessage
  | typeof RECORD_CHANGED
  | { readonly type: 'started' | 'start-failed' | 'leave' | 'stop' | 'reconnected' }
  | { readonly type: 'records-read'; readonly at: number }
  | { readonly type: 'nimbus-checked'; readonly status: NimbusStatus };

type Phase =
  /** The id may still be another supervisor's, so this one sends no heartbeat and launches nothing. */
  | { readonly name: 'starting' }
  | { readonly name: 'running' }
  | { readonly name: 'handing-over'; readonly since: number; readonly nimbusMonitor: Routine }
  | { readonly name: 'stopping-workers' };

export interface SupervisorOptions {
  readonly id: string;
  readonly slots: number;
  readonly host: Host;
  /** The CPU, memory and tags that it advertises. Without one, it takes executors whatever they need. */
  readonly offer?: Provision | undefined;
  /** Set if it is part of a replica, whose workers cannot outlive it. */
  readonly serves?: SupervisorBeat['serves'];
}

/**
 * The actor that starts and stops the workers of one host until its slots match the assignments. It never
 * waits while it handles a message: I/O runs in the background and posts its result, so that it can stop or
 * kill a worker even while NATS is out of reach.
 */
export class Supervisor {
  private readonly instance: string;
  private readonly actor: Actor<SupervisorMessage>;
  private readonly drivers = new Map<number, SlotDriver>();
  private readonly slotContext: SlotContext;
  private readonly catalog: Catalog;
  private readonly recordReader: Routine;
  private readonly heartbeat: Heartbeat;
  private readonly diskSweeper: DiskSweeper;
  private readonly logHandler: LogHandler;
  private readonly cancelReconnect: Cancel;
  private phase: Phase = { name: 'starting' };
  /** What it has been told to do, which takes effect once it has started. */
  private goal: 'run' | 'leave' | 'stop' = 'run';
  /** When the last successful read of the records began. */
  private readAt = -Infinity;
  private started: Promise<void> | undefined;
  private resolveClosed!: (closing: Promise<void>) => void;
  private readonly closed = new Promise<void>((resolve) => (this.resolveClosed = resolve));

  constructor(
    private readonly cluster: Cluster,
    private readonly options: SupervisorOptions,
  ) {
    const { actors, addresses, bus, random } = cluster;
    const { id, slots, host } = options;
    checkName('supervisor', id);
    checkCount('the number of slots', slots, MAX_WORKERS);
    if (options.offer) checkProvision(`supervisor "${id}"`, options.offer);
    this.instance = random.id();
    this.actor = actors.spawn<SupervisorMessage>(
      [addresses.supervisor(id), adapt(addresses.changes('*'), () => RECORD_CHANGED)],
      (message, reply) => {
        this.onMessage(message, reply);
        this.advanceShutdown();
      },
    );
    const { post } = this.actor;
    const catalog = (this.catalog = new Catalog(cluster));
    const launcher = new Launcher(cluster, catalog, host);
    this.slotContext = { platform: cluster, host, catalog, launcher, outbox: new ErrorOutbox(cluster), post };
    this.recordReader = new Routine(cluster, 'read the assignments', POLL_MS, async () => {
      const at = cluster.clock.monotonic();
      await catalog.refresh((record) => isAssignedTo(record, id));
      post({ type: 'records-read', at });
    });
    this.heartbeat = new Heartbeat(cluster, host, () => this.describe());
    this.diskSweeper = new DiskSweeper(cluster, host, catalog, id, () =>
      this.processes().map(({ spec }) => spec),
    );
    this.logHandler = new LogHandler(host.logs);
    this.cancelReconnect = bus.onReconnect(() => post({ type: 'reconnected' }));
  }

  /** Resolves once its slots are on offer. Rejects if a live supervisor has its id. */
  start(): Promise<void> {
    return (this.started ??= this.adoptAndClaimId());
  }

  /** Hands its work over, then stops. A worker with a pinned bolt is left running, to be adopted. */
  leave(): Promise<void> {
    this.actor.post({ type: 'leave' });
    return this.closed;
  }

  /** Stops its workers now, and resolves once they are gone. Cuts a `leave` short. */
  stop(): Promise<void> {
    this.actor.post({ type: 'stop' });
    return this.closed;
  }

  private onMessage(message: SupervisorMessage, reply: Reply): void {
    switch (message.type) {
      case 'slots':
      case 'read':
        return this.logHandler.onRequest(message, reply);
      case 'started':
        this.phase = { name: 'running' };
        return this.nudge(this.recordReader, this.heartbeat);
      case 'start-failed':
        return this.resolveClosed(this.close());
      case 'leave':
      case 'stop':
        if (this.goal !== 'stop') this.goal = message.type;
        if (!this.started) this.resolveClosed(this.close());
        return this.nudge(this.recordReader, this.heartbeat);
      case 'reconnected':
        return this.nudge(this.recordReader, this.heartbeat);
      case 'record-changed':
        return this.nudge(this.recordReader);
      case 'records-read':
        return this.onRecordsRead(message.at);
      case 'nimbus-checked':
        return this.onNimbusChecked(message.status);
      default:
        return this.onSlotMessage(message);
    }
  }

  private onRecordsRead(at: number): void {
    const { id, slots } = this.options;
    const records = this.catalog.records.filter((record) => isAssignedTo(record, id));
    this.slotContext.launcher.prefetch(records.flatMap(({ move }) => move?.update ?? []));
    const afterSilence = at - this.readAt >= silenceLimitMs(this.cluster.clustered);
    this.readAt = at;
    const mayLaunch = !this.heartbeat.displaced && this.phase.name !== 'stopping-workers';
    const assigned = this.assigned();
    for (const slot of new Set([...assigned.keys(), ...this.drivers.keys()])) {
      const driver = this.driver(slot);
      driver.onRecordsRead(mayLaunch && slot < slots ? assigned.get(slot) : undefined, at, afterSilence);
      if (driver.fellDueSince(at)) this.nudge(this.recordReader);
    }
    this.diskSweeper.onRecordsRead();
  }

  private onSlotMessage(message: SlotMessage): void {
    const { type, slot } = message;
    this.driver(slot).onMessage(message);
    // The heartbeat lists the processes and their errors.
    if (type === 'launched' || type === 'exited' || type === 'worker-error') this.nudge(this.heartbeat);
    // A slot launches or gives up a process only on a read that began after the cause.
    if (type === 'launch-failed' || type === 'exited' || type === 'due') this.nudge(this.recordReader);
  }

  private onNimbusChecked(nimbus: NimbusStatus): void {
    if (this.phase.name !== 'handing-over') return;
    const { clock, log } = this.cluster;
    const { since } = this.phase;
    const remaining = [...this.assigned()].flatMap(([number, record]) => {
      const { slot, pinnedBolt } = this.driver(number);
      return pinnedBolt ? [] : { drainLimitMs: record.drainLimitMs, vacating: isBeingVacated(record, slot) };
    });
    const elapsedMs = clock.monotonic() - since;
    const outcome = handOverOutcome({ nimbus, elapsedMs, upToDate: this.readAt >= since, remaining });
    if (!outcome) return;
    if (outcome !== 'done') log.warn(HAND_OVER_FAILURES[outcome]);
    this.endHandOver();
  }

  /** Goes as far towards the goal as it can. Called after every message. */
  private advanceShutdown(): void {
    if (this.goal === 'run' || this.phase.name === 'starting') return;
    if (this.goal === 'stop' || this.heartbeat.displaced) this.endHandOver();
    if (this.phase.name === 'running') this.beginHandOver();
    if (this.phase.name === 'stopping-workers') this.stopWorkers();
  }

  private beginHandOver(): void {
    const nimbusMonitor = monitorNimbus(this.cluster, (status) =>
      this.actor.post({ type: 'nimbus-checked', status }),
    );
    this.phase = { name: 'handing-over', since: this.cluster.clock.monotonic(), nimbusMonitor };
  }

  private endHandOver(): void {
    if (this.phase.name === 'handing-over') void this.phase.nimbusMonitor.stop();
    this.phase = { name: 'stopping-workers' };
  }

  private stopWorkers(): void {
    const drivers = [...this.drivers.values()];
    const stopsAll = this.goal === 'stop' || this.options.serves !== undefined;
    const stopping = drivers.filter(({ pinnedBolt }) => stopsAll || !pinnedBolt);
    for (const driver of stopping) driver.shutDown();
    if (stopping.some(({ busy }) => busy)) return;
    for (const { process, slot, pinnedBolt } of drivers) {
      if (!process) continue;
      this.cluster.log.warn(
        `worker ${slotName(slot)} (pid ${process.pid}) is left running, because bolt "${pinnedBolt}" of topology "${process.spec.topology}" would lose what it has gathered: start this supervisor again to adopt it, or kill the topology`,
      );
    }
    this.resolveClosed(this.close());
  }

  private async adoptAndClaimId(): Promise<void> {
    const { name, log } = this.cluster;
    const { id, slots, host } = this.options;
    const { post } = this.actor;
    try {
      const survivors = await host.adopt();
      const foreign = survivors.find(({ spec }) => spec.supervisor !== id || spec.cluster !== name)?.spec;
      if (foreign) {
        throw new Refusal(
          `workers of supervisor "${foreign.supervisor}" in cluster "${foreign.cluster}" still run from this folder: start with that --id and --cluster, or with another --dir`,
        );
      }
      for (const process of survivors) post({ type: 'adopted', slot: process.spec.slot, process });
      await this.heartbeat.claimId();
      log.info({ supervisor: id, slots, adopted: survivors.length }, 'this supervisor is ready');
      post({ type: 'started' });
    } catch (error) {
      post({ type: 'start-failed' });
      await this.closed;
      throw error;
    }
  }

  private async close(): Promise<void> {
    this.actor.stop();
    this.cancelReconnect();
    for (const driver of this.drivers.values()) driver.close();
    await Promise.all([this.recordReader.stop(), this.heartbeat.stop()]);
    if (this.phase.name !== 'starting') await this.heartbeat.erase();
    await Promise.all([this.diskSweeper.stop(), this.slotContext.outbox.close()]);
    await this.options.host.close?.();
  }

  private describe(): SupervisorBeat {
    const { id, slots, host, offer, serves } = this.options;
    const { catalog, instance } = this;
    // New code that can still be rolled back, and whose workers keep failing here.
    const failing = catalog.records
      .filter(({ fallback }) => fallback)
      .flatMap(({ submission }) => {
        const error = [...this.drivers.values()].map((slot) => slot.repeatedError(submission)).find(Boolean);
        return error ? { submission, error } : [];
      });
    const reserved = [...this.assigned()]
      .map(([slot, record]) =>
        neededIn(record, catalog.submissionOf(record)?.graph, { supervisor: id, slot }),
      )
      .reduce((sum, needed) => plus(sum, needed), NOTHING);
    return {
      format: FORMAT,
      protocol: PROTOCOL,
      id,
      instance,
      host: host.name,
      pid: host.pid,
      slots,
      offer,
      reserved,
      serves,
      leaving: this.goal !== 'run',
      workers: this.processes().map(({ spec: { slot, topology, run }, pid }) => ({
        slot,
        topology,
        run,
        pid,
      })),
      failing,
    };
  }

  private nudge(...routines: (Routine | Heartbeat)[]): void {
    if (this.phase.name !== 'starting') for (const routine of routines) routine.nudge();
  }

  private driver(slot: number): SlotDriver {
    const driver =
      this.drivers.get(slot) ?? new SlotDriver({ supervisor: this.options.id, slot }, this.slotContext);
    this.drivers.set(slot, driver);
    return driver;
  }

  private processes(): WorkerProcess[] {
    return [...this.drivers.values()].flatMap(({ process }) => process ?? []);
  }

  private assigned(): Map<number, TopologyRecord> {
    return assignedSlots(this.catalog.records, this.options.id);
  }
}
