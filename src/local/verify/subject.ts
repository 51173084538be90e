import { inspect } from 'node:util';
import { inGraphOrder, upstreamOf } from '../../graph/order.js';
import type { Bolt } from '../../api/bolt.js';
import type { Guarantee } from '../../api/graph.js';
import type { Spout } from '../../api/spout.js';
import { LATE_STREAM } from '../../api/state.js';
import type { Topology } from '../../api/topology.js';
import { buildBlueprint, type BuiltBolt, type BuiltSpout } from '../../graph/blueprint.js';
import { SimulatedClock } from '../../platform/simulated-clock.js';
import type { Duration } from '../../values/duration.js';
import { CannotTravel, copyOf } from '../../values/snapshot.js';
import { Calls } from '../testing/calls.js';
import { SpoutGate } from '../testing/spout-gate.js';
import { StandIns } from '../testing/stand-ins.js';
import { States } from '../testing/states.js';
import type { TopologyTestOptions } from '../testing/topology-run.js';
import { Watcher } from '../testing/watcher.js';
import type { Code } from './code.js';
import { isRecord } from '../../values/kinds.js';

type Shared = 'args' | 'spouts' | 'bolts' | 'resources' | 'folder' | 'now' | 'log';

export interface VerifyOptions extends Pick<TopologyTestOptions, Shared> {
  /** How many seeds to try, from 1 up. 20 by default. */
  readonly seeds?: number | undefined;
  /** Tries only this seed. */
  readonly seed?: number | undefined;
  /** A spout that emits this many tuples is taken to be endless. 100,000 by default. */
  readonly spoutLimit?: number | undefined;
  /** A spout that has been quiet for this much real time is taken to be endless. 10 s by default. */
  readonly waitLimit?: Duration | undefined;
  /** For a file: the packages to leave out of its bundle. */
  readonly external?: readonly string[] | undefined;
  /** Called as each seed begins. */
  readonly onSeed?: ((seed: number) => void) | undefined;
}

export type Built = BuiltSpout | BuiltBolt;

/** The topology that is being verified, and what its graph says of it. */
export class Subject {
  readonly name: string;
  readonly guarantee: Guarantee;
  /** In graph order. */
  readonly components: readonly Built[];
  /** The bolts that commit, or whose output nothing reads. They are recorded, and never called. */
  readonly sinks: readonly string[];

  constructor(
    readonly code: Code,
    readonly topology: Topology,
    readonly options: VerifyOptions,
  ) {
    const watcher = new Watcher(new Calls(new SimulatedClock()), new States(), (name) => name);
    const standIns = new FiniteStandIns(options, watcher, new SpoutGate(1));
    const { name, graph, components } = buildBlueprint(standIns.applyTo(topology), options.args ?? {});
    standIns.checkAllUsed();
    this.name = name;
    this.guarantee = graph.guarantee;
    this.components = inGraphOrder(graph).map((spec) => components.find((built) => built.spec === spec)!);
    const read = new Set(
      graph.components.flatMap(({ inputs }) =>
        inputs.flatMap(({ from, stream }) => (stream === LATE_STREAM ? [] : from)),
      ),
    );
    this.sinks = this.components
      .filter(({ kind, spec }) => kind === 'bolt' && !spec.steps && (spec.commits || !read.has(spec.name)))
      .map(({ spec }) => spec.name);
  }

  get spouts(): BuiltSpout[] {
    return this.components.filter((built) => built.kind === 'spout');
  }

  /** The components that should give the same results with one task as with their own number. */
  get resizable(): string[] {
    const countsOnTasks = ['all', 'direct', 'custom'];
    return this.components
      .map(({ spec }) => spec)
      .filter(({ name, tasks, defaultTasks }) => tasks > 1 && defaultTasks && !this.sinks.includes(name))
      .filter(({ inputs }) => !inputs.some(({ grouping }) => countsOnTasks.includes(grouping)))
      .map(({ name }) => name);
  }

  /** For `component` or `component.step`. */
  built(name: string): Built {
    return this.components.find(({ spec }) => spec.name === name.split('.')[0])!;
  }

  /** All the components whose tuples may lead to this one, in graph order. */
  upstreamOf(name: string): Built[] {
    const specs = this.components.map(({ spec }) => spec);
    const own = this.built(name).spec.name;
    const names = upstreamOf(own, specs);
    return this.components.filter(({ spec }) => spec.name !== own && names.has(spec.name));
  }

  /** The sinks whose output would lead to this one. It gets none of that, since they are not called. */
  sinksBefore(sink: string): string[] {
    return this.upstreamOf(sink).flatMap(({ spec: { name } }) => (this.sinks.includes(name) ? name : []));
  }

  /** For a sink that reads only running aggregates: the steps that send to it. Otherwise none. */
  updatesTo(sink: string): string[] {
    const { inputs } = this.built(sink).spec;
    const allUpdate = inputs.every(({ from }) => this.built(from).definition.steps?.updates);
    return allUpdate ? inputs.map(({ from, stream }) => `${from}.${stream}`) : [];
  }
}

/** As in a test, but a list is finite input that can rewind, and a flow's last taps are sinks. */
export class FiniteStandIns extends StandIns {
  override readonly lastTap = { sink: { kind: 'bolt', execute() {} } satisfies Bolt, tupleOf };

  override spout(name: string, original: Spout): Spout {
    const feed = this.feeds.get(name);
    if (!feed) return super.spout(name, original);
    feed.end();
    return { ...super.spout(name, { ...original, position: () => 0 }), finite: true };
  }
}

/** A tap may be given any value, and a sink only plain data. */
function tupleOf(value: unknown): object {
  try {
    return copyOf(isRecord(value) ? value : { value });
  } catch (error) {
    if (!(error instanceof CannotTravel)) throw error;
    return { value: inspect(value, { depth: 8, breakLength: Infinity }) };
  }
}
