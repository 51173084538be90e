import type { Graph } from '../../api/graph.js';
import { MAX_WORKERS } from '../../values/limits.js';
import { amountOf, demandOf, NOTHING, plus, type Amount, type Demand } from '../../cluster/demand.js';
import type { SupervisorBeat } from '../../cluster/stores/heartbeats.js';
import type { Placement, Slot, TopologyRecord, Version } from '../../cluster/stores/topology-record.js';
import type { AvailableHost } from './slot-choice.js';

type SubmissionRef = Pick<Version, 'submission'>;

/** Which topology each slot belongs to, and how much of each host they need. */
export class SlotAllocations {
  private readonly owners = new Map<string, Map<number, string>>();
  /** By supervisor, and then by topology. */
  private readonly reserved = new Map<string, Map<string, Amount>>();

  /**
   * `records` come oldest first. Of two claims on a slot, a process that has joined beats one that has
   * not, which beats a planned move or a fallback; among equals the older topology wins.
   */
  constructor(
    records: readonly TopologyRecord[],
    private readonly open: readonly SupervisorBeat[],
    private readonly graphOf: (version: SubmissionRef) => Graph | undefined,
  ) {
    const live = records.filter(({ outcome }) => !outcome);
    for (const { name, workers } of live) for (const slot of workers) if (slot.token) this.claim(slot, name);
    for (const { name, workers } of live) for (const slot of workers) this.claim(slot, name);
    for (const { name, move } of live) for (const slot of move?.workers ?? []) this.claim(slot, name);
    for (const { name, fallback } of live)
      for (const slot of fallback && !fallback.outcome ? fallback.workers : []) this.claim(slot, name);
    for (const record of live) {
      const { name, workers, move, fallback } = record;
      this.reserve(name, workers, record);
      if (move) this.reserve(name, move.workers, move.update ?? record);
      if (fallback && !fallback.outcome) this.reserve(name, fallback.workers, fallback);
    }
  }

  demandOf(version: SubmissionRef): Demand {
    return demandOf(this.graphOf(version));
  }

  belongsToAnother({ supervisor, slot }: Slot, topology: string): boolean {
    return (this.owners.get(supervisor)?.get(slot) ?? topology) !== topology;
  }

  /** What each open supervisor offers the topology, its own slots included. */
  hostsAvailableTo(topology: string): AvailableHost[] {
    return this.open.map(({ id: supervisor, slots, workers, offer }) => {
      const all = Array.from({ length: Math.min(slots, MAX_WORKERS) }, (_, slot) => slot);
      const free = all.filter((slot) => !this.belongsToAnother({ supervisor, slot }, topology));
      // A slot whose last process is still closing would keep the next one waiting.
      const occupied = new Set(workers.map(({ slot }) => slot));
      free.sort((a, b) => Number(occupied.has(a)) - Number(occupied.has(b)));
      const others = [...(this.reserved.get(supervisor) ?? [])].filter(([name]) => name !== topology);
      const spare = offer && {
        ...offer,
        ...others.reduce<Amount>((left, [, used]) => plus(left, used, -1), offer),
      };
      return { supervisor, free, taken: all.length - free.length, spare };
    });
  }

  /** Whether the topology could take a slot besides those that its workers are in. */
  hasSlotFor({ name, workers }: TopologyRecord): boolean {
    return this.hostsAvailableTo(name).some(
      ({ supervisor, free }) =>
        free.length > workers.filter((worker) => worker.supervisor === supervisor).length,
    );
  }

  /** A topology runs in one of its assignments at a time, so on each host the largest counts. */
  private reserve(topology: string, placements: readonly Placement[], version: SubmissionRef): void {
    const demand = this.demandOf(version);
    if (demand.size === 0) return;
    const sums = new Map<string, Amount>();
    for (const { supervisor, executors } of placements)
      sums.set(supervisor, plus(sums.get(supervisor) ?? NOTHING, amountOf(executors, demand)));
    for (const [supervisor, sum] of sums) {
      const amounts = this.reserved.get(supervisor) ?? new Map<string, Amount>();
      const { cpu, memoryBytes } = amounts.get(topology) ?? NOTHING;
      amounts.set(topology, {
        cpu: Math.max(cpu, sum.cpu),
        memoryBytes: Math.max(memoryBytes, sum.memoryBytes),
      });
      this.reserved.set(supervisor, amounts);
    }
  }

  private claim({ supervisor, slot }: Slot, topology: string): void {
    const owners = this.owners.get(supervisor) ?? new Map<number, string>();
    if (!owners.has(slot)) owners.set(slot, topology);
    this.owners.set(supervisor, owners);
  }
}
