import { taskIds, type ComponentSpec, type Graph } from '../../api/graph.js';
import type { ExecutorAssignment, Placement, TopologyRecord } from '../../cluster/stores/topology-record.js';

/**
 * Deals each component's tasks evenly onto its executors: round-robin at first. Where they have executors in `current`,
 * as few as can be change theirs, since a task that moves takes its state along.
 */
export function dealTasks(
  graph: Graph,
  parallelism: TopologyRecord['parallelism'],
  current: readonly Placement[] = [],
): ExecutorAssignment[] {
  const ids = taskIds(graph);
  return parallelism.flatMap(({ component, executors }) => {
    const all = ids.get(component)!;
    const held = executorsOf(component, current);
    // Such a spout moves cheaply, and only a run of its tasks may have partitions: dealing anew spreads that run.
    const hasPosition = graph.components.some(({ name, rewindable }) => name === component && rewindable);
    const isAnew = held.length === 0 || (hasPosition && held.length !== executors);
    const dealt = isAnew ? roundRobin(all, executors) : redealt(all, held.slice(0, executors), executors);
    return dealt.map((tasks) => ({ component, tasks }));
  });
}

/** The placements with the ids that their tasks have in a new graph, less the tasks that this lacks. */
export function renumbered(placements: readonly Placement[], graph: Graph): Placement[] {
  const ids = taskIds(graph);
  const firstIds = new Map<string, number>();
  for (const { component, tasks } of placements.flatMap(({ executors }) => executors))
    firstIds.set(component, Math.min(firstIds.get(component) ?? Infinity, ...tasks));
  return placements.map((placement) => ({
    ...placement,
    executors: placement.executors.flatMap(({ component, tasks: old }) => {
      const tasks = old.flatMap((id) => ids.get(component)?.[id - firstIds.get(component)!] ?? []);
      return tasks.length > 0 ? { component, tasks } : [];
    }),
  }));
}

export function roundRobin<T>(items: readonly T[], groups: number): T[][] {
  const dealt = Array.from({ length: groups }, (): T[] => []);
  items.forEach((item, index) => dealt[index % groups]!.push(item));
  return dealt;
}

/** Each worker's first, then each worker's second, and so on, so that fewer executors are still spread evenly. */
function executorsOf(component: string, placements: readonly Placement[]): number[][] {
  return placements
    .flatMap(({ executors }) =>
      executors.filter((one) => one.component === component).map(({ tasks }, place) => ({ tasks, place })),
    )
    .sort((a, b) => a.place - b.place)
    .map(({ tasks }) => tasks);
}

function redealt(all: readonly number[], held: readonly number[][], executors: number): number[][] {
  const dealt = Array.from({ length: executors }, (_, index) => held[index] ?? []);
  // Where tasks do not divide evenly, the odd ones go to the executors that have the most already.
  const largest = new Set(dealt.toSorted((a, b) => b.length - a.length).slice(0, all.length % executors));
  const quotas = dealt.map((tasks) => Math.floor(all.length / executors) + Number(largest.has(tasks)));
  const kept = dealt.map((tasks, index) => tasks.slice(0, quotas[index]));
  const staying = new Set(kept.flat());
  let next = 0;
  for (const task of all.filter((task) => !staying.has(task))) {
    while (kept[next % executors]!.length === quotas[next % executors]) next++;
    kept[next++ % executors]!.push(task);
  }
  return kept.map((tasks) => tasks.sort((a, b) => a - b));
}

/** The executors that a component starts with on this many workers. */
export function executorsOn(workers: number, { elastic, parallelism, tasks }: ComponentSpec): number {
  return elastic ? Math.min(workers, tasks) : parallelism;
}
