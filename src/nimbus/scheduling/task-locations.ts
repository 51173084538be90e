import { slotName, type Placement } from '../../cluster/stores/topology-record.js';

export interface TaskLocation {
  readonly supervisor: string;
  readonly slotName: string;
}

/** Where each task is, by its id. */
export function taskLocations(placements: readonly Placement[]): Map<number, TaskLocation> {
  const locations = new Map<number, TaskLocation>();
  for (const placement of placements) {
    const location = { supervisor: placement.supervisor, slotName: slotName(placement) };
    for (const { tasks } of placement.executors) for (const task of tasks) locations.set(task, location);
  }
  return locations;
}
