import { Refusal, type Reply } from '../actors/actor-system.js';
import { Routine } from '../actors/routine.js';
import { TopologyError } from '../api/errors.js';
import { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import type { NimbusMessage } from '../cluster/nimbus-messages.js';
import { UnreadableRecord } from '../cluster/records.js';
import type { Cancel } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import type { CheckBundle } from './requests/admission.js';
import type { Election } from './leadership/election.js';
import type { HeartbeatWatch } from './reconciler/heartbeat-monitor.js';
import { Overseer } from './reconciler/reconciler.js';
import { RequestDesk } from './requests/request-handler.js';
import { Sweeper } from './reconciler/sweeper.js';
import { Term } from './leadership/term.js';

const PASS_MS = 500;
const MAX_WAITING_REQUESTS = 256;

/** The actor that a Nimbus runs for as long as it holds the lease. */
export class Leader {
  private readonly term: Term;
  private readonly overseer: Overseer;
  private readonly desk: RequestDesk;
  private readonly routine: Routine;
  private readonly cancels: Cancel[];

  constructor(
    private readonly cluster: Cluster,
    election: Election,
    readonly epoch: number,
    watch: HeartbeatWatch,
    checkBundle: CheckBundle | undefined,
  ) {
    const { actors, addresses, bus } = cluster;
    const catalog = new Catalog(cluster);
    const sweeper = new Sweeper(cluster, catalog);
    this.term = new Term(cluster, catalog, election, epoch);
    this.overseer = new Overseer(cluster, catalog, this.term, sweeper, watch);
    this.desk = new RequestDesk(cluster, catalog, this.term, this.overseer, sweeper, checkBundle);
    this.routine = new Routine(cluster, 'look after the topologies', PASS_MS, () => this.pass());
    this.cancels = [
      actors.spawn(addresses.nimbus, (message, reply) => this.receive(message, reply), MAX_WAITING_REQUESTS)
        .stop,
      actors.spawn(addresses.changes('*'), () => this.routine.nudge()).stop,
      bus.onReconnect(() => this.routine.nudge()),
    ];
    this.routine.nudge();
  }

  /** Takes effect at once, and resolves when no write is under way. */
  async stop(): Promise<void> {
    for (const cancel of this.cancels) cancel();
    await Promise.all([this.term.end(), this.routine.stop()]);
  }

  private async pass(): Promise<void> {
    if (!this.term.holds) return;
    await this.term.exclusively(async () => this.overseer.tidy(await this.overseer.mend()));
  }

  private async receive(message: NimbusMessage, reply: Reply): Promise<void> {
    if (message.type === 'hosts-changed') return this.routine.nudge();
    if (!this.term.holds) return;
    try {
      reply({ ok: true, result: await this.desk.serve(message) });
    } catch (error) {
      if (error instanceof TopologyError || error instanceof UnreadableRecord)
        throw new Refusal(error.message);
      if (!hasFault(error, 'unavailable', 'no-responders')) throw error;
      // It may have taken effect, so neither yes nor no would be true. The asker will repeat it.
      this.cluster.log.debug(
        { err: error, topology: message.name },
        `left a request to ${message.type} open`,
      );
    }
  }
}
