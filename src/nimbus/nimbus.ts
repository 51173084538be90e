import { Routine } from '../actors/routine.js';
import { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import { HEARTBEAT_MS } from '../cluster/heartbeats.js';
import { FORMAT } from '../cluster/schema.js';
import { every, type Cancel } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import type { CheckBundle } from './requests/admission.js';
import { Election } from './leadership/election.js';
import { HeartbeatWatch } from './reconciler/heartbeat-monitor.js';
import { Leader } from './leader.js';

const ELECTION_POLL_MS = 250;
const AWAKE_CHECK_MS = 500;

export interface NimbusOptions {
  readonly host: string;
  readonly pid: number;
  readonly checkBundle?: CheckBundle | undefined;
}

/** Contends for the lease, and leads the cluster while it holds it. Any number can run at once. */
export class Nimbus {
  readonly id: string;
  private readonly election: Election;
  private readonly watch: HeartbeatWatch;
  private readonly contending: Routine;
  private readonly beating: Routine;
  private readonly standingBy: Routine;
  private leader: Leader | undefined;
  private cancels: Cancel[] = [];
  private stopped: Promise<void> | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: NimbusOptions,
  ) {
    this.id = cluster.random.id();
    this.election = new Election(cluster, this.id);
    this.watch = new HeartbeatWatch(cluster);
    this.contending = new Routine(cluster, 'reach the lease', ELECTION_POLL_MS, () => this.contend());
    this.beating = new Routine(cluster, 'send a heartbeat', HEARTBEAT_MS, () => this.beat());
    const catalog = new Catalog(cluster);
    this.standingBy = new Routine(cluster, 'read the heartbeats', HEARTBEAT_MS, () => this.standBy(catalog));
  }

  get leading(): boolean {
    return this.leader !== undefined && this.leader.epoch === this.election.epoch;
  }

  /** Once this resolves, a Nimbus that found the lease free is leading and takes requests. */
  async start(): Promise<void> {
    this.cancels = [
      every(this.cluster.clock, AWAKE_CHECK_MS, () => this.watch.checkAwake()),
      this.cluster.bus.onReconnect(() => {
        this.watch.startOver();
        this.nudge();
      }),
    ];
    await unlessUnavailable(async () => {
      await this.contend();
      if (!this.stopped) await this.beat();
    });
    this.nudge();
  }

  /** Steps down, so that a standby leads at once. Workers go on as they are. */
  stop(): Promise<void> {
    return (this.stopped ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    const leader = this.leader;
    this.leader = undefined;
    for (const cancel of this.cancels) cancel();
    await Promise.all([leader?.stop(), this.contending.stop(), this.beating.stop(), this.standingBy.stop()]);
    await unlessUnavailable(() =>
      Promise.all([this.election.release(), this.cluster.nimbusBeats.erase(this.id)]),
    );
  }

  private nudge(): void {
    this.contending.nudge();
    this.beating.nudge();
    this.standingBy.nudge();
  }

  private async contend(): Promise<void> {
    try {
      await this.election.contend();
    } finally {
      if (!this.stopped) this.followLease();
    }
  }

  private followLease(): void {
    const { cluster, election, leader } = this;
    const { epoch } = election;
    if (leader?.epoch === epoch) return;
    // Its writes are fenced, so its successor need not wait for it.
    void leader?.stop();
    this.leader =
      epoch === undefined
        ? undefined
        : new Leader(cluster, election, epoch, this.watch, this.options.checkBundle);
    if (this.leader) cluster.log.info({ epoch }, 'this Nimbus leads');
    else cluster.log.warn('this Nimbus has lost the lease, and stands by');
    this.beating.nudge();
  }

  /** Times silence as the leader does, so that a host lost with the leader need not be waited for twice. */
  private async standBy(catalog: Catalog): Promise<void> {
    if (this.leader) return;
    await catalog.refresh(() => false);
    await this.watch.look(catalog.records);
  }

  private async beat(): Promise<void> {
    const { id, leading } = this;
    const { host, pid } = this.options;
    try {
      await this.cluster.nimbusBeats.put(id, { format: FORMAT, id, host, pid, leading });
    } catch (error) {
      // If this write cannot get through, others' may not either.
      this.watch.startOver();
      throw error;
    }
  }
}

/** For work that a later pass, or an expiry, makes up for. */
async function unlessUnavailable(work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!hasFault(error, 'unavailable')) throw error;
  }
}
