import { Refusal } from '../actors/actor-system.js';
import { Routine } from '../actors/routine.js';
import { MAX_WORKERS } from '../api/limits.js';
import { checkName } from '../api/names.js';
import { checkProvision, type Provision } from '../api/needs.js';
import { checkCount } from '../api/validate.js';
import { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import { ErrorOutbox } from '../cluster/error-outbox.js';
import { NOTHING, plus } from '../cluster/demand.js';
import { HEARTBEAT_MS, silenceLimitMs, type SupervisorBeat } from '../cluster/heartbeats.js';
import { FORMAT } from '../cluster/schema.js';
import { slotName, type TopologyRecord } from '../cluster/topology-record.js';
import { sleep, type Cancel } from '../platform/clock.js';
import { assignedSlots, irreplaceableBolt, isBeingVacated, neededIn, standingOf } from './assignments.js';
import { holdingsOf, isOn } from './holdings.js';
import type { Host, WorkerOrder } from './host.js';
import { Launcher } from './launcher.js';
import { NimbusPulse } from './hand-over.js';
import { Presence } from './heartbeat.js';
import { SlotKeeper, type SlotSurroundings } from './slot-driver.js';
import { STOP_LIMIT_MS } from './slot.js';

const POLL_MS = 2000;
const SWEEP_MS = 10_000;
const LEAVE_POLL_MS = 100;
/** Beyond the drain and the closing: time for a standby Nimbus to take over, and to force the move. */
const LEAVE_MARGIN_MS = 25_000;

export interface SupervisorOptions {
  readonly id: string;
  readonly slots: number;
  readonly host: Host;
  /** The CPU, memory and tags that it advertises. Without one, it takes executors whatever they need. */
  readonly offer?: Provision | undefined;
}

/** Starts and stops the workers of one host until its slots match the assignments. */
export class Supervisor {
  private readonly instance: string;
  private readonly keepers = new Map<number, SlotKeeper>();
  private readonly surroundings: SlotSurroundings;
  private readonly catalog: Catalog;
  private readonly presence: Presence;
  private readonly looking: Routine;
  private readonly beating: Routine;
  private readonly sweeping: Routine;
  private cancels: Cancel[] = [];
  private lookedAt = -Infinity;
  private sweptFor: string | undefined;
  private announced: 'arrival' | 'leaving' | undefined;
  /** Until then the id may be another's, so an adopted worker's exit must set off no heartbeat and no launch. */
  private arrived = false;
  private leaving = false;
  private stopping = false;
  private started: Promise<void> | undefined;
  private ended: Promise<void> | undefined;
  private onChange: () => void = () => {};

  constructor(
    private readonly cluster: Cluster,
    private readonly options: SupervisorOptions,
  ) {
    const { id, slots, host } = options;
    checkName('supervisor', id);
    checkCount('the number of slots', slots, MAX_WORKERS);
    if (options.offer) checkProvision(`supervisor "${id}"`, options.offer);
    this.instance = cluster.random.id();
    this.catalog = new Catalog(cluster);
    this.presence = new Presence(cluster, host, () => this.describe());
    this.looking = new Routine(cluster, 'read the assignments', POLL_MS, () => this.look());
    this.beating = new Routine(cluster, 'send a heartbeat', HEARTBEAT_MS, () => this.beat());
    this.sweeping = new Routine(cluster, 'sweep the disk', SWEEP_MS, () => this.sweep());
    this.surroundings = {
      platform: cluster,
      host,
      catalog: this.catalog,
      launcher: new Launcher(cluster, this.catalog, host),
      outbox: new ErrorOutbox(cluster),
      changed: () => {
        if (this.arrived) this.beating.nudge();
        this.onChange();
      },
      lookAgain: () => {
        if (this.arrived) this.looking.nudge();
      },
    };
  }

  /** Resolves once its slots are on offer. Rejects if a live supervisor has its id. */
  start(): Promise<void> {
    return (this.started ??= this.arrive());
  }

  /** Hands its work over, then stops. A worker whose locals are a result is left running, to be adopted. */
  leave(): Promise<void> {
    this.leaving = true;
    return (this.ended ??= this.end());
  }

  /** Stops its workers now, and resolves once they are gone. Cuts a `leave` short. */
  stop(): Promise<void> {
    this.leaving = this.stopping = true;
    this.onChange();
    return (this.ended ??= this.end());
  }

  private async arrive(): Promise<void> {
    const { actors, addresses, bus, name, log } = this.cluster;
    const { id, slots, host } = this.options;
    try {
      const survivors = await host.adopt();
      const foreign = survivors.find(({ order }) => order.supervisor !== id || order.cluster !== name)?.order;
      if (foreign) {
        throw new Refusal(
          `workers of supervisor "${foreign.supervisor}" in cluster "${foreign.cluster}" still run from this folder: start with that --id and --cluster, or with another --dir`,
        );
      }
      for (const survivor of survivors) this.keeper(survivor.order.slot).adopt(survivor);
      await this.presence.claim(() => this.leaving);
      log.info({ supervisor: id, slots, adopted: survivors.length }, 'this supervisor is ready');
    } catch (error) {
      await this.close();
      throw error;
    }
    this.arrived = true;
    this.cancels = [
      actors.spawn(addresses.changes('*'), () => this.looking.nudge()).stop,
      bus.onReconnect(() => this.nudge()),
    ];
    this.nudge();
  }

  private nudge(): void {
    this.looking.nudge();
    this.beating.nudge();
  }

  private keeper(slot: number): SlotKeeper {
    const keeper =
      this.keepers.get(slot) ?? new SlotKeeper({ supervisor: this.options.id, slot }, this.surroundings);
    this.keepers.set(slot, keeper);
    return keeper;
  }

  private describe(): SupervisorBeat {
    const { id, slots, host, offer } = this.options;
    const workers = [...this.keepers.values()]
      .flatMap(({ process }) => process ?? [])
      .map(({ order: { slot, topology, run }, pid }) => ({ slot, topology, run, pid }));
    const { instance, leaving } = this;
    const onTrial = this.catalog.records.filter(({ fallback }) => fallback);
    const failing = onTrial.flatMap(({ submission }) => {
      const error = [...this.keepers.values()]
        .map((keeper) => keeper.lastingFailure(submission))
        .find(Boolean);
      return error ? { submission, error } : [];
    });
    const reserved = [...this.assigned()]
      .map(([slot, record]) =>
        neededIn(record, this.catalog.submissionOf(record)?.graph, { supervisor: id, slot }),
      )
      .reduce((sum, needed) => plus(sum, needed), NOTHING);
    return {
      format: FORMAT,
      id,
      instance,
      host: host.name,
      pid: host.pid,
      slots,
      offer,
      reserved,
      leaving,
      workers,
      failing,
    };
  }

  private async beat(): Promise<void> {
    const news = this.leaving ? 'leaving' : 'arrival';
    if (!(await this.presence.beat()) || news === this.announced) return;
    this.announced = news;
    this.cluster.actors.tell(this.cluster.addresses.nimbus, { type: 'hosts-changed' });
  }

  private async look(): Promise<void> {
    const { clock, clustered } = this.cluster;
    const { id, slots } = this.options;
    const at = clock.monotonic();
    const isHere = (record: TopologyRecord): boolean => isOn(record, id);
    await this.catalog.refresh(isHere);
    this.surroundings.launcher.anticipate(
      this.catalog.records.filter(isHere).flatMap(({ move }) => move?.update ?? []),
    );
    const afterSilence = at - this.lookedAt >= silenceLimitMs(clustered);
    this.lookedAt = at;
    const assigned = this.assigned();
    for (const slot of new Set([...assigned.keys(), ...this.keepers.keys()])) {
      const offered = slot < slots && !this.presence.displaced && !this.stopping;
      this.keeper(slot).look(offered ? assigned.get(slot) : undefined, at, afterSilence);
    }
    this.sweepIfChanged();
  }

  /** Only after a look, since before the first nothing is known to be unwanted. */
  private sweepIfChanged(): void {
    if (!this.options.host.sweep) return;
    const runs = this.catalog.records.map(({ run }) => run);
    const picture = [...runs, ...this.running().map(({ token }) => token)].join();
    if (picture !== this.sweptFor) this.sweeping.nudge();
    this.sweptFor = picture;
  }

  private async sweep(): Promise<void> {
    await this.options.host.sweep!(holdingsOf(this.catalog, this.options.id, () => this.running()));
  }

  private running(): WorkerOrder[] {
    return [...this.keepers.values()].flatMap(({ process }) => process?.order ?? []);
  }

  private assigned(): Map<number, TopologyRecord> {
    return assignedSlots(this.catalog.records, this.options.id);
  }

  private async end(): Promise<void> {
    const running = await this.started?.then(
      () => true,
      () => false,
    );
    if (!running) return this.close();
    this.beating.nudge();
    await this.handOver();
    await this.stopWorkers();
    await Promise.all([this.looking.stop(), this.beating.stop()]);
    try {
      await this.presence.erase();
    } catch (err) {
      this.cluster.log.debug({ err }, 'left the heartbeat to expire');
    }
    await this.close();
  }

  private async handOver(): Promise<void> {
    const { clock, log } = this.cluster;
    const pulse = new NimbusPulse(this.cluster);
    const began = clock.monotonic();
    this.looking.nudge();
    while (!this.stopping && !this.presence.displaced) {
      const nimbus = await pulse.check();
      const work = [...this.assigned()].filter(([slot]) => !this.irreplaceable(this.keeper(slot)));
      const informed = this.lookedAt >= began;
      if (informed && work.length === 0) return;
      const moving = work.some(([slot, record]) => isBeingVacated(record, this.keeper(slot).slot));
      if (nimbus === 'unreachable' || (nimbus === 'gone' && informed && !moving)) {
        return log.warn('no Nimbus can be reached to move the work, so it stops here and will be replayed');
      }
      const drainLimitMs = Math.max(0, ...work.map(([, record]) => record.drainLimitMs));
      if (clock.monotonic() - began >= drainLimitMs + STOP_LIMIT_MS + LEAVE_MARGIN_MS) {
        return log.warn('the work was not handed over in time, so it stops here and will be replayed');
      }
      await sleep(clock, LEAVE_POLL_MS);
    }
  }

  private async stopWorkers(): Promise<void> {
    for (;;) {
      const keepers = [...this.keepers.values()];
      const going = keepers.filter((keeper) => this.stopping || !this.irreplaceable(keeper));
      for (const keeper of going) keeper.halt();
      if (!going.some(({ busy }) => busy)) break;
      await new Promise<void>((resolve) => (this.onChange = resolve));
    }
    for (const keeper of this.keepers.values()) {
      keeper.abandon();
      if (!keeper.process) continue;
      const { order, pid } = keeper.process;
      this.cluster.log.warn(
        `worker ${slotName(order)} (pid ${pid}) is left running, because bolt "${this.irreplaceable(keeper)}" of topology "${order.topology}" would lose what it has gathered: start this supervisor again to adopt it, or kill the topology`,
      );
    }
    this.stopping = true;
  }

  private irreplaceable({ process, slot }: SlotKeeper): string | undefined {
    const record = process && this.catalog.get(process.order.topology);
    if (!record || standingOf(process.order, record) !== 'listed') return undefined;
    return irreplaceableBolt(record, this.catalog.submissionOf(record)?.graph, slot);
  }

  private async close(): Promise<void> {
    for (const cancel of this.cancels) cancel();
    for (const keeper of this.keepers.values()) keeper.abandon();
    await Promise.all([
      this.looking.stop(),
      this.beating.stop(),
      this.sweeping.stop(),
      this.surroundings.outbox.close(),
    ]);
    await this.options.host.close?.();
  }
}
