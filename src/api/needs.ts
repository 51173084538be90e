import { TopologyError } from './errors.js';
import { checkName, quote } from './names.js';
import { parseSize, type Size } from './size.js';

export const MAX_CPUS = 4096;
export const MAX_TAGS = 64;

/** What each executor of a component asks of its host. */
export interface Needs {
  /** Cores; may be a fraction. */
  readonly cpu?: number;
  readonly memory?: Size;
  /** The supervisor must have them all. */
  readonly tags?: readonly string[];
}

/** Needs as the graph holds them; and, in the same shape, what a supervisor offers. */
export interface Provision {
  readonly cpu: number;
  readonly memoryBytes: number;
  readonly tags: readonly string[];
}

export function buildNeeds(title: string, needs: Needs): Provision {
  const { cpu = 0, memory, tags = [], ...others } = { ...needs };
  if (typeof needs !== 'object' || Object.keys(others).length > 0) {
    throw new TopologyError(
      `the needs of ${title} are not understood: give any of { cpu: 1, memory: "512MB", tags: ["gpu"] }`,
    );
  }
  const memoryBytes = memory === undefined ? 0 : parseSize(memory, `the memory of ${title}`);
  return { cpu, memoryBytes, tags };
}

export function checkProvision(title: string, { cpu, tags }: Provision): void {
  if (typeof cpu !== 'number' || !(cpu >= 0 && cpu <= MAX_CPUS))
    throw new TopologyError(`the cpu of ${title} is ${quote(cpu)}: give a number of cores up to ${MAX_CPUS}`);
  if (!Array.isArray(tags) || tags.length > MAX_TAGS)
    throw new TopologyError(`the tags of ${title} are not a list of up to ${MAX_TAGS} names, as in ["gpu"]`);
  for (const tag of tags) checkName('tag', tag);
}
