import { Refusal } from '../../actors/actor-system.js';
import type { ComponentSpec, Graph, InputSpec } from '../../api/graph.js';
import { quoteAll } from '../../values/names.js';
import type { DroppedState } from '../../cluster/stores/manifest.js';
import { hasAllInputEnded, type TopologyRecord } from '../../cluster/stores/topology-record.js';

/** What new code has to go on from: a run's record, or the like of one for a savepoint. */
type Past = Pick<TopologyRecord, 'name' | 'positions' | 'started' | 'outcome' | 'stateFolder' | 'release'> & {
  readonly isSavepoint?: boolean;
};

/**
 * The graph that takes over from `old`: `next`, with the old task counts in place of default ones. Throws a
 * Refusal if it could not go on from what the run has stored.
 */
export function compatibleGraph(
  record: Past,
  old: Graph,
  next: Graph,
  dropState: readonly DroppedState[] = [],
): Graph {
  const isDropped = (name: string): boolean =>
    dropState.some(({ component, store }) => component === name && !store);
  const oldByName = new Map(old.components.map((component) => [component.name, component]));
  const ended = new Set(record.positions.filter(({ ended }) => ended).map(({ component }) => component));
  const isFixed = ({ name, stateful, rewindable }: ComponentSpec): boolean =>
    (stateful && !isDropped(name)) || rewindable || ended.has(name);
  const components = next.components.map((component) => {
    const before = oldByName.get(component.name);
    if (before?.kind !== component.kind || !component.defaultTasks) return component;
    return { ...component, tasks: isFixed(before) ? before.tasks : Math.max(before.tasks, component.tasks) };
  });

  const nextByName = new Map(components.map((component) => [component.name, component]));
  const objections = old.components.flatMap((before) => {
    const after = nextByName.get(before.name);
    return [
      before.finishes && record.started && finishResultLost(record, before, after),
      before.stateful && !isDropped(before.name) && stateOrphaned(before, after),
      before.kind === 'spout' && after && isFixed(before) && positionsOrphaned(before, after),
    ];
  });
  const objection =
    objections.find(Boolean) || (old.guarantee === 'exactly-once' && checkpointsBroken(record, old, next));
  if (!objection) return { ...next, components };
  throw new Refusal(
    `topology "${record.name}" cannot go on with this code: ${objection}, or ${howToStartOver(record)}`,
  );
}

function howToStartOver({ isSavepoint, stateFolder, release }: Past): string {
  if (isSavepoint) return 'leave out --from';
  if (release) return 'kill the topology with --purge';
  return `${stateFolder === undefined ? 'kill the topology and submit it' : 'start over'} with --fresh`;
}

function finishResultLost(
  { outcome }: Past,
  { name }: ComponentSpec,
  after: ComponentSpec | undefined,
): string | false {
  if (outcome)
    return after !== undefined && `bolt "${name}" has lost what it had gathered for finish; remove it`;
  return `bolt "${name}" has a finish hook and is not stateful, so it would lose what it has gathered; let it complete`;
}

/** A spout under a new name has no position, so it would read the old one's input again, or pass some over. */
export function checkNoSpoutReplaced(
  { name: topology, positions }: Past,
  old: Graph,
  next: Graph,
  rewind: readonly string[] = [],
): void {
  const onlyIn = (graph: Graph, other: Graph): string[] =>
    graph.components
      .filter(({ name, rewindable }) => rewindable && !other.components.some((own) => own.name === name))
      .map(({ name }) => name);
  const removed = onlyIn(old, next).find((name) => positions.some(({ component }) => component === name));
  const added = onlyIn(next, old).find((name) => !rewind.includes(name));
  if (!removed || !added) return;
  throw new Refusal(
    `topology "${topology}" cannot go on with this code: spout "${added}" would not go on from where "${removed}" is; keep the old name, or give --rewind ${added} to have it start as in a new run`,
  );
}

function stateOrphaned(before: ComponentSpec, after: ComponentSpec | undefined): string | false {
  const orphans = (cause: string, remedy: string): string =>
    `the stateful bolt "${before.name}" ${cause}, which would orphan its state; ${remedy}, let go of that with --drop-state ${before.name}`;
  if (!after) return orphans('is removed', 'keep it');
  if (!after.stateful) return orphans('is no longer stateful', 'keep it stateful');
  const resized = resizing(before, after);
  if (resized) return orphans(...resized);
  for (const input of before.inputs) {
    const same = after.inputs.filter((other) => isSameSource(input, other));
    // An input may come from elsewhere now, as when a step is put before the bolt.
    const added = after.inputs.filter((other) => !before.inputs.some((own) => isSameSource(own, other)));
    const keys = (same.length > 0 ? same : added).map((candidate) => keyOf(candidate, after));
    const key = keyOf(input, before);
    if (keys.length > 0 && !keys.includes(key))
      return orphans(`would have its key changed from ${key} to ${keys[0]}`, 'keep its grouping');
  }
  return false;
}

function positionsOrphaned(before: ComponentSpec, after: ComponentSpec): string | false {
  const orphans = (cause: string, remedy: string): string =>
    `spout "${before.name}" ${cause}, which would orphan its positions; ${remedy}, rename it and give --rewind to have it start over`;
  if (before.rewindable && !after.rewindable) return orphans('no longer has a position', 'keep that');
  const resized = after.kind === 'spout' && resizing(before, after);
  return resized && orphans(...resized);
}

function resizing({ tasks }: ComponentSpec, after: ComponentSpec): [cause: string, remedy: string] | false {
  const needed = Math.max(after.tasks, after.parallelism);
  const remedy = after.defaultTasks ? `keep its parallelism within ${tasks}` : `give it "tasks: ${tasks}"`;
  return needed !== tasks && [`would have its task count changed from ${tasks} to ${needed}`, remedy];
}

function checkpointsBroken({ positions }: Past, old: Graph, next: Graph): string | false {
  if (next.guarantee !== 'exactly-once')
    return `its guarantee would change from exactly-once to ${next.guarantee}, which would orphan its checkpoint; keep the guarantee`;
  const spouts = ({ components }: Graph): string[] =>
    components.filter(({ kind }) => kind === 'spout').map(({ name }) => name);
  const known = new Set(spouts(old));
  const added = spouts(next).find((name) => !known.has(name));
  // A bolt that has run `finish` does not run it again, so further input would be missing from its result.
  const finishing = hasAllInputEnded(positions);
  return (
    finishing &&
    added !== undefined &&
    `its input has ended and its bolts are finishing, so spout "${added}" comes too late; leave it out`
  );
}

function isSameSource(a: InputSpec, b: InputSpec): boolean {
  return a.name === b.name && a.from === b.from && a.stream === b.stream;
}

/** Describes what decides which task, and so which state, a tuple goes to. */
function keyOf({ grouping, fields = [] }: InputSpec, { tasks }: ComponentSpec): string {
  if (fields.length > 0) return `${grouping}(${quoteAll(fields)})`;
  return tasks === 1 || grouping === 'shuffle' || grouping === 'localOrShuffle' ? 'none' : grouping;
}
