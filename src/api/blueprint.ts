import type { AnyExecute, Bolt, BoltSettings } from './bolt.js';
import { parseDuration, parseRate } from './duration.js';
import { TopologyError } from './errors.js';
import { DEFAULT_STREAM, GUARANTEES, type ComponentSpec, type Graph, type StreamSpec } from './graph.js';
import { MAX_CONCURRENCY, MAX_WORKERS } from './limits.js';
import { checkName, quote, quoteAll } from './names.js';
import type { Spout } from './spout.js';
import { componentNamed, type Chooser, type Input } from './stream.js';
import {
  SDK_VERSION,
  type Args,
  type ComponentOptions,
  type Topology,
  type TopologyBuilder,
} from './topology.js';
import { checkCount, validateGraph } from './validate.js';

const DEFAULT_TIMEOUT_MS = 60_000;

interface BuiltComponent {
  readonly spec: ComponentSpec;
  /** Tuples per second, for the whole component. */
  readonly rate: number | undefined;
}

export interface BuiltSpout extends BuiltComponent {
  readonly kind: 'spout';
  readonly definition: Spout<unknown, unknown>;
}

export interface BuiltBolt extends BuiltComponent {
  readonly kind: 'bolt';
  readonly definition: Bolt<never, unknown, unknown>;
  /** The code for each of `spec.inputs`. */
  readonly inputs: readonly { readonly execute: AnyExecute; readonly choose: Chooser<never> | undefined }[];
  readonly concurrency: number;
  readonly tickMs: number | undefined;
  readonly timeoutMs: number;
  readonly attempts: number;
}

/** A topology after its build function has run: a valid graph, with the code for each component. */
export interface Blueprint {
  readonly name: string;
  readonly workers: number;
  readonly assets: readonly string[];
  readonly graph: Graph;
  readonly components: readonly (BuiltSpout | BuiltBolt)[];
}

type AnyBoltOptions = ComponentOptions & BoltSettings & { readonly inputs?: unknown };

/** Takes a module's default export, unchecked. */
export function buildBlueprint(exported: unknown, args: Args): Blueprint {
  const topology = checkTopology(exported);
  const components: (BuiltSpout | BuiltBolt)[] = [];
  const builder: TopologyBuilder = {
    spout(name, definition, options = {}) {
      components.push(buildSpout(name, definition, options));
      return componentNamed(name);
    },
    bolt(name, definition, options) {
      components.push(buildBolt(name, definition, { ...options }));
      return componentNamed(name);
    },
    from: componentNamed,
  };
  const result: unknown = topology.build(builder, Object.freeze({ ...args }));
  if (result instanceof Promise) {
    throw new TopologyError('the build function is async: move what it awaits into open or prepare');
  }

  const { guarantee = 'at-least-once', workers = 1, assets = [] } = topology;
  if (!GUARANTEES.includes(guarantee)) {
    throw new TopologyError(`the guarantee is ${quote(guarantee)}: choose from ${quoteAll(GUARANTEES)}`);
  }
  if (!Array.isArray(assets) || assets.some((asset) => typeof asset !== 'string' || asset === '')) {
    throw new TopologyError('the assets are not a list of paths: give them as in ["data/words.txt"]');
  }
  const graph = { guarantee, components: components.map(({ spec }) => spec) };
  validateGraph(graph);
  return {
    name: checkName('topology', topology.name),
    workers: checkCount('the number of workers', workers, MAX_WORKERS),
    assets,
    graph,
    components,
  };
}

function checkTopology(exported: unknown): Topology {
  const topology = exported as Topology | undefined;
  if (topology?.kind !== 'topology') {
    throw new TopologyError(
      'the default export is not a topology: write "export default topology(name, build)"',
    );
  }
  if (topology.sdk !== SDK_VERSION) {
    throw new TopologyError(
      `the topology was made with version ${topology.sdk} of the SDK, and this natstorm runs version ${SDK_VERSION}: submit it again with this natstorm`,
    );
  }
  if (typeof topology.build !== 'function') {
    throw new TopologyError('the topology has no build function: write topology(name, (t, args) => { ... })');
  }
  return topology;
}

function buildSpout(
  name: string,
  definition: BuiltSpout['definition'],
  options: ComponentOptions,
): BuiltSpout {
  const { spec, rate } = buildComponent('spout', name, definition, options);
  if (!definition.nextTuple) throw new TopologyError(`spout "${name}" has no nextTuple: give it one`);
  return {
    kind: 'spout',
    definition,
    rate,
    spec: { ...spec, rewindable: definition.position !== undefined },
  };
}

function buildBolt(name: string, definition: BuiltBolt['definition'], options: AnyBoltOptions): BuiltBolt {
  const { spec, rate } = buildComponent('bolt', name, definition, options);
  const title = `bolt "${name}"`;
  const {
    concurrency = definition.concurrency ?? 1,
    tickEvery = definition.tickEvery,
    timeout = definition.timeout ?? DEFAULT_TIMEOUT_MS,
    retry = definition.retry,
  } = options;
  if ((tickEvery === undefined) !== (definition.tick === undefined)) {
    throw new TopologyError(`${title} has only one of tick and tickEvery: give it both, or neither`);
  }
  const inputs = pairInputs(title, definition, options.inputs);
  return {
    kind: 'bolt',
    definition,
    rate,
    spec: {
      ...spec,
      finishes: definition.finish !== undefined,
      inputs: inputs.map(({ name, from, stream, grouping, fields }) => ({
        name,
        from,
        stream,
        grouping,
        fields,
      })),
    },
    inputs: inputs.map(({ execute, choose }) => ({ execute, choose })),
    concurrency: checkCount(`the concurrency of ${title}`, concurrency, MAX_CONCURRENCY),
    tickMs: tickEvery === undefined ? undefined : parseDuration(tickEvery, `tickEvery of ${title}`),
    timeoutMs: parseDuration(timeout, `the timeout of ${title}`),
    attempts: retry ? checkCount(`retry.attempts of ${title}`, retry.attempts, 1_000_000) : Infinity,
  };
}

function buildComponent(
  kind: ComponentSpec['kind'],
  name: string,
  definition: (BuiltSpout | BuiltBolt)['definition'] | undefined,
  { parallelism = 1, tasks = parallelism, rate, thread }: ComponentOptions,
): BuiltComponent {
  const title = `${kind} "${checkName('component', name)}"`;
  if (definition?.kind !== kind)
    throw new TopologyError(`${title} is not a ${kind}: define it with ${kind}()`);

  const streams: StreamSpec[] = Object.entries(definition.streams ?? {}).map(([name, fields]) => ({
    name,
    fields,
  }));
  if (definition.fields) streams.unshift({ name: DEFAULT_STREAM, fields: definition.fields });
  if (streams.some(({ fields }) => !Array.isArray(fields))) {
    throw new TopologyError(
      `the fields of ${title} are not a list: give their names, as in ["word", "count"]`,
    );
  }
  return {
    spec: {
      name,
      kind,
      parallelism,
      tasks,
      streams,
      thread: thread === true,
      inputs: [],
      rewindable: false,
      finishes: false,
    },
    rate: rate === undefined ? undefined : parseRate(rate, `the rate of ${title}`),
  };
}

type HandledInput = Input & { readonly name?: string; readonly execute: AnyExecute };

function pairInputs(
  title: string,
  { execute, inputs: handlers }: BuiltBolt['definition'],
  given: unknown,
): HandledInput[] {
  const listed = (inputs: unknown): Input[] =>
    ([inputs ?? []].flat() as (Input | undefined)[]).map((input) => {
      if (typeof input?.grouping === 'string') return input;
      throw new TopologyError(
        `an input of ${title} is not a grouped stream: write it as words.shuffle(), for example`,
      );
    });

  if (execute && !handlers) return listed(given).map((input) => ({ ...input, execute }));
  if (execute || !handlers) throw new TopologyError(`${title} needs either execute or inputs, and not both`);

  const names = Object.keys(handlers);
  const byName = new Map(Object.entries(given ?? {}));
  if (Array.isArray(given)) {
    throw new TopologyError(`${title} has named inputs: give an object with the keys ${quoteAll(names)}`);
  }
  const unknown = [...byName.keys()].find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new TopologyError(
      `${title} has no input named ${quote(unknown)}; its inputs are ${quoteAll(names)}`,
    );
  }
  return Object.entries(handlers).flatMap(([name, execute]) => {
    const inputs = listed(byName.get(checkName('input', name)));
    if (inputs.length === 0)
      throw new TopologyError(`the input "${name}" of ${title} reads nothing: give it a stream`);
    return inputs.map((input) => ({ ...input, name, execute }));
  });
}
