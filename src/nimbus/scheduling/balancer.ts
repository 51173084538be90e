import {
  DEFAULT_DRAIN_LIMIT_MS,
  type Placement,
  type TopologyRecord,
} from '../../cluster/stores/topology-record.js';
import { statusOf } from '../../cluster/phase.js';
import { movePlanned } from '../../cluster/transitions.js';
import { Capacity } from './capacity.js';
import { immovableComponents, grown, holdsAny, type SchedulingContext } from './moves.js';
import { placed } from './scheduler.js';
import type { AvailableHost } from './slot-choice.js';

export const BALANCE_INTERVAL_MS = 10_000;
/** How many passes in a row must see an imbalance before it is worth a drain. */
const LASTING_PASSES = 3;

/** Gives topologies the workers they lack, and evens out the hosts. It plans one move at a time in the cluster. */
export class Balancer {
  private unevenPasses = 0;

  /** `records` come oldest first. Returns one of them with a move planned, or nothing. */
  pass(
    records: readonly TopologyRecord[],
    contextOf: (record: TopologyRecord) => SchedulingContext,
  ): TopologyRecord | undefined {
    if (records.some(({ move, outcome }) => move && !outcome)) return undefined;
    const steady = records.filter((record) => isSteady(record, contextOf(record)));
    const firstPlan = (plan: typeof grown): TopologyRecord | undefined => {
      for (const record of steady) {
        const context = contextOf(record);
        const workers = plan(record, context);
        if (workers)
          return movePlanned(
            { ...record, drainLimitMs: DEFAULT_DRAIN_LIMIT_MS },
            { id: context.moveId, workers },
          );
      }
      return undefined;
    };

    const larger = firstPlan(grown);
    if (larger) return larger;
    const evener = firstPlan(evened);
    this.unevenPasses = evener ? this.unevenPasses + 1 : 0;
    return this.unevenPasses >= LASTING_PASSES ? evener : undefined;
  }
}

/** Whether it is safe to move. With a stuck tuple the drain would not end, and tuples would be repeated. */
export function isSteady(record: TopologyRecord, { health }: SchedulingContext): boolean {
  return (
    !record.outcome &&
    statusOf(record) === record.wanted &&
    record.workers.every(({ token }) => token && !health.stuckWorkers.has(token))
  );
}

/**
 * Moves one worker to a host that has at least two fewer, and fewer of this topology's. Each such move
 * lowers the sum of the squares of the hosts' loads, so a series of them ends and never turns back.
 */
function evened(record: TopologyRecord, { graph, allocations }: SchedulingContext): Placement[] | undefined {
  if (!graph) return undefined;
  const immovable = immovableComponents(record, graph);
  const demand = allocations.demandOf(record);
  const fits = (workers: readonly Placement[], availability: AvailableHost): boolean => {
    const capacity = new Capacity(availability);
    return workers.every(({ executors }) => executors.every((executor) => capacity.take(executor, demand)));
  };
  const hosts = allocations
    .hostsAvailableTo(record.name)
    .map((availability) => {
      const { supervisor, free, taken } = availability;
      const own = record.workers.filter((worker) => worker.supervisor === supervisor);
      const spare = free.find((slot) => !own.some((worker) => worker.slot === slot));
      return { availability, supervisor, own, spare, load: taken + own.length };
    })
    .sort((a, b) => a.load - b.load);
  for (const from of hosts.toReversed()) {
    const lighter = hosts.filter(
      ({ spare, load, own }) => spare !== undefined && load <= from.load - 2 && own.length < from.own.length,
    );
    for (const mover of from.own.filter((worker) => !holdsAny(worker, immovable)).reverse()) {
      const to = lighter.find(({ own, availability }) => fits([mover, ...own], availability));
      if (!to) continue;
      const slot = { supervisor: to.supervisor, slot: to.spare! };
      return record.workers.map((worker) => placed(worker === mover ? slot : worker, worker.executors));
    }
  }
  return undefined;
}
