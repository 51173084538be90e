import type { Bolt, ComponentOptions, Resource } from '../../api/index.js';
import { TopologyError } from '../../toolkit.js';
import type { TimeRange } from '../during.js';
import { checkMayReorder, feedOf, type FlowBuilder, type ForeignPlacement, type Lane } from './builder.js';
import { checkSync } from './errors.js';
import { valueInlet } from './inlets.js';
import { Keyed } from './keyed-stream.js';
import { mapAsync, type AsyncMap } from './stateless.js';
import { duringStep, eventTimeStep, STEPS } from './steps.js';
import type { AsyncOptions, EventTimeOptions } from './streams.js';

const DEFAULT_CONCURRENCY = 16;

type Fn = (value: unknown) => unknown;

/** Implements `FlowStream`. */
export class Unkeyed {
  constructor(
    private readonly builder: FlowBuilder,
    readonly lane: Lane,
  ) {}

  map(map: Fn): Unkeyed {
    return this.wrap(this.step('map', map)[0]!);
  }

  filter(keeps: Fn): Unkeyed {
    return this.wrap(this.step('filter', keeps)[0]!);
  }

  flatMap(expand: Fn): Unkeyed {
    return this.wrap(this.step('flatMap', expand)[0]!);
  }

  tap(visit: Fn): Unkeyed {
    return this.wrap(this.step('tap', visit)[0]!);
  }

  print(): void {
    this.tap((value) => console.log(value));
  }

  split(test: Fn): Unkeyed[] {
    return this.step('split', test, 2).map(this.wrap);
  }

  merge(other: Unkeyed): Unkeyed {
    const { lane } = this;
    if (!(other instanceof Unkeyed) || other.builder !== this.builder)
      throw new TopologyError('merge takes another stream of the same flow, before any keyBy');
    if (other.lane.timed !== lane.timed)
      throw new TopologyError(
        'only one of two merged streams has event time: call eventTime() on both, or after the merge',
      );
    return this.wrap({
      timed: lane.timed,
      channels: [...lane.channels, ...other.lane.channels],
      stamps: [...new Set([...lane.stamps, ...other.lane.stamps])],
      sources: [...new Set([...lane.sources, ...other.lane.sources])],
      after: new Set([...lane.after, ...other.lane.after]),
      updatesOf: lane.updatesOf ?? other.lane.updatesOf,
    });
  }

  mapAsync(id: string, given: AsyncMap, settings: AsyncOptions & { use?: Resource<unknown> } = {}): Unkeyed {
    const { builder, lane } = this;
    const { ordered = true, concurrency = DEFAULT_CONCURRENCY, use, ...options } = settings;
    if (typeof given !== 'function') throw new TopologyError('mapAsync takes an id and a function');
    if (!ordered) checkMayReorder(id, lane, 'leave out "ordered: false"');
    const map = builder.standIns?.call(id, given) ?? given;
    const logic = mapAsync(map, ordered, map === given ? use : undefined);
    const inlet = valueInlet(feedOf(id, lane), (from) => (ordered ? from.forward() : from.shuffle()));
    return this.wrap(builder.operator(id, logic, { ...options, concurrency }, [[lane, inlet]]).lane);
  }

  eventTime(at: Fn, options: EventTimeOptions = {}): Unkeyed {
    const timedBefore = this.builder.timedOperatorBefore(this.lane);
    // With no lag, finite input may be in any order. But such an operator moves time on as it goes.
    if (timedBefore && options.lag === undefined)
      throw new TopologyError(
        `eventTime comes after "${timedBefore}", whose results have times already: give it a lag, which is how much earlier its own times may be, or 0`,
      );
    const stamp = { ...options, sources: this.lane.sources, after: this.lane.after };
    const [lane] = this.builder.step(this.lane, 'eventTime', () =>
      eventTimeStep(checkSync('eventTime', at), stamp),
    );
    return this.wrap({ ...lane!, timed: true, stamps: [stamp] });
  }

  during(range: TimeRange): Unkeyed {
    const { timed, updatesOf } = this.lane;
    if (!timed) throw new TopologyError('during goes by event time: call eventTime() before it');
    if (updatesOf !== undefined)
      throw new TopologyError(
        `during could drop a key's last update from "${updatesOf}": put it before that, or on a window's final results`,
      );
    return this.wrap(this.builder.step(this.lane, 'during', () => duringStep(range))[0]!);
  }

  keyBy(keyOf: Fn): Keyed {
    return new Keyed(this.builder, this.step('keyBy', keyOf)[0]!, this.wrap);
  }

  shuffle(id: string, options: ComponentOptions = {}): Unkeyed {
    const { updatesOf } = this.lane;
    // A later update must not overtake an earlier one.
    const group = updatesOf === undefined ? 'shuffle' : 'forward';
    return this.wrap(
      this.builder.relayed(this.lane, id, (from) => from[group](), { parallelism: 'workers', ...options }),
    );
  }

  through(id: string, bolt: Bolt, options: ForeignPlacement = {}): Unkeyed {
    return this.wrap(this.builder.foreign(this.lane, id, bolt, options, true));
  }

  to(id: string, sink: Bolt, options: ForeignPlacement = {}): void {
    this.builder.foreign(this.lane, id, sink, options, false);
  }

  private step(name: keyof typeof STEPS, fn: Fn, outputs = 1): Lane[] {
    return this.builder.step(this.lane, name, (site) => STEPS[name](checkSync(name, fn), site), outputs);
  }

  private readonly wrap = (lane: Lane): Unkeyed => new Unkeyed(this.builder, lane);
}
