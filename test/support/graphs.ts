import type { ComponentSpec, Graph } from '../../src/api/graph.js';

/** A graph whose first component is a spout, and whose others each read the one before. */
export function chain(components: Record<string, Partial<ComponentSpec>>): Graph {
  const names = Object.keys(components);
  return {
    guarantee: 'at-least-once',
    components: Object.entries(components).map(([name, spec], index) => ({
      name,
      kind: index === 0 ? 'spout' : 'bolt',
      parallelism: 1,
      tasks: spec.parallelism ?? 1,
      streams: [{ name: 'default', fields: ['n'] }],
      inputs: index === 0 ? [] : [{ from: names[index - 1], stream: 'default', grouping: 'shuffle' }],
      rewindable: index === 0,
      finishes: false,
      ...spec,
    })),
  };
}
