import { validated, type Bolt, type ComponentOptions, type Schema, type Spout } from '../../api/index.js';
import { checkName, TopologyError, type StandInSource } from '../../toolkit.js';
import { Site } from './errors.js';
import { valueInlet, wholeInlet, type Feed } from './inlets.js';
import {
  Channel,
  type Component,
  type Inlet,
  type Logic,
  type Operator,
  type Source,
  type Stamp,
  type Step,
} from './plan.js';
import { relay } from './stateless.js';
import { STEPS, type Work } from './steps.js';

/** What is known of a stream's values before any has come. */
export interface Traits {
  readonly timed: boolean;
  readonly stamps: readonly Stamp[];
  readonly sources: readonly Source[];
  /** The ids of the components that the values may have passed through. */
  readonly after: ReadonlySet<string>;
  /** Set if a later value may replace an earlier one: the id of the operator that emits those updates. */
  readonly updatesOf: string | undefined;
}

/** One stream: several channels if it has been merged. */
export interface Lane extends Traits {
  readonly channels: readonly Channel[];
}

/** Records the plan of a flow while its build function runs. */
export class FlowBuilder {
  readonly components: Component[] = [];
  readonly channels: Channel[] = [];
  private readonly ids = new Set<string>();
  private readonly taps = new Map<Step, Lane>();
  private unfused = 0;

  constructor(
    readonly fuses: boolean,
    readonly readOnly: boolean,
    readonly standIns: StandInSource | undefined,
  ) {}

  source(
    id: string,
    given: Spout,
    { schema, ...options }: ComponentOptions & { schema?: Schema<object> },
  ): Lane {
    if (given?.kind !== 'spout') throw new TopologyError(`the source of "${id}" is not a spout`);
    const original = schema ? validated(given, schema) : given;
    const spout = this.standIns?.spout(id, original) ?? original;
    const source: Source = {
      kind: 'source',
      id: this.claim(id),
      spout,
      options,
      output: this.channel(`"${id}"`),
    };
    this.components.push(source);
    return {
      channels: [source.output],
      timed: false,
      stamps: [],
      sources: [source],
      after: new Set(),
      updatesOf: undefined,
    };
  }

  /** Adds a stateless step, and returns a lane for each of its outputs. */
  step(input: Lane, name: string, work: (site: Site) => Work, outputs = 1): Lane[] {
    const lane = this.fuses
      ? input
      : this.relayed(input, `step-${++this.unfused}`, (from) => from.forward(), {});
    const channels = Array.from({ length: outputs }, () => this.channel(name, name === 'tap'));
    const step: Step = { kind: 'step', name, outputs: channels, ...work(channels[0]!.site) };
    read(lane, step);
    if (name === 'tap') this.taps.set(step, { ...lane, channels });
    return channels.map((channel) => ({ ...lane, channels: [channel] }));
  }

  /** A tap that ends a stream is its sink, so `verify` records it and does not call it. Call once all is built. */
  replaceLastTaps(): void {
    const lastTap = this.standIns?.lastTap;
    if (!lastTap) return;
    for (const [step, lane] of this.taps) {
      const { readers, site } = step.outputs[0]!;
      if (readers.length > 0) continue;
      Object.assign(step, STEPS.map(lastTap.tupleOf, site));
      const [before = lane.sources[0]!.id] = lane.after;
      let id = `${before}-tap`;
      for (let count = 2; this.ids.has(id); count++) id = `${before}-tap-${count}`;
      this.foreign(lane, id, lastTap.sink, {}, false);
    }
  }

  relayed(input: Lane, id: string, group: Inlet['group'], options: ComponentOptions): Lane {
    const inlet = valueInlet(feedOf(id, input), group);
    return this.operator(id, relay(undefined, input.timed), options, [[input, inlet]]).lane;
  }

  /** Adds an operator. Its output has the traits of its first input. A timed one gives its results their times. */
  operator(
    id: string,
    logic: Logic,
    options: Operator['options'],
    inputs: readonly (readonly [Lane, Inlet])[],
  ): { readonly operator: Operator; readonly lane: Lane } {
    const inlets = inputs.map(([lane, inlet]) => (read(lane, inlet), inlet));
    const output = this.channel(`"${id}"`);
    const operator: Operator = { kind: 'operator', id: this.claim(id), logic, options, inlets, output };
    this.components.push(operator);
    const [first] = inputs[0]!;
    const timed = logic.untimedInput ? inputs.slice(0, 1) : inputs;
    const sources = [...new Set(timed.flatMap(([lane]) => lane.sources))];
    const after = new Set([id, ...inputs.flatMap(([lane]) => [...lane.after])]);
    const stamps = logic.holdMs === undefined ? first.stamps : [];
    return { operator, lane: { ...first, channels: [output], sources, after, stamps } };
  }

  /** Adds a bolt that is no part of the flow. */
  foreign(input: Lane, id: string, given: Bolt, placement: ForeignPlacement, hasOutput: boolean): Lane {
    if (given?.kind !== 'bolt' || given.inputs)
      throw new TopologyError(`"${id}" is given something other than a bolt with one input`);
    const bolt = this.standIns?.bolt(id, given) ?? given;
    const { byFields = (given.keyedBy as readonly string[] | undefined) ?? [], ...options } = placement;
    const [field, ...more] = byFields;
    const inlet = wholeInlet(id, (from) => {
      if (field !== undefined) return from.byFields(field, ...more);
      // A later update must not overtake an earlier one.
      return input.updatesOf === undefined ? from.shuffle() : from.forward();
    });
    read(input, inlet);
    const output = hasOutput ? this.channel(`"${id}"`, true) : undefined;
    const parallelism = hasOutput && field !== undefined ? 'workers' : 1;
    this.components.push({
      kind: 'foreign',
      id: this.claim(id),
      bolt,
      options: { parallelism, ...options },
      inlets: [inlet],
      output,
    });
    return {
      ...input,
      channels: output ? [output] : [],
      timed: false,
      stamps: [],
      after: new Set([id, ...input.after]),
    };
  }

  /** The id of the last operator that goes by event time, of those that a stream may have passed through. */
  timedOperatorBefore({ after }: Traits): string | undefined {
    return this.components.findLast(
      (one) => one.kind === 'operator' && one.logic.holdMs !== undefined && after.has(one.id),
    )?.id;
  }

  channel(origin: string, mayEnd = false): Channel {
    const channel = new Channel(origin, new Site(), mayEnd);
    this.channels.push(channel);
    return channel;
  }

  private claim(id: string): string {
    if (this.ids.has(checkName('id', id)))
      throw new TopologyError(`the id "${id}" is used twice: give each source, operator and sink its own`);
    this.ids.add(id);
    return id;
  }
}

export type ForeignPlacement = Operator['options'] & { readonly byFields?: readonly string[] };

export function feedOf(component: string, { timed, stamps }: Traits): Feed {
  return { component, timed, stamps };
}

/** For an operator that may reorder values. An earlier update that came last would stay in the sink as the total. */
export function checkMayReorder(id: string, { updatesOf }: Traits, remedy: string): void {
  if (updatesOf !== undefined)
    throw new TopologyError(`"${id}" could change the order of the updates of "${updatesOf}": ${remedy}`);
}

function read({ channels }: Lane, reader: Step | Inlet): void {
  for (const { readers } of channels) readers.push(reader);
}
