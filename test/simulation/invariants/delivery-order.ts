import type { TopologyPlan } from '../topology-plan.js';
import type { Trace } from '../trace.js';
import type { Execution } from './lineage.js';

/** Tuples from one task to another arrive in order, and once each, unless their tree is replayed. */
export class DeliveryOrder {
  /** The id of the last tuple to arrive on each lane. */
  private readonly latest = new Map<string, number>();

  constructor(
    private readonly trace: Trace,
    private readonly plan: TopologyPlan,
  ) {}

  /** `generation` is the sender's, now. */
  check({ tuple, owner, reader }: Execution, key: number, generation: number | undefined): void {
    const { id, sender } = tuple;
    // Only a root is ever sent again; and not even that, if its spout replays by emitting afresh.
    const hooks = this.plan.spouts.find(({ name }) => name === sender.component)?.hooks;
    const disturbed = tuple.fails > 0 || generation === undefined || generation !== tuple.generation;
    if (tuple.parents.length === 0 && hooks !== 'ack and fail' && disturbed) return;
    // A tuple with several anchors is a root too. It is sent again for a bolt that counts how often it fails it.
    if (tuple.parents.length > 1 && tuple.countedFails > 0) return;

    const { concurrency, inputs } = this.plan.bolts.find(({ name }) => name === owner.component);
    const keyed = inputs.find(({ from }) => from === sender.component).grouping === 'byFields';
    const previous = tuple.executions.findLast((execution) => execution.reader === reader);
    if (previous && (previous.outcome !== 'threw' || previous.owner !== owner)) {
      return this.trace.violate(
        'no repeat',
        `${owner.name} got #${id} of the ${this.plan.id} topology again`,
      );
    }
    // Other calls may overtake one that is being retried, if they have no key in common.
    if (previous && concurrency > 1 && !keyed) return;

    const ends = `${sender.name} in ${sender.process.name} to ${owner.name} in ${owner.process.name}`;
    const lane = concurrency > 1 && keyed ? `${ends}, key ${key}` : ends;
    const latest = this.latest.get(lane) ?? id;
    if (id < latest) this.trace.violate('order kept', `#${id} came after #${latest}, from ${lane}`);
    this.latest.set(lane, id);
    this.trace.saw('order checked');
  }
}
