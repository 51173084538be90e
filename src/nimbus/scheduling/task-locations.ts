import { slotName, type Placement } from '../../cluster/topology-record.js';

export interface Home {
  readonly supervisor: string;
  readonly slotName: string;
}

/** Where each task is, by its id. */
export function taskHomes(placements: readonly Placement[]): Map<number, Home> {
  const homes = new Map<number, Home>();
  for (const placement of placements) {
    const home = { supervisor: placement.supervisor, slotName: slotName(placement) };
    for (const { tasks } of placement.executors) for (const task of tasks) homes.set(task, home);
  }
  return homes;
}
