import { checkCount } from '../values/count.js';
import { TopologyError } from '../values/errors.js';
import { inGraphOrder } from './order.js';
import { WHOLE_TUPLE } from '../api/fields.js';
import { DEFAULT_STREAM, type ComponentSpec, type Graph, type InputSpec } from '../api/graph.js';
import { MAX_COMPONENTS, MAX_FIELDS, MAX_TASKS } from '../values/limits.js';
import { checkName, quote, quoteAll } from '../values/names.js';
import { checkProvision } from './needs.js';

/** Throws a TopologyError for the first thing that would keep the graph from running. */
export function validateGraph(graph: Graph): void {
  const { components } = graph;
  if (components.length > MAX_COMPONENTS) {
    refuse(`the topology has ${components.length} components; the limit is ${MAX_COMPONENTS}`);
  }
  checkDistinct(
    components.map(({ name }) => checkName('component', name)),
    (name) => `two components are named ${name}: give each its own name`,
  );
  if (!components.some(({ kind }) => kind === 'spout'))
    refuse('the topology has no spout: add one with t.spout()');
  components.forEach(checkComponent);
  const stateful = components.find((component) => component.stateful);
  if (stateful && graph.guarantee !== 'exactly-once') {
    refuse(
      `bolt "${stateful.name}" is stateful, so the guarantee cannot be ${graph.guarantee}: leave the guarantee out`,
    );
  }

  const tasks = components.reduce((sum, component) => sum + component.tasks, 0);
  if (tasks > MAX_TASKS) refuse(`the topology has ${tasks} tasks; the limit is ${MAX_TASKS}`);

  const byName = new Map(components.map((component) => [component.name, component]));
  for (const bolt of components) for (const input of bolt.inputs) checkInput(bolt, input, byName);
  checkDirectStreams(components);
  inGraphOrder(graph);
}

/** What is allowed, but probably not meant. */
export function warningsOf({ components }: Graph): string[] {
  const shuffled = ({ grouping }: InputSpec): boolean =>
    grouping === 'shuffle' || grouping === 'localOrShuffle';
  return components
    .filter(
      ({ stateful, commits, tasks, inputs }) => stateful && !commits && tasks > 1 && inputs.every(shuffled),
    )
    .map(
      ({ name, tasks }) =>
        `bolt "${name}" is stateful, but its input is shuffled over ${tasks} tasks, so each sees only part of a key: group it with byFields`,
    );
}

export function checkParallelism({ kind, name, tasks }: ComponentSpec, parallelism: number): void {
  checkCount(`the parallelism of ${kind} "${name}"`, parallelism, MAX_TASKS);
  checkCount(`the task count of ${kind} "${name}"`, tasks, MAX_TASKS);
  if (parallelism > tasks) {
    refuse(
      `${kind} "${name}" would have more executors (${parallelism}) than tasks (${tasks}): lower its parallelism, or submit it with more tasks`,
    );
  }
}

function checkComponent(component: ComponentSpec): void {
  const { kind, name, streams, inputs } = component;
  const title = `${kind} "${name}"`;
  checkParallelism(component, component.parallelism);
  if (component.needs) checkProvision(title, component.needs);
  if (kind === 'bolt' && inputs.length === 0) refuse(`${title} has no inputs: give it a stream to read`);
  if (kind === 'spout' && inputs.length > 0) refuse(`${title} has inputs: only a bolt can`);
  if (kind === 'spout' && streams.length === 0 && !component.steps)
    refuse(`${title} declares no fields: list them in "fields"`);
  checkDistinct(
    streams.map((stream) => checkName('stream', stream.name)),
    (stream) => `${title} declares the stream ${stream} twice: rename one`,
  );
  for (const { fields } of streams) {
    if (fields.length > MAX_FIELDS)
      refuse(`${title} has ${fields.length} fields; the limit is ${MAX_FIELDS}`);
    checkDistinct(fields, (field) => `${title} declares the field ${field} twice: remove one`);
    for (const field of fields.at(-1) === WHOLE_TUPLE ? fields.slice(0, -1) : fields) {
      if (typeof field !== 'string' || field === '' || field in Object.prototype) {
        refuse(`${title} cannot have a field named ${quote(field)}: rename it`);
      }
    }
  }
}

function checkInput(bolt: ComponentSpec, input: InputSpec, byName: Map<string, ComponentSpec>): void {
  const reads = `bolt "${bolt.name}" reads ${describeSource(input)}`;
  const source = byName.get(input.from);
  if (!source)
    return refuse(`${reads}, which is not in the topology; it has ${quoteAll([...byName.keys()])}`);

  const stream = source.streams.find(({ name }) => name === input.stream);
  if (!stream && input.stream === DEFAULT_STREAM)
    return refuse(`${reads}, which declares no fields: list them there`);
  if (!stream) {
    return refuse(
      `${reads}, which is not declared; it has ${quoteAll(source.streams.map(({ name }) => name))}`,
    );
  }
  if (input.grouping !== 'byFields' && input.grouping !== 'partialKey') return;
  if (!input.fields?.length)
    return refuse(`${reads} with ${input.grouping}, but names no field: name at least one`);
  for (const field of input.fields) {
    if (!stream.fields.includes(field)) {
      refuse(`${reads} by the unknown field ${quote(field)}; its fields are ${quoteAll(stream.fields)}`);
    }
  }
}

function checkDirectStreams(components: readonly ComponentSpec[]): void {
  const inputs = components.flatMap((component) => component.inputs);
  const direct = new Set(inputs.filter(({ grouping }) => grouping === 'direct').map(describeSource));
  const mixed = inputs.find((input) => input.grouping !== 'direct' && direct.has(describeSource(input)));
  if (mixed) {
    refuse(`${describeSource(mixed)} is read with both direct and ${mixed.grouping}: use a stream for each`);
  }
}

function describeSource({ from, stream }: InputSpec): string {
  return stream === DEFAULT_STREAM ? quote(from) : `the stream ${quote(stream)} of ${quote(from)}`;
}

function checkDistinct(names: readonly string[], complaint: (quoted: string) => string): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) refuse(complaint(quote(name)));
    seen.add(name);
  }
}

function refuse(message: string): never {
  throw new TopologyError(message);
}
