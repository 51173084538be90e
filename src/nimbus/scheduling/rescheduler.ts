import { NO_DEMAND, type Demand } from '../../cluster/demand.js';
import {
  slotName,
  type ExecutorAssignment,
  type Placement,
  type Slot,
} from '../../cluster/stores/topology-record.js';
import { usableHosts } from './capacity.js';
import { placed, schedule, settled } from './scheduler.js';
import { chooseSlots, type AvailableHost } from './slot-choice.js';
import { Spread } from './spread.js';
import { taskLocations, type TaskLocation } from './task-locations.js';

export interface RescheduleRequest {
  readonly current: readonly Placement[];
  readonly executors: readonly ExecutorAssignment[];
  readonly workers: number;
  readonly available: readonly AvailableHost[];
  readonly demand?: Demand;
  /** Components that stay where they are, even at the cost of an even spread. */
  readonly pinned: ReadonlySet<string>;
  /** Components that are the last to move. */
  readonly reluctant: ReadonlySet<string>;
  /** Whether a current slot must be kept, may be, or should be given up. */
  readonly slotPolicy: (slot: Slot) => 'keep' | 'open' | 'vacate';
}

/** A new assignment that moves as little as an even spread and the executors' needs allow. */
export function reschedule(request: RescheduleRequest): Placement[] {
  const {
    current,
    executors,
    workers,
    available,
    demand = NO_DEMAND,
    pinned,
    reluctant,
    slotPolicy,
  } = request;
  if (current.length === 0) return schedule(executors, workers, available, demand);

  // The higher its stickiness, the more an executor is worth keeping where it is.
  const stickiness = ({ component }: ExecutorAssignment): number =>
    pinned.has(component) ? 2 : Number(reluctant.has(component));
  const stickinessOf = new Map(
    current.map((worker) => [worker, Math.max(0, ...worker.executors.map(stickiness))]),
  );
  const ranked = current.toSorted((a, b) => stickinessOf.get(b)! - stickinessOf.get(a)!);
  const chosen = chooseSlots(Math.min(workers, executors.length), usableHosts(available, executors, demand), {
    kept: ranked.filter((worker) => stickinessOf.get(worker) === 2 || slotPolicy(worker) === 'keep'),
    preferred: ranked.filter((worker) => slotPolicy(worker) === 'open'),
  });
  if (chosen.length === 0) return [];

  // Old slots keep their order, so that the coordinator changes only if it has to.
  const order = new Map(current.map((worker, index) => [slotName(worker), index]));
  const rank = (slot: Slot): number => order.get(slotName(slot)) ?? current.length;
  const slots = chosen.sort((a, b) => rank(a) - rank(b));
  const indexOf = new Map(slots.map((slot, index) => [slotName(slot), index]));
  const locations = taskLocations(current);

  const spread = new Spread(executors, slots.length);
  const moving: ExecutorAssignment[] = [];
  for (const executor of executors.toSorted((a, b) => stickiness(b) - stickiness(a))) {
    const location = commonest(
      executor.tasks.flatMap((task) => indexOf.get(locations.get(task)?.slotName ?? '') ?? []),
    );
    const stays =
      location !== undefined && (pinned.has(executor.component) || spread.hasRoom(executor, location));
    if (stays) spread.put(executor, location);
    else moving.push(executor);
  }
  spread.deal(moving);
  spread.level(pinned, reluctant);
  const plan = slots
    .map((slot, index) => placed(slot, spread.assigned[index]!))
    .filter((placement) => placement.executors.length > 0);
  const isFixed = fixedTest(plan, request, locations);
  return settled({ plan, demand, available, workers, current, isFixed });
}

/** Pinned executors stay, and so do those that the plan leaves on a host which takes no new work. */
function fixedTest(
  plan: readonly Placement[],
  { available, pinned }: RescheduleRequest,
  locations: ReadonlyMap<number, TaskLocation>,
): (executor: ExecutorAssignment) => boolean {
  const open = new Set(available.map(({ supervisor }) => supervisor));
  const fixed = new Set(
    plan.flatMap((worker) =>
      worker.executors.filter(
        ({ component, tasks }) =>
          pinned.has(component) ||
          (!open.has(worker.supervisor) && locations.get(tasks[0]!)?.slotName === slotName(worker)),
      ),
    ),
  );
  return (executor) => fixed.has(executor);
}

/** The components with a task whose slot differs between two assignments. */
export function movedComponents(before: readonly Placement[], after: readonly Placement[]): Set<string> {
  const locations = taskLocations(after);
  const moved = before.flatMap((worker) =>
    worker.executors.filter(({ tasks }) =>
      tasks.some((task) => locations.get(task)?.slotName !== slotName(worker)),
    ),
  );
  return new Set(moved.map(({ component }) => component));
}

function commonest(values: readonly number[]): number | undefined {
  const counts = new Map<number | undefined, number>();
  let best: number | undefined;
  for (const value of values) {
    counts.set(value, (counts.get(value) ?? 0) + 1);
    if (counts.get(value)! > (counts.get(best) ?? 0)) best = value;
  }
  return best;
}
