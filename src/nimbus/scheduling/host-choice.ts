import type { Provision } from '../../api/needs.js';
import type { Demand } from '../../cluster/demand.js';
import type { ExecutorAssignment } from '../../cluster/stores/topology-record.js';
import { Capacity } from './capacity.js';
import type { AvailableHost } from './slot-choice.js';
import { byComponent } from './spread.js';

type Executors = readonly ExecutorAssignment[];

export interface HostProblem {
  /** The executors that have needs, and may go to any supervisor. */
  readonly executors: Executors;
  readonly demand: Demand;
  readonly available: readonly AvailableHost[];
  /** By supervisor, the executors that stay there whether or not they fit. */
  readonly fixed: ReadonlyMap<string, Executors>;
  /** On how many further supervisors the topology may have workers. */
  readonly maxNewHosts: number;
}

export interface HostPreferences {
  /** The supervisors that the plain round-robin chose, in its order. */
  readonly ring: readonly string[];
  readonly plannedOn: (executor: ExecutorAssignment) => string;
  readonly runsOn: (executor: ExecutorAssignment) => string | undefined;
}

interface Group {
  readonly needs: Provision;
  readonly executors: Executors;
}

/** One try at giving each executor a supervisor on which it fits. */
export class HostChoice {
  readonly chosen = new Map<ExecutorAssignment, string>();
  private readonly capacities: Map<string, Capacity>;
  private readonly inUse: Set<string>;
  private maxNewHosts: number;

  constructor(private readonly problem: HostProblem) {
    const { available, fixed, demand, maxNewHosts } = problem;
    const offered = available.filter(({ free }) => free.length > 0);
    this.capacities = new Map(
      offered.map((availability) => [availability.supervisor, new Capacity(availability)]),
    );
    this.inUse = new Set(fixed.keys());
    this.maxNewHosts = maxNewHosts;
    for (const [supervisor, executors] of fixed) {
      for (const needs of executors.flatMap(({ component }) => demand.get(component) ?? []))
        this.capacities.get(supervisor)?.charge(needs);
    }
  }

  get unplaced(): ExecutorAssignment[] {
    return this.problem.executors.filter((executor) => !this.chosen.has(executor));
  }

  /** Keeps to the plan where it can. An executor that does not fit tries the hosts of `ring`, and then all. */
  deal({ ring, plannedOn, runsOn }: HostPreferences): this {
    for (const executor of this.problem.executors)
      if (runsOn(executor) === plannedOn(executor)) this.take(executor, plannedOn(executor));
    const everywhere = [...this.capacities.keys()];
    let turn = 0;
    for (const { executors } of this.hardestFirst()) {
      const waiting = executors.filter(
        (executor) => !this.take(executor, plannedOn(executor)) && !this.take(executor, runsOn(executor)),
      );
      for (const hosts of waiting.length > 0 ? [[...ring], [...everywhere]] : []) {
        while (waiting.length > 0 && hosts.length > 0) {
          turn %= hosts.length;
          if (this.take(waiting[0]!, hosts[turn])) {
            waiting.shift();
            turn++;
          } else hosts.splice(turn, 1);
        }
      }
    }
    return this;
  }

  /** Ignores the plan, and uses few hosts: it fills one after another, starting with the one that fits most. */
  pack(): this {
    const groups = this.hardestFirst();
    const hosts = Array.from(this.capacities, ([host, { availability }]) => ({
      host,
      fitting: executorsFitting(availability, groups),
    }))
      .sort((a, b) => b.fitting - a.fitting)
      .map(({ host }) => host);
    for (const { executors } of groups) {
      let next = 0;
      for (const mayOpen of [false, true]) {
        for (const host of hosts) {
          if (next === executors.length) break;
          if (!mayOpen && !this.inUse.has(host)) continue;
          while (next < executors.length && this.take(executors[next]!, host)) next++;
        }
      }
    }
    return this;
  }

  private take(executor: ExecutorAssignment, host: string | undefined): boolean {
    if (host === undefined || (this.maxNewHosts <= 0 && !this.inUse.has(host))) return false;
    if (!this.capacities.get(host)?.take(executor, this.problem.demand)) return false;
    if (!this.inUse.has(host)) this.maxNewHosts--;
    this.inUse.add(host);
    this.chosen.set(executor, host);
    return true;
  }

  /** The unplaced executors by component: those that fit on the fewest hosts first, and of those the largest. */
  private hardestFirst(): Group[] {
    const capacities = [...this.capacities.values()];
    return Array.from(byComponent(this.unplaced), ([component, executors]) => {
      const needs = this.problem.demand.get(component)!;
      const hostCount = capacities.reduce(
        (sum, capacity) => sum + Number(capacity.countFitting(needs) > 0),
        0,
      );
      return { needs, executors, hostCount };
    }).sort(
      (a, b) =>
        a.hostCount - b.hostCount || b.needs.cpu - a.needs.cpu || b.needs.memoryBytes - a.needs.memoryBytes,
    );
  }
}

/** How many of the executors the supervisor could take by itself. */
function executorsFitting(availability: AvailableHost, groups: readonly Group[]): number {
  const capacity = new Capacity(availability);
  return groups.reduce((fitting, { needs, executors }) => {
    const count = Math.min(executors.length, capacity.countFitting(needs));
    if (count > 0) capacity.charge(needs, count);
    return fitting + count;
  }, 0);
}
