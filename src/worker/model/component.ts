import type { Blueprint, BuiltBolt, BuiltSpout } from '../../graph/blueprint.js';
import { taskIds, type GroupingKind, type InputSpec } from '../../api/graph.js';
import type { Caller } from '../../api/spout.js';
import type { Chooser } from '../../api/stream.js';
import { inGraphOrder } from '../../graph/order.js';

/** One bolt's reading of a stream. */
export interface Subscription {
  readonly taskIds: readonly number[];
  /** Which of that bolt's inputs this is. */
  readonly input: number;
  readonly grouping: GroupingKind;
  /** Where the key's fields are among the stream's. */
  readonly keyIndexes: readonly number[];
  readonly choose: Chooser<never> | undefined;
  /** Whether each tuple's values are followed by the id of the task that emitted it. */
  readonly origins: boolean;
}

export interface Stream {
  readonly component: string;
  readonly name: string;
  /** Its place among the component's streams. */
  readonly index: number;
  readonly fields: readonly string[];
  readonly subscriptions: readonly Subscription[];
}

export interface Input {
  readonly spec: InputSpec;
  readonly stream: Stream;
  /** How many of a frame's values each tuple takes. */
  readonly width: number;
  /** Set if its tuples name someone who waits on a spout upstream. */
  readonly caller: Caller | undefined;
  /** Set under `byFields`, whose keys keep their order. */
  readonly keyIndexes: readonly number[] | undefined;
}

/** A spout or a bolt, with its tasks and streams worked out. */
export interface Component<Built extends BuiltSpout | BuiltBolt = BuiltSpout | BuiltBolt> {
  readonly name: string;
  readonly built: Built;
  /** Its place in graph order: higher than all that it reads from. */
  readonly rank: number;
  readonly taskIds: readonly number[];
  readonly inputs: readonly Input[];
  readonly streams: readonly Stream[];
}

export function isSpout(component: Component): component is Component<BuiltSpout> {
  return component.built.kind === 'spout';
}

export function isBolt(component: Component): component is Component<BuiltBolt> {
  return component.built.kind === 'bolt';
}

/** Unlike a task's id, its name outlasts an update. */
export function taskName(component: string, index: number): string {
  return `${component}/${index}`;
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
      const stream = source.streams.find(({ name }) => name === input.stream)!;
      const callers =
        source.built.kind === 'spout'
          ? [source.built.definition.caller]
          : source.inputs.map(({ caller }) => caller);
      const caller = callers.find((caller) => caller && stream.fields.includes(caller.field));
      const { keyIndexes, origins } = stream.subscriptions.find(
        (reader) => reader.taskIds === own && reader.input === index,
      )!;
      const width = stream.fields.length + (origins ? 1 : 0);
      return {
        spec: input,
        stream,
        width,
        caller,
        keyIndexes: input.grouping === 'byFields' ? keyIndexes : undefined,
      };
    });
    const streams = spec.streams.map(({ name, fields }, index) => ({
      component: spec.name,
      name,
      index,
      fields,
      subscriptions: subscriptions(spec.name, name, fields),
    }));
    const built = blueprint.components.find((built) => built.spec === spec)!;
    components.set(spec.name, {
      name: spec.name,
      built,
      rank: components.size,
      taskIds: own,
      inputs,
      streams,
    });
  }
  return components;
}
