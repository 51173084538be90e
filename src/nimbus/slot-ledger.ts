import { MAX_WORKERS } from '../api/limits.js';
import type { SupervisorBeat } from '../cluster/heartbeats.js';
import type { Slot, TopologyRecord } from '../cluster/topology-record.js';
import type { Room } from './slot-choice.js';

/** Which topology each slot belongs to. */
export class SlotLedger {
  private readonly owners = new Map<string, Map<number, string>>();

  /**
   * `records` come oldest first. Of two claims on a slot, a process that has joined beats one that has
   * not, which beats a planned move or a fallback; among equals the older topology wins.
   */
  constructor(
    records: readonly TopologyRecord[],
    private readonly open: readonly SupervisorBeat[],
  ) {
    const live = records.filter(({ outcome }) => !outcome);
    for (const { name, workers } of live) for (const slot of workers) if (slot.token) this.claim(slot, name);
    for (const { name, workers } of live) for (const slot of workers) this.claim(slot, name);
    for (const { name, move } of live) for (const slot of move?.workers ?? []) this.claim(slot, name);
    for (const { name, fallback } of live)
      for (const slot of fallback && !fallback.outcome ? fallback.workers : []) this.claim(slot, name);
  }

  belongsToAnother({ supervisor, slot }: Slot, topology: string): boolean {
    return (this.owners.get(supervisor)?.get(slot) ?? topology) !== topology;
  }

  /** What each open supervisor offers the topology, its own slots included. */
  roomsFor(topology: string): Room[] {
    return this.open.map(({ id: supervisor, slots, workers }) => {
      const all = Array.from({ length: Math.min(slots, MAX_WORKERS) }, (_, slot) => slot);
      const free = all.filter((slot) => !this.belongsToAnother({ supervisor, slot }, topology));
      // A slot whose last process is still closing would keep the next one waiting.
      const occupied = new Set(workers.map(({ slot }) => slot));
      free.sort((a, b) => Number(occupied.has(a)) - Number(occupied.has(b)));
      return { supervisor, free, taken: all.length - free.length };
    });
  }

  hasUnclaimed(): boolean {
    return this.open.some(({ id, slots }) => (this.owners.get(id)?.size ?? 0) < slots);
  }

  private claim({ supervisor, slot }: Slot, topology: string): void {
    const owners = this.owners.get(supervisor) ?? new Map<number, string>();
    if (!owners.has(slot)) owners.set(slot, topology);
    this.owners.set(supervisor, owners);
  }
}
