import type { Provision } from '../../api/needs.js';
import { slotName, type Slot } from '../../cluster/stores/topology-record.js';

/** What one supervisor has to offer a topology. */
export interface AvailableHost {
  readonly supervisor: string;
  /** The slots that no other topology claims, best first. */
  readonly free: readonly number[];
  /** How many slots other topologies claim. */
  readonly taken: number;
  /** The CPU, memory and tags that it offers, less what other topologies need. Absent if anything fits. */
  readonly spare?: Provision | undefined;
}

export interface SlotPreferences {
  /** Chosen before all others. */
  readonly kept?: readonly Slot[];
  /** Chosen, in this order, wherever an even spread over supervisors allows. */
  readonly preferred?: readonly Slot[];
}

/** Up to `count` slots, interleaved by supervisor (A0, B0, A1, B1), the least busy supervisor first. */
export function chooseSlots(
  count: number,
  available: readonly AvailableHost[],
  { kept = [], preferred = [] }: SlotPreferences = {},
): Slot[] {
  const free = available
    .toSorted((a, b) => a.taken - b.taken || (a.supervisor < b.supervisor ? -1 : 1))
    .flatMap(({ supervisor, free }) => free.map((slot) => ({ supervisor, slot })));
  const seen = new Set<string>();
  const rounds = new Map<string, number>();
  const candidates: { slot: Slot; round: number }[] = [];
  [...kept, ...preferred, ...free].forEach(({ supervisor, slot }, index) => {
    const name = slotName({ supervisor, slot });
    if (seen.has(name)) return;
    seen.add(name);
    const round = rounds.get(supervisor) ?? 0;
    rounds.set(supervisor, round + 1);
    candidates.push({ slot: { supervisor, slot }, round: index < kept.length ? -1 : round });
  });
  return candidates
    .sort((a, b) => a.round - b.round)
    .slice(0, count)
    .map(({ slot }) => slot);
}
