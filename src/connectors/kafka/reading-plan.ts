import type { Task } from '../../api/index.js';
import { hashKey } from '../../toolkit.js';
import { boundsOf, type Bounds } from '../bounds.js';
import { checkTopic } from './connection.js';

const FIRST_VALUE = [0];

type Time = Date | number | (string & {});

export interface ReadingOptions {
  /** A topic, a list of them, or a pattern. Topics that come to match a pattern are taken up. */
  readonly topic: string | readonly string[] | RegExp | undefined;
  /** Where a new run starts: `'beginning'`, which is the default, `'now'`, or a time that has passed. */
  readonly start?: 'beginning' | 'now' | Time | undefined;
  /** Stops each partition before its first record from then on: `'now'`, or a time that has passed. */
  readonly end?: 'now' | Time | undefined;
  /** Reports records that Kafka has removed or lost, and goes on. By default it stops there. */
  readonly skipTrimmed?: boolean | undefined;
}

export interface ReadingPlan extends Bounds {
  /** Undefined with a pattern. */
  readonly names: readonly string[] | undefined;
  /** Matches the topics to read, whether they were named or not. */
  readonly pattern: RegExp;
  readonly skipTrimmed: boolean;
  /** When the program gave these options. */
  readonly madeAt: number;
}

export function planOf({ topic, skipTrimmed = false, ...bounds }: ReadingOptions): ReadingPlan {
  const listed = Array.isArray(topic) && topic.length > 0 ? (topic as unknown[]) : [topic];
  const names =
    topic instanceof RegExp ? undefined : [...new Set(listed.map((name) => checkTopic('kafkaSpout', name)))];
  return {
    names,
    pattern:
      topic instanceof RegExp
        ? new RegExp(topic.source, topic.flags.replace(/[gy]/g, ''))
        : new RegExp(`^(?:${names!.join('|').replaceAll('.', '\\.')})$`),
    ...boundsOf('kafkaSpout', bounds, { mayStartLater: false }),
    skipTrimmed,
    madeAt: Date.now(),
  };
}

/** A topic's partitions go to tasks in turn, from one that its name picks. No added partition or topic moves another. */
export function owns(
  { index, count }: Pick<Task, 'index' | 'count'>,
  topic: string,
  partition: number,
): boolean {
  return ((hashKey([topic], 0, FIRST_VALUE) % count) + partition) % count === index;
}
