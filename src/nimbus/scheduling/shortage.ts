import { Refusal } from '../../actors/actor-system.js';
import { quoteAll } from '../../values/names.js';
import type { Provision } from '../../api/needs.js';
import { showAmount, type Demand } from '../../cluster/demand.js';
import type { ExecutorAssignment, Placement, TopologyRecord } from '../../cluster/stores/topology-record.js';
import { Capacity } from './capacity.js';
import { HostChoice } from './host-choice.js';
import type { AvailableHost } from './slot-choice.js';

const REMEDY = 'start another supervisor, kill another topology, or ask for less';

/** Why the executors' needs cannot be met by so many workers. Undefined if they can, or if no slot is free. */
export function shortageOf(
  all: readonly ExecutorAssignment[],
  workers: number,
  available: readonly AvailableHost[],
  demand: Demand,
): string | undefined {
  const executors = all.filter(({ component }) => demand.has(component));
  const capacities = available.filter(({ free }) => free.length > 0).map((host) => new Capacity(host));
  if (executors.length === 0 || capacities.length === 0) return undefined;
  for (const [component, needs] of demand) {
    if (!capacities.some((capacity) => capacity.countFitting(needs) > 0))
      return unfit(component, needs, capacities);
  }

  const { unplaced, chosen } = new HostChoice({
    executors,
    demand,
    available,
    fixed: new Map(),
    maxNewHosts: Infinity,
  }).pack();
  if (unplaced.length > 0) {
    const { component } = unplaced[0]!;
    const needs = demand.get(component)!;
    const count = (some: readonly ExecutorAssignment[]): number =>
      some.filter((executor) => executor.component === component).length;
    return `each executor of "${component}" needs ${showAmount(needs, needs)}, and the supervisors${tagged(needs)} have room for ${count(executors) - count(unplaced)} of its ${count(executors)}: ${REMEDY}`;
  }
  const hosts = new Set(chosen.values()).size;
  if (hosts <= workers) return undefined;
  return `what its executors need is spread over ${hosts} hosts, which takes a worker on each: give it --workers ${hosts}`;
}

/** A command may leave a waiting topology waiting, but may not stop one that runs. */
export function checkPlaced(
  record: TopologyRecord,
  workers: readonly Placement[],
  demand: Demand,
  shortage = `its executors' needs cannot be met around those that must stay: ${REMEDY}`,
): void {
  if (workers.length > 0 || record.workers.length === 0 || demand.size === 0) return;
  throw new Refusal(`topology "${record.name}" stays as it is, since it would not fit: ${shortage}`);
}

function unfit(component: string, needs: Provision, capacities: readonly Capacity[]): string {
  const eligible = capacities.filter((capacity) => capacity.hasTags(needs));
  if (eligible.length === 0) {
    const flags = needs.tags.map((tag) => `--tag ${tag}`).join(' ');
    return `"${component}" needs a supervisor${tagged(needs)}, and none has a free slot: start one with ${flags}`;
  }
  const share = (left: number, wanted: number): number => (wanted > 0 ? left / wanted : Infinity);
  const nearness = ({ left }: Capacity): number =>
    Math.min(share(left.cpu, needs.cpu), share(left.memoryBytes, needs.memoryBytes));
  const { availability, left } = eligible.reduce((best, next) =>
    nearness(next) > nearness(best) ? next : best,
  );
  return `each executor of "${component}" needs ${showAmount(needs, needs)}, and of the supervisors${tagged(needs)} with a free slot, ${availability.supervisor} has the most left, ${showAmount(left, needs)}: ${REMEDY}`;
}

function tagged({ tags }: Provision): string {
  return tags.length > 0 ? ` tagged ${quoteAll(tags)}` : '';
}
