import type { ComponentSpec, Graph } from '../api/graph.js';
import { inGraphOrder } from '../graph/order.js';
import { quote, quoteAll } from '../values/names.js';
import type { Cluster } from '../cluster/cluster.js';
import { statusOf } from '../cluster/phase.js';
import {
  conditionsSchema,
  MAX_TAPPED_AT_ONCE,
  type Condition,
  type TappedTuple,
  type TapRequest,
} from '../cluster/messages/watch.js';
import { sleep } from '../platform/clock.js';
import { nothingIfUnreachable } from '../transport/transport.js';
import { CommandError } from './errors.js';
import { readRecord, readSubmission } from './reading.js';

const DEFAULT_RATE = 10;
/** One event shows once at each step, and may become many on its way. */
const DEFAULT_FILTERED_RATE = 200;
const ROUND_MS = 500;
const ANSWER_MARGIN_MS = 2000;

export interface TapOptions {
  /** The tuples that it executes, in place of those it emits. The default for a bolt that emits none. */
  readonly input?: boolean | undefined;
  /** Only the tuples in which each of these fields has this value, as text. `'user,key'` stands for either field. */
  readonly where?: Readonly<Record<string, string | number | bigint | boolean>> | undefined;
  /** The most tuples a second. 10 by default, or 200 with `where`. */
  readonly rate?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

type Target = Pick<TapRequest, 'component' | 'step' | 'side'>;

/**
 * A sample of a component's tuples; with `component.step`, of what a fused step gives; and with no target, of every
 * component and step. After its first round, it lasts until the topology ends, `signal` is aborted, or the loop
 * is left.
 */
export async function* tapTuples(
  cluster: Cluster,
  name: string,
  target: string | undefined,
  options: TapOptions,
): AsyncGenerator<TappedTuple> {
  const { actors, addresses, clock } = cluster;
  const where = conditionsOf(options.where);
  const { input = false, rate = where ? DEFAULT_FILTERED_RATE : DEFAULT_RATE, signal } = options;
  if (!Number.isInteger(rate) || rate < 1 || rate > MAX_TAPPED_AT_ONCE)
    throw new CommandError(`the rate must be a whole number from 1 to ${MAX_TAPPED_AT_ONCE}`);
  let record = await readRecord(cluster, name);
  const { graph } = await readSubmission(cluster, record);
  const targets = target === undefined ? allTargets(graph, input) : [oneTarget(name, graph, target, input)];
  if (record.outcome) throw new CommandError(`topology "${name}" is ${statusOf(record)}, so no tuples flow`);
  // With an id, workers listen between two rounds too, so that a rare tuple cannot slip through.
  const id = where && cluster.random.id();

  // Always take one round: slow reads may already have used up a short tap's time.
  for (let round = 0; round === 0 || (!record.outcome && !signal?.aborted); round++) {
    const limit = round % 2 === 0 ? Math.ceil(rate / 2) : Math.floor(rate / 2);
    const asked = targets.flatMap((target) => {
      const request = { type: 'tap', ...target, where, id, limit, ms: ROUND_MS } as const;
      const tokens = record.workers.flatMap(({ token, executors }) =>
        limit > 0 && token && executors.some(({ component }) => component === target.component) ? token : [],
      );
      return tokens.map((token) =>
        actors.ask(addresses.watch(token), request, ROUND_MS + ANSWER_MARGIN_MS).catch(nothingIfUnreachable),
      );
    });
    const [answers, latest] = await Promise.all([
      Promise.all(asked) as Promise<(TappedTuple[] | undefined)[]>,
      cluster.topologies.get(name).then(
        (entry) => entry?.value,
        (error) => nothingIfUnreachable(error) ?? record,
      ),
      sleep(clock, ROUND_MS),
    ]);
    yield* evenlyFrom(
      answers.map((tuples) => tuples ?? []),
      limit,
    );
    if (latest?.run !== record.run) return;
    record = latest;
  }
}

function conditionsOf(where: TapOptions['where'] = {}): Condition[] | undefined {
  const { data, error } = conditionsSchema.safeParse(
    Object.entries(where).map(([fields, value]) => ({ fields: fields.split(','), value: String(value) })),
  );
  if (!error) return data.length > 0 ? data : undefined;
  throw new CommandError(
    'a tap takes up to 8 conditions, each with 1 to 8 names of fields and a value of up to 1000 characters',
  );
}

function allTargets(graph: Graph, input: boolean): Target[] {
  return inGraphOrder(graph)
    .filter(({ kind }) => !input || kind === 'bolt')
    .map((spec) => ({ component: spec.name, step: '*', side: sideOf(spec, input) }));
}

function oneTarget(name: string, { components }: Graph, target: string, input: boolean): Target {
  const [component = '', step] = target.split(/\.(.*)/s);
  const spec = components.find((spec) => spec.name === component);
  if (!spec) {
    const known = quoteAll(components.map((spec) => spec.name));
    throw new CommandError(`topology "${name}" has no component ${quote(component)}; it has ${known}`);
  }
  if (step !== undefined && !spec.steps?.includes(step))
    throw new CommandError(`"${component}" has no step ${quote(step)}; it has ${quoteAll(spec.steps ?? [])}`);
  if (input && step !== undefined)
    throw new CommandError('to see the input of a step, tap the step before it');
  if (input && spec.kind === 'spout') throw new CommandError(`"${component}" is a spout, so it has no input`);
  return { component, step, side: sideOf(spec, input) };
}

function sideOf({ streams, steps }: ComponentSpec, input: boolean): Target['side'] {
  return input || (streams.length === 0 && !steps) ? 'in' : 'out';
}

/** Takes from each list in turn. Tuples of the same millisecond keep the order of the lists, which is the graph's. */
function evenlyFrom(lists: readonly TappedTuple[][], limit: number): TappedTuple[] {
  return lists
    .flatMap((tuples, list) => tuples.map((tuple, place) => ({ tuple, list, place })))
    .sort((a, b) => a.place - b.place)
    .slice(0, limit)
    .sort((a, b) => a.tuple.at - b.tuple.at || a.list - b.list)
    .map(({ tuple }) => tuple);
}
