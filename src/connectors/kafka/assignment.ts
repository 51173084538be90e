import { fatal, type Task } from '../../api/index.js';
import { DRIFT_MS, rewindAdvice } from '../bounds.js';
import { topicIn, type Cluster, type Topic, type Topics } from './cluster.js';
import { KafkaError } from './errors.js';
import { Offsets } from './offsets.js';
import { NO_END, NO_EPOCH, type Place } from './partition.js';
import { owns, type ReadingPlan } from './reading-plan.js';

/** A position may take 16 KB. A place takes this much of that, besides its topic's name. */
const MAX_PLACES_BYTES = 16_000;
const PLACE_BYTES = 62;
const TIME_BYTES = 8;

/** The part of a plan that is stored with each position, to tell what an update has changed. */
export interface StoredPlan extends Pick<ReadingPlan, 'start' | 'end' | 'madeAt'> {
  /** The source and flags of its pattern. */
  readonly topics: readonly [source: string, flags: string];
}

export interface KafkaPosition {
  readonly plan: StoredPlan;
  readonly places: readonly Place[];
}

export function storedPlan({ pattern, start, end, madeAt }: ReadingPlan): StoredPlan {
  return { topics: [pattern.source, pattern.flags], start, end, madeAt };
}

/** The runtime's own refusal of a large position would not name the remedy. */
export function checkRoom(
  { pattern, start, end }: ReadingPlan,
  partitions: readonly { readonly topic: string }[],
): void {
  const placeBytes =
    PLACE_BYTES + TIME_BYTES * [start, end].filter((bound) => typeof bound === 'number').length;
  const bytes = partitions.reduce((sum, { topic }) => sum + topic.length + placeBytes, pattern.source.length);
  if (bytes <= MAX_PLACES_BYTES) return;
  throw fatal(
    `one task has ${partitions.length} partitions, whose offsets do not fit in its position: start a new run with more "tasks"`,
  );
}

/** A position wins over the options, so an update that changes them must not seem to have moved it. */
export function checkUpdate(task: Task, old: StoredPlan, plan: ReadingPlan): void {
  const rewind = rewindAdvice(task);
  // A task that has ended is never asked for more.
  if (old.end !== undefined && (plan.end === undefined || old.topics[0] !== plan.pattern.source))
    throw fatal(`the spout had an end, which some of its tasks may have reached: to read more, ${rewind}`);
  for (const option of ['start', 'end'] as const) {
    const [before, now] = [old[option], plan[option]];
    if (before === now || before === undefined) continue;
    const message = `the spout's ${option} has changed, but the run keeps to the one that it began with: to use the new one, ${rewind}`;
    if (typeof before !== 'number' || typeof now !== 'number') throw fatal(message);
    // A program may compute a time, such as last midnight, so a new one must not fail a restart.
    const drift = Math.abs(now - before - (plan.madeAt - old.madeAt));
    if (drift > DRIFT_MS && task.index === 0) task.report(new Error(message));
  }
}

/** The partitions of this task that are not among those that it has. */
export function unknownPartitions(
  task: Task,
  plan: ReadingPlan,
  topics: Topics,
  has: (topic: string, partition: number) => boolean,
): [Topic, number][] {
  const unknown: [Topic, number][] = [];
  for (const [name, topic] of topics) {
    if (topic instanceof KafkaError || !plan.pattern.test(name)) continue;
    for (const partition of topic.leaders.keys())
      if (owns(task, name, partition) && !has(name, partition)) unknown.push([topic, partition]);
  }
  return unknown;
}

/** Where a task that opens is in each of its partitions: at its position, or else where the plan starts. */
export async function placesOf(
  task: Task<KafkaPosition>,
  plan: ReadingPlan,
  cluster: Cluster,
  topics: Topics,
): Promise<Place[]> {
  const stored = task.position;
  const wasRead = (name: string): boolean =>
    stored !== undefined && new RegExp(...stored.plan.topics).test(name);
  const keepsEnds = stored !== undefined && (stored.plan.end === undefined) === (plan.end === undefined);
  for (const name of plan.names ?? []) if (!wasRead(name)) topicIn(topics, name);
  if (!stored && ![...topics.keys()].some((name) => plan.pattern.test(name))) {
    const message = `no topic in Kafka matches ${String(plan.pattern)}`;
    if (plan.end !== undefined) throw new KafkaError(`${message}: correct the pattern`);
    if (task.index === 0) task.log.warn(`${message} yet`);
  }

  const [startTime = null, endTime = null] = [plan.start, plan.end].map((bound) =>
    typeof bound === 'number' ? bound : null,
  );
  const endOf = async (name: string, partition: number): Promise<number> =>
    plan.end === undefined ? NO_END : new Offsets(cluster, topicIn(topics, name), partition).end();

  async function resumed(place: Place): Promise<Place> {
    const [name, id, partition, offset, epoch, , seeks = null] = place;
    return keepsEnds
      ? place
      : [name, id, partition, offset, epoch, await endOf(name, partition), seeks, endTime];
  }

  async function begun([topic, partition]: [Topic, number]): Promise<Place> {
    const { name, id } = topic;
    if (wasRead(name)) return [name, id, partition, 0, NO_EPOCH, await endOf(name, partition), null, endTime];
    const offsets = new Offsets(cluster, topic, partition);
    let offset = await offsets.start(plan.start);
    // Nothing older is left to show that the start is whole. Asking for a removed record has that reported as a loss.
    if (startTime !== null && offset > 0 && offset === (await offsets.earliest())) offset--;
    return [name, id, partition, offset, NO_EPOCH, await endOf(name, partition), startTime, endTime];
  }

  const kept = (stored?.places ?? []).filter(([name]) => plan.pattern.test(name));
  const unknown = unknownPartitions(task, plan, topics, (name, partition) =>
    kept.some((place) => place[0] === name && place[2] === partition),
  );
  // A partition that was added after the end was fixed has nothing from before it.
  const added = stored?.plan.end === undefined ? unknown : [];
  return Promise.all([...kept.map(resumed), ...added.map(begun)]);
}
