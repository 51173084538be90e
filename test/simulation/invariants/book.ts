import type { TopologyPlan } from '../topology-plan.js';
import type { Process } from '../world/process.js';
import type { Observer, World } from '../world/world.js';
import type { Owner } from './lineage.js';

/** What one topology's own code has told of itself, under either guarantee. */
export abstract class Book implements Observer {
  readonly owners: Owner[] = [];
  /** By tuple, the bolts that only `skip` rids of it. */
  readonly poisoned = new Map<unknown, string>();

  /** Set once the faults and commands are over, and the topology is active. */
  calm = false;

  constructor(
    protected readonly world: World,
    readonly plan: TopologyPlan,
  ) {}

  /** A number that has reached neither every sink nor the dead letters. */
  abstract get missing(): string | undefined;

  /** On the world's clock, which no pause affects. */
  msUntil(time: number): number {
    return time - this.world.clock.monotonic();
  }

  get msUntilCalm(): number {
    return this.msUntil(this.world.scenario.calmAt);
  }

  opened({ component, id, index, position }, process: Process): Owner {
    const owner = { name: `${component}[${index}]`, component, task: id, index, process, open: true };
    this.owners.push(owner);
    if (process.role === 'thread')
      this.world.trace.saw(`${this.plan.checkpointMs ? 'checkpointed' : 'acked'} task on a thread`);
    this.note(owner, `opened${position === undefined ? '' : ` at ${position}`}`);
    return owner;
  }

  closed(owner: Owner): void {
    owner.open = false;
    this.note(owner, 'closed');
  }

  protected note({ process, name }: Owner, what: string): void {
    this.world.trace.note(process.name, `${this.plan.id}/${name} ${what}`);
  }

  protected violate(invariant: string, detail: string): void {
    this.world.trace.violate(invariant, `in the ${this.plan.id} topology, ${detail}`);
  }
}
