import { TopologyError } from '../values/errors.js';

/** A component, as far as its place in the graph goes. */
interface Reader {
  readonly name: string;
  readonly inputs: readonly { readonly from: string }[];
}

/** The components, each after all that it reads from. */
export function inGraphOrder<Component extends Reader>({
  components,
}: {
  components: readonly Component[];
}): Component[] {
  const byName = new Map(components.map((component) => [component.name, component]));
  const ordered = new Set<Component>();
  const visit = (component: Component, readers: readonly string[]): void => {
    if (ordered.has(component)) return;
    const path = [component.name, ...readers];
    if (readers.includes(component.name)) {
      const cycle = path.slice(0, path.lastIndexOf(component.name) + 1).join(' → ');
      throw new TopologyError(`the topology has a cycle, ${cycle}: remove one of those inputs`);
    }
    for (const { from } of component.inputs) visit(byName.get(from)!, path);
    ordered.add(component);
  };
  for (const component of components) visit(component, []);
  return [...ordered];
}

/** The names of a component and of all whose tuples may lead to it. */
export function upstreamOf(name: string, components: readonly Reader[]): Set<string> {
  const names = new Set([name]);
  for (const one of names)
    for (const { from } of components.find(({ name }) => name === one)!.inputs) names.add(from);
  return names;
}
