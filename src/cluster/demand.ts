import type { Graph } from '../api/graph.js';
import type { Provision } from '../api/needs.js';
import { showSize } from '../values/size.js';
import type { ExecutorAssignment } from './stores/topology-record.js';

export type Amount = Omit<Provision, 'tags'>;
/** What each executor needs, for the components that need anything. */
export type Demand = ReadonlyMap<string, Provision>;

export const NOTHING: Amount = { cpu: 0, memoryBytes: 0 };
export const NO_DEMAND: Demand = new Map();

export function demandOf(graph: Graph | undefined): Demand {
  return new Map(graph?.components.flatMap(({ name, needs }) => (needs ? [[name, needs] as const] : [])));
}

export function amountOf(executors: readonly ExecutorAssignment[], demand: Demand): Amount {
  return executors.reduce((sum, { component }) => plus(sum, demand.get(component) ?? NOTHING), NOTHING);
}

export function plus(a: Amount, b: Amount, times = 1): Amount {
  return { cpu: a.cpu + times * b.cpu, memoryBytes: a.memoryBytes + times * b.memoryBytes };
}

export function showCpus(cpu: number): string {
  return String(Number(cpu.toFixed(3)));
}

/** For example "2 CPUs and 512 MB". It names only the measures that `like` has. */
export function showAmount({ cpu, memoryBytes }: Amount, like: Amount): string {
  const cpus = showCpus(Math.max(0, cpu));
  const measures = [
    like.cpu > 0 && `${cpus} ${cpus === '1' ? 'CPU' : 'CPUs'}`,
    like.memoryBytes > 0 && showSize(Math.max(0, memoryBytes)),
  ];
  return measures.filter(Boolean).join(' and ');
}
