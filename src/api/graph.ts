/** A topology's shape as plain JSON: what is submitted, stored and scheduled. It holds no code. */

import type { Provision } from './needs.js';

export const DEFAULT_STREAM = 'default';

export const GROUPINGS = [
  'shuffle',
  'localOrShuffle',
  'forward',
  'byFields',
  'partialKey',
  'all',
  'global',
  'direct',
  'custom',
] as const;
export type GroupingKind = (typeof GROUPINGS)[number];

export const GUARANTEES = ['at-least-once', 'at-most-once', 'exactly-once'] as const;
export type Guarantee = (typeof GUARANTEES)[number];

export interface StreamSpec {
  readonly name: string;
  readonly fields: readonly string[];
}

export interface InputSpec {
  /** The handler, in a bolt with named inputs. */
  readonly name?: string | undefined;
  readonly from: string;
  readonly stream: string;
  readonly grouping: GroupingKind;
  /** The key, for `byFields` and `partialKey`. */
  readonly fields?: readonly string[] | undefined;
}

export interface ComponentSpec {
  readonly name: string;
  readonly kind: 'spout' | 'bolt';
  readonly parallelism: number;
  /** Whether it gets an executor for each worker, in place of `parallelism`. */
  readonly elastic?: boolean | undefined;
  readonly tasks: number;
  /** Whether `tasks` was left to its default, so that an update may carry an earlier count over. */
  readonly defaultTasks: boolean;
  readonly streams: readonly StreamSpec[];
  readonly inputs: readonly InputSpec[];
  /** Whether each of its executors has a thread of its own. */
  readonly thread: boolean;
  /** What each of its executors asks of its host. */
  readonly needs?: Provision | undefined;
  /** A spout that has `position`, and so goes on where it was after a crash or a move. */
  readonly rewindable: boolean;
  /** A bolt that keeps something in checkpoints: state, timers, event time, or output for `commit`. */
  readonly stateful: boolean;
  /** A sink that has `commit`. */
  readonly commits: boolean;
  /** A bolt that has `finish` and is not stateful. Its locals are its result, so it cannot survive a crash or a move. */
  readonly finishes: boolean;
  /** Set in a component of a flow: the steps that are fused into it. */
  readonly steps?: readonly string[] | undefined;
}

export interface Graph {
  readonly guarantee: Guarantee;
  readonly components: readonly ComponentSpec[];
}

/** Each component's task ids. They run from 1, in the order the components were added. */
export function taskIds(graph: Graph): Map<string, number[]> {
  let next = 1;
  return new Map(
    graph.components.map(({ name, tasks }) => [name, Array.from({ length: tasks }, () => next++)]),
  );
}
