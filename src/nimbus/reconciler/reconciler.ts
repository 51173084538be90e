import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import { isResumable, isUnfinished, slotName, type TopologyRecord } from '../../cluster/topology-record.js';
import { statusOf } from '../../cluster/topology-status.js';
import { messageOf } from '../../platform/errors.js';
import { hasFault } from '../../transport/transport.js';
import { BALANCE_INTERVAL_MS, Balancer } from '../scheduling/balancer.js';
import type { Health } from '../scheduling/health.js';
import type { HeartbeatWatch } from './heartbeat-monitor.js';
import { Liveness } from './liveness.js';
import { isGone, kept, mended, phaseOf } from './decisions.js';
import type { Situation } from '../scheduling/moves.js';
import { SlotLedger } from '../scheduling/slot-allocations.js';
import { SWEEP_INTERVAL_MS, type Sweeper } from './sweeper.js';
import type { Term } from '../leadership/term.js';

/** Brings the records in line with the heartbeats. Call it only within `term.exclusively`. */
export class Overseer {
  private readonly phases = new Liveness<string>();
  private readonly balancer = new Balancer();
  private readonly troubles = new Map<string, string>();
  private balancedAt: number;
  private sweptAt = -Infinity;

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly term: Term,
    private readonly sweeper: Sweeper,
    private readonly watch: HeartbeatWatch,
  ) {
    this.balancedAt = cluster.clock.monotonic();
  }

  /** Reads everything afresh, and mends what cannot wait. */
  async mend(): Promise<Health> {
    await this.catalog.refresh();
    await this.term.takeOver();
    const { records, unreadable } = this.catalog;
    const health = await this.watch.look(records);
    const runs = new Set(records.map(({ run }) => run));
    this.phases.forgetAllBut(runs);
    for (const run of this.troubles.keys()) if (!runs.has(run)) this.troubles.delete(run);

    let ledger = this.ledger(health);
    for (const record of records.filter(({ name }) => !unreadable.has(name))) {
      const mend = (current: TopologyRecord | undefined): TopologyRecord | undefined =>
        current?.run === record.run
          ? mended(current, this.situation(current, health, ledger), this.phaseAge(current))
          : undefined;
      await this.apart(record, async () => {
        if (isGone(record, health, this.phaseAge(record))) return this.retire(record);
        if (!mend(record)) return;
        this.tell(await this.term.write(record.name, mend), 'mended');
        ledger = this.ledger(health);
      });
    }
    return health;
  }

  /** The periodic work, where it is due. */
  async tidy(health: Health): Promise<void> {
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

  ledger(health: Health): SlotLedger {
    return new SlotLedger(
      this.catalog.records,
      health.open,
      (code) => this.catalog.submissionOf(code)?.graph,
    );
  }

  situation(record: TopologyRecord, health: Health, ledger = this.ledger(health)): Situation {
    const graph = this.catalog.submissionOf(record)?.graph;
    return { graph, health, ledger, moveId: this.cluster.random.id() };
  }

  private async balance(health: Health): Promise<void> {
    const ledger = this.ledger(health);
    const records = this.catalog.records.filter(({ name }) => !this.catalog.unreadable.has(name));
    const plan = this.balancer.pass(records, (record) => this.situation(record, health, ledger));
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
    this.tell(written, 'balanced');
  }

  private async retire(record: TopologyRecord): Promise<void> {
    const { topologies, log } = this.cluster;
    if (isResumable(record)) {
      await this.term.write(record.name, (current) =>
        current?.run === record.run && current.generation === record.generation ? kept(current) : undefined,
      );
      return log.info({ topology: record.name }, 'kept the checkpoint of a killed topology');
    }
    // A run that has ended and cannot be resumed stays so, however stale the read.
    const entry = await topologies.get(record.name);
    if (entry?.value.run !== record.run) return;
    await this.term.bury({ ...entry.value, unfinished: isUnfinished(entry.value) }, entry.revision);
    log.info({ topology: record.name }, 'erased a killed topology');
    await this.sweeper.clearAfter(record, this.catalog.submissionOf(record)?.bundle.object);
  }

  private phaseAge(record: TopologyRecord): number {
    this.phases.startOver(this.watch.since);
    return this.phases.observe(record.run, phaseOf(record), this.cluster.clock.monotonic());
  }

  /** Keeps one topology's trouble from the others. */
  private async apart({ name, run }: TopologyRecord, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (hasFault(error, 'unavailable')) throw error;
      const message = `could not look after topology "${name}", and will keep trying: ${messageOf(error)}`;
      if (this.troubles.get(run) !== message) this.cluster.log.error({ err: error }, message);
      this.troubles.set(run, message);
    }
  }

  private tell(record: TopologyRecord | undefined, verb: string): void {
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
