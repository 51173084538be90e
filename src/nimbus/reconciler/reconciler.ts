import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import { ErrorOutbox } from '../../cluster/error-outbox.js';
import {
  isResumable,
  isUnfinished,
  slotName,
  targetRelease,
  type TopologyRecord,
} from '../../cluster/stores/topology-record.js';
import { statusOf } from '../../cluster/phase.js';
import { kept } from '../../cluster/transitions.js';
import { messageOf } from '../../values/errors.js';
import { hasFault } from '../../transport/transport.js';
import { BALANCE_INTERVAL_MS, Balancer } from '../scheduling/balancer.js';
import { healthFor, type Health } from '../scheduling/health.js';
import type { HeartbeatMonitor } from './heartbeat-monitor.js';
import { Liveness } from './liveness.js';
import { isFullyStopped, lostHosts, phaseKey, reconciled } from './decisions.js';
import type { SchedulingContext } from '../scheduling/moves.js';
import { SlotAllocations } from '../scheduling/slot-allocations.js';
import { SWEEP_INTERVAL_MS, type Sweeper } from './sweeper.js';
import type { Term } from '../leadership/term.js';

/**
 * Brings the records in line with the heartbeats: it reads both, and writes what `decisions.ts` decides.
 * Only the leader's mailbox calls it, so no two calls overlap and hand out the same slot.
 */
export class Reconciler {
  private readonly phaseTimes = new Liveness<string>();
  private readonly balancer = new Balancer();
  private readonly loggedErrors = new Map<string, string>();
  private readonly errors: ErrorOutbox;
  private balancedAt: number;
  private sweptAt = -Infinity;

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly term: Term,
    private readonly sweeper: Sweeper,
    private readonly monitor: HeartbeatMonitor,
  ) {
    this.errors = new ErrorOutbox(cluster);
    this.balancedAt = cluster.clock.monotonic();
  }

  close(): Promise<void> {
    return this.errors.close();
  }

  /** Reads every record and heartbeat afresh, and repairs what cannot wait. */
  async reconcile(): Promise<Health> {
    await this.catalog.refresh();
    await this.term.takeOver();
    const { records, unreadable } = this.catalog;
    const health = await this.monitor.readHealth(records);
    const runs = new Set(records.map(({ run }) => run));
    this.phaseTimes.forgetAllBut(runs);
    for (const run of this.loggedErrors.keys()) if (!runs.has(run)) this.loggedErrors.delete(run);

    let allocations = this.allocations(health);
    for (const record of records.filter(({ name }) => !unreadable.has(name))) {
      const decide = (current: TopologyRecord | undefined): TopologyRecord | undefined =>
        current?.run === record.run
          ? reconciled(current, this.context(current, health, allocations), this.phaseAge(current))
          : undefined;
      await this.isolatingErrors(record, async () => {
        if (isFullyStopped(record, health, this.phaseAge(record))) return this.retire(record);
        if (!decide(record)) return;
        const written = await this.term.write(record.name, decide);
        this.logChange(written, 'reconciled');
        for (const loss of written ? lostHosts(record, written, health) : [])
          this.errors.addAtOnce({ topology: record.name, run: record.run }, loss);
        allocations = this.allocations(health);
      });
    }
    return health;
  }

  /** Balances the hosts and sweeps the stores, each if its interval has passed. */
  async runPeriodicWork(health: Health): Promise<void> {
    const now = this.cluster.clock.monotonic();
    if (now - this.balancedAt >= BALANCE_INTERVAL_MS) {
      this.balancedAt = now;
      await this.balance(health);
    }
    if (now - this.sweptAt >= SWEEP_INTERVAL_MS) {
      this.sweptAt = now;
      this.term.check();
      await this.sweeper.sweep();
    }
  }

  allocations(health: Health): SlotAllocations {
    return new SlotAllocations(
      this.catalog.records,
      health.open,
      (version) => this.catalog.submissionOf(version)?.graph,
    );
  }

  context(record: TopologyRecord, all: Health, known?: SlotAllocations): SchedulingContext {
    const graph = this.catalog.submissionOf(record)?.graph;
    const health = healthFor(targetRelease(record), all);
    const allocations = known && health === all ? known : this.allocations(health);
    return { graph, health, allocations, moveId: this.cluster.random.id() };
  }

  private async balance(health: Health): Promise<void> {
    const allocations = this.allocations(health);
    const records = this.catalog.records.filter(({ name }) => !this.catalog.unreadable.has(name));
    const plan = this.balancer.pass(records, (record) => this.context(record, health, allocations));
    if (!plan) return;
    const basis = this.catalog.get(plan.name)!;
    const { workers, generation, move, drainLimitMs } = plan;
    const written = await this.term.write(plan.name, (current) => {
      const unchanged =
        current?.run === basis.run &&
        current.generation === basis.generation &&
        current.started === basis.started &&
        statusOf(current) === statusOf(basis);
      return unchanged ? { ...current, workers, generation, move, drainLimitMs } : undefined;
    });
    this.logChange(written, 'balanced');
  }

  /** Erases a killed topology whose workers have stopped, or keeps only its checkpoint. */
  private async retire(record: TopologyRecord): Promise<void> {
    const { topologies, log } = this.cluster;
    if (isResumable(record)) {
      const written = await this.term.write(record.name, (current) =>
        current?.run === record.run && current.generation === record.generation && isResumable(current)
          ? kept(current)
          : undefined,
      );
      if (written) log.info({ topology: record.name }, 'kept the checkpoint of a killed topology');
      return;
    }
    // A run that has ended and cannot be resumed stays so, however stale the read.
    const entry = await topologies.get(record.name);
    if (entry?.value.run !== record.run) return;
    await this.term.writeTombstone({ ...entry.value, unfinished: isUnfinished(entry.value) }, entry.revision);
    log.info({ topology: record.name }, 'erased a killed topology');
    await this.sweeper.clearAfter(record, this.catalog.submissionOf(record)?.bundle.object);
  }

  private phaseAge(record: TopologyRecord): number {
    this.phaseTimes.resetSilence(this.monitor.countingSince);
    return this.phaseTimes.observe(record.run, phaseKey(record), this.cluster.clock.monotonic());
  }

  /** An error in one topology is logged once, and does not hold up the others. */
  private async isolatingErrors({ name, run }: TopologyRecord, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (hasFault(error, 'unavailable')) throw error;
      const message = `could not look after topology "${name}", and will keep trying: ${messageOf(error)}`;
      if (this.loggedErrors.get(run) !== message) this.cluster.log.error({ err: error }, message);
      this.loggedErrors.set(run, message);
    }
  }

  private logChange(record: TopologyRecord | undefined, verb: string): void {
    if (!record) return;
    const { name: topology, workers, move } = record;
    this.cluster.log.info(
      {
        topology,
        status: statusOf(record),
        workers: workers.map(slotName),
        move: move?.workers.map(slotName),
      },
      `${verb} a topology`,
    );
  }
}
