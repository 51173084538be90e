import type { Cluster } from '../../src/cluster/cluster.js';
import { statusOf } from '../../src/cluster/phase.js';
import { ORPHAN_GRACE_MS, SWEEP_INTERVAL_MS } from '../../src/nimbus/reconciler/sweeper.js';
import { every, sleep } from '../../src/platform/clock.js';
import { CHECKPOINT_FAULTS } from './ambush.js';
import type { Dice } from './dice.js';
import { Results } from './event-time/results.js';
import { GENTLE_FAULTS, HARSH_FAULTS } from './faults.js';
import { Audit } from './invariants/audit.js';
import type { Book } from './invariants/book.js';
import { leftovers, unsettled } from './invariants/convergence.js';
import { Fencing } from './invariants/fencing.js';
import { Ledger } from './invariants/ledger.js';
import { LinkBounds } from './invariants/link-bounds.js';
import { Placement } from './invariants/placement.js';
import { Steadiness } from './invariants/steadiness.js';
import { Sweeping } from './invariants/sweeping.js';
import { OPERATIONS, Operator } from './operator.js';
import { LURK_LAG_MS, type Event } from './scenario.js';
import type { TopologyPlan } from './topology-plan.js';
import { topologyOf } from './topology.js';
import { Process } from './world/process.js';
import type { World } from './world/world.js';

/** How long the cluster gets for each step, once the faults are over. */
const PATIENCE_MS = 120_000;
const LOOK_MS = 200;
const SKIP_MS = 1000;

/** Takes the topologies from submit to kill, with the scenario's events on the way. */
export class Story {
  private readonly steadiness: Steadiness;
  private readonly sweeping: Sweeping;
  private readonly operator: Operator;
  private readonly cluster: Promise<Cluster>;
  private readonly lurking = new Set<Event>();
  /** The names in the store of what was killed in calm, which must go at once. */
  private readonly doomed: string[] = [];

  constructor(
    private readonly world: World,
    private readonly dice: Dice,
  ) {
    this.steadiness = new Steadiness(world);
    this.sweeping = new Sweeping(world);
    this.cluster = world.join(new Process(world, 'client', 'desk'));
    this.operator = new Operator(world, this.cluster);
    world.observers.push(
      this.steadiness,
      this.sweeping,
      new Fencing(world.trace),
      new LinkBounds(world),
      new Placement(world),
      this,
    );
  }

  async play(): Promise<void> {
    const { world, operator } = this;
    const { clock, scenario } = world;
    const notices = { hits: () => true, subjects: /\.changed\./, lost: scenario.lostNotices };
    if (notices.lost > 0) clock.after(scenario.calmAt, world.network.begin(notices));
    world.bootNimbuses();
    for (const machine of world.machines) machine.boot();
    for (const event of scenario.events) {
      clock.after(event.at, () => this.lurking.add(event));
      clock.after(event.at + event.lurkMs, () => this.begin(event));
    }
    const lives = new Map<string, Promise<void>>();
    for (const plan of scenario.topologies) lives.set(plan.name, this.follow(plan, lives.get(plan.name)));
    await Promise.all(lives.values());

    await this.expect(() => operator.waiting[0] && `"${operator.waiting[0]}" has not returned`);
    await this.expect(() => world.living('worker').map(({ name }) => `${name} outlives the kill`)[0]);
    await this.expectEmptyStores();
  }

  recordWritten(): void {
    const [event] = this.lurking;
    if (event) this.world.clock.after(this.dice.scale(0.1, LURK_LAG_MS), () => this.begin(event));
  }

  private begin(event: Event): void {
    if (!this.lurking.delete(event)) return;
    const { world } = this;
    const { kind, forMs } = event;
    const begin = GENTLE_FAULTS[kind] ?? HARSH_FAULTS[kind] ?? CHECKPOINT_FAULTS[kind] ?? OPERATIONS[kind];
    const { hit, end } = begin(world, this.dice, this.operator);
    world.trace.note('EVENT', `${kind}: ${hit}`);
    world.trace.saw(kind);
    if (!end) return;
    world.clock.after(forMs, () => {
      world.trace.note('EVENT', `end of ${kind}: ${hit}`);
      end();
    });
  }

  /** `predecessor` is the life of the topology that has the name before it. */
  private async follow(plan: TopologyPlan, predecessor: Promise<void> | undefined): Promise<void> {
    const { world, operator } = this;
    const ledger = new (plan.timed ? Results : plan.checkpointMs ? Audit : Ledger)(
      world,
      plan,
      this.steadiness,
    );
    world.observers.push(ledger);
    const code = (broken: boolean) => (process) =>
      topologyOf({ plan, ledger, process, dice: this.dice.fork() }, broken);
    world.modules.set(plan.id, code(false)).set(`broken ${plan.id}`, code(true));
    const stopSkipping = every(world.clock, SKIP_MS, () => operator.skipPoison(ledger));
    await Promise.all([predecessor, this.reach(plan.submitAt)]);
    await this.finish(`submitting the ${plan.id} topology`, operator.submit(plan));
    await this.reach(plan.killAt ?? world.scenario.calmAt);
    if (plan.killAt === undefined) await this.expectSettled(ledger);
    await this.finish(`killing the ${plan.id} topology`, operator.kill(plan));
    stopSkipping();
  }

  private async expectSettled(ledger: Book): Promise<void> {
    const { world, operator } = this;
    const { plan } = ledger;
    await this.expect(() => {
      const { wanted, outcome } = world.store.recordOf(plan) ?? {};
      if (wanted === 'inactive' && !outcome && !operator.isAsking('activate', plan))
        void operator.attempt('activate', plan.name);
      operator.resumeIfKilled(plan);
      const pending = ['updateBundle', 'kill', 'submitBundle'].find((command) =>
        operator.isAsking(command, plan),
      );
      if (pending) return `${pending} of ${plan.name} has not returned`;
      const record = world.store.lastRecordOf(plan);
      ledger.calm ||= statusOf(record) === 'active' && !operator.isAsking('rebalance', plan);
      const gap = unsettled(world, ledger, !this.steadiness.expected);
      return gap && `in the ${plan.id} topology, ${gap}`;
    });
    const record = world.store.lastRecordOf(plan);
    await this.expect(() => this.sweeping.unswept(record)?.concat(' has not been swept'));
    world.trace.saw(`ended ${record.outcome?.kind ?? 'active'}`);
    this.doomed.push(record.submission, world.store.submissionOf(record).bundle.object);
  }

  /** What a submit or a kill left when a fault cut it short is for Nimbus's sweep, which takes its time. */
  private async expectEmptyStores(): Promise<void> {
    const { clock, trace } = this.world;
    const cluster = await this.cluster;
    await sleep(clock, 1000);
    const deadline = clock.monotonic() + ORPHAN_GRACE_MS + 3 * SWEEP_INTERVAL_MS;
    for (let left; (left = await leftovers(cluster)).length > 0; await sleep(clock, SWEEP_INTERVAL_MS)) {
      const overdue = left.some((what) => this.doomed.some((id) => what.endsWith(id)));
      if (overdue || clock.monotonic() > deadline)
        trace.violate('convergence', `the kill left ${left.join(', ')}`);
      trace.note('EVENT', `waiting for the sweep of ${left.join(', ')}`);
      // They have no part in it, and ten idle minutes of theirs would take longer than all the rest.
      for (const process of this.world.living('supervisor')) process.kill();
    }
  }

  private reach(time: number): Promise<void> {
    return sleep(this.world.clock, time - this.world.clock.monotonic());
  }

  private async finish(what: string, work: Promise<void>): Promise<void> {
    let done = false;
    await Promise.all([work.then(() => (done = true)), this.expect(() => !done && `${what} takes for ever`)]);
  }

  /** Waits until nothing is `amiss`. */
  private async expect(amiss: () => string | false | undefined): Promise<void> {
    const { clock, scenario, trace } = this.world;
    const deadline = Math.max(clock.monotonic(), scenario.calmAt) + PATIENCE_MS;
    for (let complaint; (complaint = amiss()); await sleep(clock, LOOK_MS)) {
      if (clock.monotonic() > deadline) trace.violate('convergence', complaint);
    }
  }
}
