import type { Process } from '../world/process.js';

/** One life of a task, from its `open` or `prepare` to its closing or its process's death. */
export interface Owner {
  readonly name: string;
  readonly component: string;
  readonly task: number;
  readonly index: number;
  readonly process: Process;
  open: boolean;
}

/** One emit. Ids rise in the order of emitting. */
export interface Tuple {
  readonly id: number;
  readonly sender: Owner;
  /** The bolts that must process it; for an `all` grouping, each of their tasks. */
  readonly readers: readonly string[];
  readonly parents: readonly Tuple[];
  readonly executions: Execution[];
  /** The readers whose dead letter for it is in the store. */
  readonly buriedBy: Set<string>;
  /** Which of its spout task's numbers it is. */
  number?: number;
  /** How often a bolt has failed it, or a tuple that came of it. */
  fails: number;
  /** How many of those met a limit of attempts, in the bolt that failed it or the one that sent it. */
  countedFails: number;
  /** The generation it was emitted in, unless the workers were changing. */
  readonly generation: number | undefined;
  /** Emitted by a call that then threw. */
  discarded?: boolean;
  done?: boolean;
}

/** One call of `execute`. */
export interface Execution {
  readonly tuple: Tuple;
  readonly owner: Owner;
  readonly reader: string;
  readonly children: Tuple[];
  outcome?: 'processed' | 'threw' | 'rejected' | 'failed';
}

/** Whether every reader has made a dead letter of it, or has processed it and all that came of that. */
export function isDone(tuple: Tuple): boolean {
  return (tuple.done ||= tuple.readers.every(
    (reader) =>
      tuple.buriedBy.has(reader) ||
      tuple.executions.some(
        (execution) =>
          execution.reader === reader &&
          execution.outcome === 'processed' &&
          execution.children.every(isDone),
      ),
  ));
}

export function noteFail(tuple: Tuple, counted: boolean, isLimited: (sender: Owner) => boolean): void {
  tuple.fails++;
  if (counted || isLimited(tuple.sender)) tuple.countedFails++;
  for (const parent of tuple.parents) noteFail(parent, counted, isLimited);
}
