import type { Blueprint, BuiltBolt, BuiltSpout } from '../../api/blueprint.js';
import { DEFAULT_STREAM, taskIds, type InputSpec } from '../../api/graph.js';
import { quote, quoteAll } from '../../api/names.js';
import type { Caller } from '../../api/spout.js';
import { inGraphOrder } from '../../api/validate.js';
import type { Counts } from '../../cluster/heartbeats.js';
import type { Clock } from '../../platform/clock.js';
import { TaskMeter } from '../metrics/task-meter.js';
import { Taps } from '../tap/taps.js';
import { OutStream, type Subscription } from './out-stream.js';

export interface InStream {
  readonly spec: InputSpec;
  readonly stream: OutStream;
  /** How many of a frame's values each tuple takes. */
  readonly width: number;
  /** Set if its tuples name someone who waits on a spout upstream. */
  readonly caller: Caller | undefined;
  /** Set under `byFields`, whose keys keep their order. */
  readonly keyIndexes: readonly number[] | undefined;
}

/** A component with its streams worked out, shared by its tasks in this worker. */
export class Component<Built extends BuiltSpout | BuiltBolt = BuiltSpout | BuiltBolt> {
  readonly name: string;
  readonly taps = new Taps();
  /** By task id. They outlast the tasks, which a rollback makes anew. */
  private readonly meters = new Map<number, TaskMeter>();
  private readonly defaultStream: OutStream | undefined;

  constructor(
    readonly built: Built,
    /** Its place in graph order: higher than all that it reads from. */
    readonly rank: number,
    readonly taskIds: readonly number[],
    readonly inputs: readonly InStream[],
    readonly streams: readonly OutStream[],
  ) {
    this.name = built.spec.name;
    this.defaultStream = streams.find(({ name }) => name === DEFAULT_STREAM);
  }

  get counts(): Counts {
    const total = (what: 'emitted' | 'executed' | 'replayed'): number =>
      [...this.meters.values()].reduce((sum, meter) => sum + meter[what], 0);
    return {
      component: this.name,
      emitted: total('emitted'),
      executed: total('executed'),
      replayed: total('replayed'),
    };
  }

  meterOf(task: number, clock: Clock): TaskMeter {
    if (!this.meters.has(task)) this.meters.set(task, new TaskMeter(clock));
    return this.meters.get(task)!;
  }

  /** The stream of that name, or else the default one. */
  stream(name: string | undefined): OutStream {
    const stream =
      name === undefined ? this.defaultStream : this.streams.find((stream) => stream.name === name);
    if (stream) return stream;
    if (name === undefined)
      throw new Error(`"${this.name}" emitted, but declares no fields: list them in "fields"`);
    const declared = quoteAll(this.streams.map((stream) => stream.name));
    throw new Error(
      `"${this.name}" emitted to the undeclared stream ${quote(name)}; its streams are ${declared}`,
    );
  }
}

/** By name, in graph order. */
export function componentsOf(blueprint: Blueprint): Map<string, Component> {
  const ids = taskIds(blueprint.graph);
  const bolts = blueprint.components.filter((built) => built.kind === 'bolt');

  const subscriptions = (component: string, name: string, fields: readonly string[]): Subscription[] =>
    bolts.flatMap((bolt) =>
      bolt.spec.inputs.flatMap(({ from, stream, grouping, fields: key = [] }, input) => {
        if (from !== component || stream !== name) return [];
        const keyIndexes = key.map((field) => fields.indexOf(field));
        return {
          taskIds: ids.get(bolt.spec.name)!,
          input,
          grouping,
          keyIndexes,
          choose: bolt.inputs[input]!.choose,
          origins: bolt.definition.origins === true,
        };
      }),
    );

  const components = new Map<string, Component>();
  for (const spec of inGraphOrder(blueprint.graph)) {
    const own = ids.get(spec.name)!;
    const inputs = spec.inputs.map((input, index) => {
      const source = components.get(input.from)!;
      const stream = source.stream(input.stream);
      const callers =
        source.built.kind === 'spout'
          ? [source.built.definition.caller]
          : source.inputs.map(({ caller }) => caller);
      const caller = callers.find((caller) => caller && stream.fields.includes(caller.field));
      const { keyIndexes, origins } = stream.subscriptions.find(
        (reader) => reader.taskIds === own && reader.input === index,
      )!;
      const width = stream.width + (origins ? 1 : 0);
      return {
        spec: input,
        stream,
        width,
        caller,
        keyIndexes: input.grouping === 'byFields' ? keyIndexes : undefined,
      };
    });
    const streams = spec.streams.map(
      ({ name, fields }, index) =>
        new OutStream(spec.name, name, index, fields, subscriptions(spec.name, name, fields)),
    );
    const built = blueprint.components.find((built) => built.spec === spec)!;
    components.set(spec.name, new Component(built, components.size, own, inputs, streams));
  }
  return components;
}
