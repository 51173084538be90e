import { Routine } from '../actors/routine.js';
import { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import { HEARTBEAT_MS, PROTOCOL } from '../cluster/stores/heartbeats.js';
import { FORMAT } from '../cluster/schema.js';
import { every, type Cancel } from '../platform/clock.js';
import { nothingIfUnreachable } from '../transport/transport.js';
import type { CheckBundle } from './requests/admission.js';
import { Election } from './leadership/election.js';
import { HeartbeatMonitor } from './reconciler/heartbeat-monitor.js';
import { Leader } from './leader.js';

const ELECTION_POLL_MS = 250;
const PAUSE_CHECK_MS = 500;

export interface NimbusOptions {
  readonly host: string;
  readonly pid: number;
  readonly checkBundle?: CheckBundle | undefined;
}

/**
 * Contends for the lease, and runs a Leader while it holds it. Any number can run at once. The lease and the
 * heartbeat are renewed outside the leader's mailbox, since a slow request must not cost Nimbus the lease.
 */
export class Nimbus {
  readonly id: string;
  private readonly election: Election;
  private readonly monitor: HeartbeatMonitor;
  private readonly electionRoutine: Routine;
  private readonly heartbeatRoutine: Routine;
  private readonly standbyRoutine: Routine;
  private leader: Leader | undefined;
  private cancels: Cancel[] = [];
  private stopped: Promise<void> | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: NimbusOptions,
  ) {
    this.id = cluster.random.id();
    this.election = new Election(cluster, this.id);
    this.monitor = new HeartbeatMonitor(cluster);
    this.electionRoutine = new Routine(cluster, 'reach the lease', ELECTION_POLL_MS, () => this.contend());
    this.heartbeatRoutine = new Routine(cluster, 'send a heartbeat', HEARTBEAT_MS, () =>
      this.sendHeartbeat(),
    );
    const catalog = new Catalog(cluster);
    this.standbyRoutine = new Routine(cluster, 'read the heartbeats', HEARTBEAT_MS, () =>
      this.standBy(catalog),
    );
  }

  get leading(): boolean {
    return this.leader !== undefined && this.leader.epoch === this.election.epoch;
  }

  /** Once this resolves, a Nimbus that found the lease free is leading and takes requests. */
  async start(): Promise<void> {
    this.cancels = [
      every(this.cluster.clock, PAUSE_CHECK_MS, () => this.monitor.checkForPause()),
      this.cluster.bus.onReconnect(() => {
        this.monitor.resetSilence();
        this.nudge();
      }),
    ];
    // After an outage, a later pass does both.
    await this.contend()
      .then(() => (this.stopped ? undefined : this.sendHeartbeat()))
      .catch(nothingIfUnreachable);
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
    await Promise.all([
      leader?.stop(),
      this.electionRoutine.stop(),
      this.heartbeatRoutine.stop(),
      this.standbyRoutine.stop(),
    ]);
    // In an outage, both expire.
    await Promise.all([this.election.release(), this.cluster.nimbusBeats.erase(this.id)]).catch(
      nothingIfUnreachable,
    );
  }

  private nudge(): void {
    this.electionRoutine.nudge();
    this.heartbeatRoutine.nudge();
    this.standbyRoutine.nudge();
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
    // Its writes are fenced, so the next leader need not wait for it.
    void leader?.stop();
    this.leader =
      epoch === undefined
        ? undefined
        : new Leader(cluster, election, epoch, this.monitor, this.options.checkBundle);
    if (this.leader) cluster.log.info({ epoch }, 'this Nimbus leads');
    else cluster.log.warn('this Nimbus has lost the lease, and stands by');
    this.heartbeatRoutine.nudge();
  }

  /** A standby times the hosts' silence too, so that on taking over it knows which died with the leader. */
  private async standBy(catalog: Catalog): Promise<void> {
    if (this.leader) return;
    await catalog.refresh(() => false);
    await this.monitor.readHealth(catalog.records);
  }

  private async sendHeartbeat(): Promise<void> {
    const { id, leading } = this;
    const { host, pid } = this.options;
    try {
      await this.cluster.nimbusBeats.put(id, { format: FORMAT, protocol: PROTOCOL, id, host, pid, leading });
    } catch (error) {
      // If this write cannot get through, others' may not either.
      this.monitor.resetSilence();
      throw error;
    }
  }
}
