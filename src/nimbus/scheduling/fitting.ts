import type { Demand } from '../../cluster/demand.js';
import {
  slotName,
  type ExecutorAssignment,
  type Placement,
  type Slot,
} from '../../cluster/stores/topology-record.js';
import { HostChoice, type HostProblem } from './host-choice.js';
import type { AvailableHost } from './slot-choice.js';
import { taskLocations, type TaskLocation } from './task-locations.js';

export interface Fitting {
  /** An assignment that took no notice of needs. */
  readonly plan: readonly Placement[];
  readonly demand: Demand;
  readonly available: readonly AvailableHost[];
  /** The most workers that there may be. */
  readonly workers: number;
  readonly current?: readonly Placement[];
  /** Whether an executor stays with the worker that the plan has it on, fit or not. */
  readonly isFixed?: (executor: ExecutorAssignment) => boolean;
}

/** The plan, changed no more than the executors' needs call for. Empty if they cannot all be met. */
export function fitted(fitting: Fitting): Placement[] {
  const { plan, demand } = fitting;
  if (demand.size === 0 || plan.length === 0) return [...plan];
  const planned = taskLocations(plan);
  const current = taskLocations(fitting.current ?? []);
  const problem = problemOf(fitting);
  let choice = new HostChoice(problem).deal({
    ring: [...new Set(plan.map(({ supervisor }) => supervisor))],
    plannedOn: ({ tasks }) => planned.get(tasks[0]!)!.supervisor,
    runsOn: ({ tasks }) => current.get(tasks[0]!)?.supervisor,
  });
  if (choice.unplaced.length > 0) choice = new HostChoice(problem).pack();
  if (choice.unplaced.length > 0) return [];
  return new WorkerPlacer(fitting, choice.chosen).arrange(current);
}

function problemOf({ plan, demand, available, workers, isFixed = () => false }: Fitting): HostProblem {
  const fixed = new Map<string, ExecutorAssignment[]>();
  const withFixed = plan.filter(({ executors }) => executors.some(isFixed));
  for (const { supervisor, executors } of withFixed)
    fixed.set(supervisor, [...(fixed.get(supervisor) ?? []), ...executors.filter(isFixed)]);
  const executors = plan
    .flatMap((worker) => worker.executors)
    .filter((executor) => demand.has(executor.component) && !isFixed(executor));
  return { executors, demand, available, fixed, maxNewHosts: workers - withFixed.length };
}

/** Turns a choice of supervisors into workers. */
class WorkerPlacer {
  private workers: Placement[];
  private readonly available: Map<string, AvailableHost>;
  private readonly isFixed: (executor: ExecutorAssignment) => boolean;

  constructor(
    private readonly fitting: Fitting,
    private readonly hosts: ReadonlyMap<ExecutorAssignment, string>,
  ) {
    this.workers = fitting.plan.map((worker) => ({ ...worker, executors: [...worker.executors] }));
    this.available = new Map(
      fitting.available.map((availability) => [availability.supervisor, availability]),
    );
    this.isFixed = fitting.isFixed ?? (() => false);
  }

  arrange(current: ReadonlyMap<number, TaskLocation>): Placement[] {
    const leaving = this.workers.flatMap((worker) =>
      remove(worker, (executor) => (this.hosts.get(executor) ?? worker.supervisor) !== worker.supervisor),
    );
    const needed = new Set(this.hosts.values());
    const present = new Set(this.workers.map(({ supervisor }) => supervisor));
    for (const supervisor of needed)
      if (!present.has(supervisor)) this.workers.push({ ...this.spareSlot(supervisor)!, executors: [] });
    const unplaced = [...leaving, ...this.dropSurplusWorkers(needed)];

    const bySlot = new Map(this.workers.map((worker) => [slotName(worker), worker]));
    // Those with a host to go to come first, so that the others even out what is left.
    for (const executor of unplaced.sort((a, b) => Number(this.hosts.has(b)) - Number(this.hosts.has(a)))) {
      const host = this.hosts.get(executor);
      const location = current.get(executor.tasks[0]!);
      const former = location && location.supervisor === host ? bySlot.get(location.slotName) : undefined;
      (former ?? this.lightest(host)).executors.push(executor);
    }
    for (const worker of this.workers) if (worker.executors.length === 0) this.giveWork(worker);
    return this.workers.filter(({ executors }) => executors.length > 0);
  }

  /** Workers were added on new hosts, so this drops others to keep the limit. Returns their executors. */
  private dropSurplusWorkers(needed: ReadonlySet<string>): ExecutorAssignment[] {
    const counts = new Map<string, number>();
    for (const { supervisor } of this.workers) counts.set(supervisor, (counts.get(supervisor) ?? 0) + 1);
    const dropped = new Set<Placement>();
    const candidates = this.workers
      .filter(({ executors }) => !executors.some(this.isFixed))
      .reverse()
      .sort((a, b) => Number(needed.has(a.supervisor)) - Number(needed.has(b.supervisor)));
    for (const worker of candidates) {
      const count = counts.get(worker.supervisor)!;
      if (this.workers.length - dropped.size <= this.fitting.workers) break;
      if (count === 1 && needed.has(worker.supervisor)) continue;
      counts.set(worker.supervisor, count - 1);
      dropped.add(worker);
    }
    this.workers = this.workers.filter((worker) => !dropped.has(worker));
    return [...dropped].flatMap(({ executors }) => executors);
  }

  /** Gives an idle worker half of a busy one's executors. If they cannot go to its host, it moves to theirs. */
  private giveWork(idle: Placement): void {
    const busy = this.workers
      .filter(({ executors }) => executors.length > 1)
      .sort((a, b) => b.executors.length - a.executors.length);
    for (const other of busy) {
      const movable = other.executors.filter((executor) => !this.isFixed(executor));
      const here = movable.filter(
        (executor) => (this.hosts.get(executor) ?? idle.supervisor) === idle.supervisor,
      );
      const slot = here.length > 0 ? idle : movable.length > 0 && this.spareSlot(other.supervisor);
      if (!slot) continue;
      const share = new Set(
        (here.length > 0 ? here : movable).slice(-Math.floor(other.executors.length / 2)),
      );
      Object.assign(idle, slot, { executors: remove(other, (executor) => share.has(executor)) });
      return;
    }
  }

  private lightest(supervisor: string | undefined): Placement {
    let lightest: Placement | undefined;
    for (const worker of this.workers) {
      if (supervisor !== undefined && worker.supervisor !== supervisor) continue;
      if (!lightest || worker.executors.length < lightest.executors.length) lightest = worker;
    }
    return lightest!;
  }

  private spareSlot(supervisor: string): Slot | undefined {
    const own = this.workers.filter((worker) => worker.supervisor === supervisor);
    const taken = new Set(own.map(({ slot }) => slot));
    const slot = this.available.get(supervisor)?.free.find((candidate) => !taken.has(candidate));
    return slot === undefined ? undefined : { supervisor, slot };
  }
}

function remove(worker: Placement, goes: (executor: ExecutorAssignment) => boolean): ExecutorAssignment[] {
  const gone = worker.executors.filter(goes);
  worker.executors = worker.executors.filter((executor) => !goes(executor));
  return gone;
}
