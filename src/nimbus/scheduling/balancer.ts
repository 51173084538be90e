import {
  DEFAULT_DRAIN_LIMIT_MS,
  type Placement,
  type TopologyRecord,
} from '../../cluster/topology-record.js';
import { statusOf } from '../../cluster/topology-status.js';
import { Capacity } from './capacity.js';
import { anchoredComponents, grown, holdsAny, withMove, type Situation } from './moves.js';
import { placed } from './scheduler.js';
import type { Room } from './slot-choice.js';

export const BALANCE_INTERVAL_MS = 10_000;
/** How many passes in a row must see an imbalance before it is worth a drain. */
const LASTING_PASSES = 3;

/** The periodic pass. It makes one improvement at a time in the whole cluster. */
export class Balancer {
  private unevenPasses = 0;

  /** `records` come oldest first. Returns one of them with a move planned, or nothing. */
  pass(
    records: readonly TopologyRecord[],
    situationOf: (record: TopologyRecord) => Situation,
  ): TopologyRecord | undefined {
    if (records.some(({ move, outcome }) => move && !outcome)) return undefined;
    const calm = records.filter((record) => isCalm(record, situationOf(record)));
    const firstPlan = (plan: typeof grown): TopologyRecord | undefined => {
      for (const record of calm) {
        const situation = situationOf(record);
        const workers = plan(record, situation);
        if (workers)
          return withMove({ ...record, drainLimitMs: DEFAULT_DRAIN_LIMIT_MS }, workers, situation.moveId);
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

/** A drain would not end while a tuple is stuck, and the tuples behind it would be repeated. */
function isCalm(record: TopologyRecord, { health }: Situation): boolean {
  return (
    statusOf(record) === record.wanted &&
    record.workers.every(({ token }) => token && !health.stuckWorkers.has(token))
  );
}

/**
 * Moves one worker to a host that has at least two fewer, and fewer of this topology's. Each such move
 * lowers the sum of the squares of the hosts' loads, so a series of them ends and never turns back.
 */
function evened(record: TopologyRecord, { graph, ledger }: Situation): Placement[] | undefined {
  if (!graph) return undefined;
  const anchored = anchoredComponents(record, graph);
  const demand = ledger.demandOf(record);
  const fits = (workers: readonly Placement[], room: Room): boolean => {
    const capacity = new Capacity(room);
    return workers.every(({ executors }) => executors.every((executor) => capacity.take(executor, demand)));
  };
  const hosts = ledger
    .roomsFor(record.name)
    .map((room) => {
      const { supervisor, free, taken } = room;
      const own = record.workers.filter((worker) => worker.supervisor === supervisor);
      const spare = free.find((slot) => !own.some((worker) => worker.slot === slot));
      return { room, supervisor, own, spare, load: taken + own.length };
    })
    .sort((a, b) => a.load - b.load);
  for (const from of hosts.toReversed()) {
    const lighter = hosts.filter(
      ({ spare, load, own }) => spare !== undefined && load <= from.load - 2 && own.length < from.own.length,
    );
    for (const mover of from.own.filter((worker) => !holdsAny(worker, anchored)).reverse()) {
      const to = lighter.find(({ own, room }) => fits([mover, ...own], room));
      if (!to) continue;
      const slot = { supervisor: to.supervisor, slot: to.spare! };
      return record.workers.map((worker) => placed(worker === mover ? slot : worker, worker.executors));
    }
  }
  return undefined;
}
