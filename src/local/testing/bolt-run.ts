import type { AnyExecute, Bolt, BoltSettings, Named } from '../../api/bolt.js';
import type { Duration, Rate } from '../../values/duration.js';
import { TopologyError } from '../../values/errors.js';
import { DEFAULT_STREAM } from '../../api/graph.js';
import { quote, quoteAll } from '../../values/names.js';
import type { Spout } from '../../api/spout.js';
import { LATE_STREAM, type EventTime, type StateKey } from '../../api/state.js';
import { topology, type Topology } from '../../api/topology.js';
import type { DeadLetter } from '../../cluster/stores/dead-letters.js';
import type { LoggedError } from '../../cluster/error-report.js';
import type { MetricValues } from './metrics.js';
import type { TestOptions } from './options.js';
import { testTopology, type TopologyRun } from './topology-run.js';

const SOURCE = 'send';
const BOLT = 'bolt';
const IGNORE: Bolt<unknown> = { kind: 'bolt', execute() {} };

/** A bolt does not declare its input's fields, so each tuple travels as a field of another, beside its time. */
interface Envelope {
  readonly tuple: Record<string, unknown>;
}

export interface BoltTestOptions extends TestOptions, BoltSettings {
  readonly rate?: Rate;
}

type OneOrMany<Tuple> = Tuple | readonly Tuple[];
type Unnamed<Input> = [Input] extends [Named<unknown>] ? never : Input;
type InputsOf<Input> = [Input] extends [Named<infer Inputs>] ? Inputs : Record<never, never>;

/** Runs one task of a bolt. Resolves once it is prepared. */
export async function testBolt<Input, Tuple, Streams>(
  bolt: Bolt<Input, Tuple, Streams>,
  options: BoltTestOptions = {},
): Promise<BoltRun<Input, Tuple, Streams>> {
  if (bolt?.kind !== 'bolt') throw new TopologyError('testBolt takes a bolt: define one with bolt()');
  const inputs = bolt.inputs ? Object.keys(bolt.inputs) : undefined;
  const run = await testTopology(around(bolt as Bolt, inputs, options), {
    ...options,
    spouts: { [SOURCE]: [] },
  });
  return new BoltRun(run, inputs, bolt.time);
}

/** The time field of an input, in a list that is empty if there is none. */
function timeFields(time: EventTime | undefined, input: string): string[] {
  const field = typeof time?.field === 'string' ? time.field : time?.field?.[input];
  return field === undefined ? [] : [field];
}

function opened(envelope: unknown): Envelope['tuple'] {
  return (envelope as Envelope).tuple;
}

function around(bolt: Bolt, names: string[] | undefined, settings: BoltTestOptions): Topology {
  const opening =
    (execute: AnyExecute): AnyExecute =>
    (envelope, out, self) =>
      execute.call(bolt, opened(envelope), out, self);
  const byName = <T>(value: (name: string) => T): Record<string, T> =>
    Object.fromEntries((names ?? [DEFAULT_STREAM]).map((name) => [name, value(name)]));

  const source: Spout = {
    kind: 'spout',
    streams: byName((name) => ['tuple', ...timeFields(bolt.time, name)]),
    nextTuple() {},
    position() {},
  };
  const tested: Bolt = {
    ...bolt,
    keyedBy: undefined,
    commit:
      bolt.commit && ((batch, self) => bolt.commit!({ ...batch, tuples: batch.tuples.map(opened) }, self)),
    execute: bolt.execute && opening(bolt.execute),
    inputs: names && byName((name) => opening(bolt.inputs![name]!)),
  };
  const build: Topology['build'] = (t) => {
    t.spout(SOURCE, source);
    const streams = byName((name) => t.from(SOURCE).stream(name).shuffle());
    const inputs = names ? streams : Object.values(streams);
    t.bolt(BOLT, tested, { ...settings, inputs });
    // Unread, its late tuples would be dead letters.
    if (bolt.time) t.bolt(LATE_STREAM, IGNORE, { inputs: [t.from(BOLT).stream(LATE_STREAM).shuffle()] });
  };
  return topology('test', build, { assets: ['.'] });
}

/** One task of a bolt, running on a simulated clock. Nothing happens between its steps. */
export class BoltRun<Input, Tuple, Streams> {
  constructor(
    private readonly run: TopologyRun,
    private readonly inputs: readonly string[] | undefined,
    private readonly time: EventTime | undefined,
  ) {}

  /** Resolves when only the clock could move the tuples on. Rejects with what the bolt throws. */
  async send(tuples: OneOrMany<Unnamed<Input>>): Promise<void> {
    if (this.inputs)
      throw new Error(`the bolt has named inputs: use sendTo, with one of ${quoteAll(this.inputs)}`);
    return this.deliver(DEFAULT_STREAM, tuples);
  }

  /** As `send`, for a bolt with named inputs. */
  async sendTo<Name extends keyof InputsOf<Input> & string>(
    input: Name,
    tuples: OneOrMany<InputsOf<Input>[Name]>,
  ): Promise<void> {
    if (this.inputs?.includes(input)) return this.deliver(input, tuples);
    throw new Error(`the bolt has no input named ${quote(input)}; it has ${quoteAll(this.inputs ?? [])}`);
  }

  /** All that the bolt has sent so far, on its default stream or a named one. */
  output(): Tuple[];
  output<Name extends keyof Streams & string>(stream: Name): Streams[Name][];
  output(stream?: string): unknown[] {
    const sent = this.run.output(BOLT, stream);
    return this.time && stream === LATE_STREAM ? sent.map(({ tuple }) => ({ tuple: opened(tuple) })) : sent;
  }

  /** A copy of the bolt's state of that name, as it is now. */
  state<Key extends StateKey = string, Value = unknown>(name: string): Map<Key, Value> {
    return this.run.state(BOLT, name);
  }

  /** What the bolt has given `task.metrics`. */
  metrics(): MetricValues {
    return this.run.metrics(BOLT);
  }

  /** What `task.now()` gives. */
  now(): number {
    return this.run.now();
  }

  /** Moves the clock, with every tick, timer, checkpoint, retry and timeout on the way. */
  advance(duration: Duration): Promise<void> {
    return this.run.advance(duration);
  }

  /** Runs the clock until the condition holds. */
  until(condition: () => boolean): Promise<void> {
    return this.run.until(condition);
  }

  /** Crashes the worker. Resolves once a new one has restored the last checkpoint, and replayed what came after. */
  restart(): Promise<void> {
    return this.run.restart();
  }

  /** Ends the input, and resolves after `flush`, `finish` and `cleanup`. */
  end(): Promise<void> {
    return this.run.end();
  }

  /** Oldest first. */
  async deadLetters(): Promise<DeadLetter[]> {
    const letters = await this.run.deadLetters();
    return letters.map((letter) => (letter.input ? { ...letter, tuple: opened(letter.tuple) } : letter));
  }

  /** The distinct errors so far, each with its count. */
  errors(): Promise<LoggedError[]> {
    return this.run.errors();
  }

  /** Runs `cleanup` and closes the resources, without `flush` or `finish`. */
  stop(): Promise<void> {
    return this.run.stop();
  }

  private deliver(stream: string, tuples: unknown): Promise<void> {
    const fields = timeFields(this.time, stream);
    const envelopes = ([tuples].flat() as Envelope['tuple'][]).map((tuple) => ({
      ...Object.fromEntries(fields.map((field) => [field, tuple[field]])),
      tuple,
    }));
    return this.run.send(SOURCE, envelopes, { stream });
  }
}
