import type { Provision } from '../../api/needs.js';
import { plus, type Amount, type Demand } from '../../cluster/demand.js';
import type { ExecutorAssignment } from '../../cluster/stores/topology-record.js';
import type { AvailableHost } from './slot-choice.js';

/** Allows for the rounding of floats, so that ten executors of 0.1 cores fit in one core. */
const SLACK = 1e-9;

/** What is left on one supervisor while a topology is being placed. */
export class Capacity {
  left: Amount;
  private readonly tags: ReadonlySet<string> | undefined;

  constructor(readonly availability: AvailableHost) {
    this.left = availability.spare ?? { cpu: Infinity, memoryBytes: Infinity };
    this.tags = availability.spare && new Set(availability.spare.tags);
  }

  hasTags({ tags }: Provision): boolean {
    return tags.every((tag) => this.tags?.has(tag) ?? true);
  }

  /** How many more executors with these needs would fit. */
  countFitting(needs: Provision): number {
    const times = (left: number, each: number): number => (each > 0 ? left / each + SLACK : Infinity);
    const most = Math.min(times(this.left.cpu, needs.cpu), times(this.left.memoryBytes, needs.memoryBytes));
    return most >= 1 && this.hasTags(needs) ? Math.floor(most) : 0;
  }

  charge(needs: Amount, count = 1): void {
    this.left = plus(this.left, needs, -count);
  }

  /** Charges for the executor if it fits, and tells whether it did. */
  take({ component }: ExecutorAssignment, demand: Demand): boolean {
    const needs = demand.get(component);
    if (needs && this.countFitting(needs) === 0) return false;
    if (needs) this.charge(needs);
    return true;
  }
}

/** The supervisors that could take at least one of the executors. */
export function usableHosts(
  available: readonly AvailableHost[],
  executors: readonly ExecutorAssignment[],
  demand: Demand,
): readonly AvailableHost[] {
  if (executors.some(({ component }) => !demand.has(component))) return available;
  const kinds = [...demand.values()];
  return available.filter((availability) => {
    const capacity = new Capacity(availability);
    return kinds.some((needs) => capacity.countFitting(needs) > 0);
  });
}
