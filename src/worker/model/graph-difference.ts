import type { ComponentSpec, Graph } from '../../api/graph.js';
import { quoteAll } from '../../values/names.js';

const MEMBERS = [
  'kind',
  'parallelism',
  'tasks',
  'thread',
  'streams',
  'inputs',
  'rewindable',
  'stateful',
  'commits',
  'finishes',
] as const;

/** The first way in which the graph that a worker built differs from the one submitted. */
export function graphDifference(submitted: Graph, built: Graph): string | undefined {
  const differs = (what: string, here: string, there: string): string | undefined =>
    here === there ? undefined : `${what} ${here} on the worker, but ${there} as submitted`;
  const names = ({ components }: Graph): string => quoteAll(components.map(({ name }) => name));

  const difference =
    differs('the guarantee is', built.guarantee, submitted.guarantee) ??
    differs('the components are', names(built), names(submitted));
  if (difference) return difference;
  for (const [index, component] of built.components.entries()) {
    for (const member of MEMBERS) {
      const show = (spec: ComponentSpec): string =>
        JSON.stringify(spec[member], ['name', 'from', 'stream', 'grouping', 'fields']);
      const found = differs(
        `"${component.name}" has ${member}`,
        show(component),
        show(submitted.components[index]!),
      );
      if (found) return found;
    }
  }
  return undefined;
}
