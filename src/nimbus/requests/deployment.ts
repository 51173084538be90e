import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../actors/actor-system.js';
import type { Graph } from '../../api/graph.js';
import { quoteAll } from '../../values/names.js';
import { validateGraph } from '../../graph/validate.js';
import { demandOf } from '../../cluster/demand.js';
import type { CodeRequest, StartingPoint, SubmitRequest } from '../../cluster/messages/nimbus.js';
import type { Submission } from '../../cluster/stores/submission.js';
import {
  DEFAULT_DRAIN_LIMIT_MS,
  isResumable,
  type Placement,
  type StoredPosition,
  type TopologyRecord,
  type Version,
} from '../../cluster/stores/topology-record.js';
import { created, deploying, movePlanned, resumed, startingFrom } from '../../cluster/transitions.js';
import { decodeJson, encodeJson } from '../../transport/codec.js';
import { checkRunning, checkNoMove, noSuchTopology } from './commands.js';
import { isRetiring } from '../scheduling/health.js';
import { type SchedulingContext } from '../scheduling/moves.js';
import { checkRecordFits } from './record-size.js';
import { checkReleaseOrder, isReleased, releaseOf } from './release-order.js';
import { checkTimeCanGoBack, droppedBy } from './rewind.js';
import { reschedule } from '../scheduling/rescheduler.js';
import { dealTasks, executorsOn, renumbered } from '../scheduling/dealing.js';
import { schedule } from '../scheduling/scheduler.js';
import { checkPlaced, shortageOf } from '../scheduling/shortage.js';
import { checkNoSpoutReplaced, compatibleGraph } from './update-compatibility.js';

/** What a submit or an update has to do, given what already runs under the name. */
export type Deployment =
  | { readonly action: 'none' }
  | ({ readonly action: 'create' | 'update' | 'resume'; readonly graph: Graph } & Omit<
      Version,
      'submission'
    >);
export type Rollout = Exclude<Deployment, { action: 'none' }>;

/** `current` is the record's submission, and `contents` the digest of the request's code. Throws a Refusal. */
export function planDeployment(
  record: TopologyRecord | undefined,
  current: Submission | undefined,
  request: CodeRequest,
  contents: string,
): Deployment {
  const { name, graph, rewind, dropState } = request;
  checkReleaseOrder(record, request);
  const spouts = graph.components.filter(({ kind }) => kind === 'spout').map((spout) => spout.name);
  const unknown = rewind?.find((spout) => !spouts.includes(spout));
  if (unknown)
    throw new Refusal(`topology "${name}" has no spout "${unknown}" to rewind; it has ${quoteAll(spouts)}`);
  const submit = request.type === 'submit' ? request : undefined;
  const continueRun = (action: 'update' | 'resume'): Rollout => {
    if (!current)
      throw new Refusal(
        `the submission of topology "${name}" cannot be read: kill it, and submit it with --fresh`,
      );
    checkNoSpoutReplaced(record!, current.graph, graph, rewind);
    checkTimeCanGoBack(current.graph, record!.positions, request);
    const next = compatibleGraph(record!, current.graph, graph, dropState);
    return carriedOver(action, record!, current.graph, next, submit?.resize ? submit.workers : undefined);
  };
  const asksForNothingNew = (): boolean =>
    isUnchanged(current, request, contents) && (!submit?.release || isReleased(record!, request));

  if (!submit) {
    if (!record) throw noSuchTopology(name);
    checkRunning(record);
    checkNoMove(record);
    return continueRun('update');
  }
  if (record?.wanted === 'killed' && record.remains !== 'kept')
    throw new Refusal(`topology "${name}" is still being killed: submit it again once it is gone`);
  if (record && !record.outcome && isReleased(record, request)) return { action: 'none' };
  if (submit.from) return fromSavepoint(record, submit, submit.from);
  if (record && !record.outcome) {
    if (!submit.update)
      throw new Refusal(
        `topology "${name}" is already running: give --update to replace its code, kill it first, or use another name`,
      );
    // Unchanged code keeps the task counts that it has, whatever would stand in the way of other code.
    const same = asksForNothingNew() && !record.move?.update && !record.fallback;
    const executors = record.parallelism.reduce((sum, { executors }) => sum + executors, 0);
    if (same && (!submit.resize || Math.min(submit.workers, executors) === record.wantedWorkers))
      return { action: 'none' };
    checkNoMove(record);
    return continueRun('update');
  }
  if (record && isResumable(record) && submit.start !== 'fresh') {
    if (submit.update || submit.start === 'resume') return continueRun('resume');
    throw new Refusal(
      `topology "${name}" ${record.outcome!.kind === 'failed' ? 'failed' : 'was killed'}, and its checkpoint is kept: give --resume to go on from it, or --fresh to discard it`,
    );
  }
  if (submit.start === 'resume' && !submit.update)
    throw new Refusal(`there is no checkpoint of topology "${name}" to resume from: leave out --resume`);
  const isDone = record?.outcome?.kind === 'completed' && asksForNothingNew();
  return submit.update && isDone ? { action: 'none' } : firstRollout(submit);
}

/** Whether the request asks for just what `current` is: the same code, args, folder and graph. */
export function isUnchanged(
  current: Submission | undefined,
  request: CodeRequest,
  contents: string,
): boolean {
  return (
    !request.rewind &&
    !request.dropState &&
    current?.contents === contents &&
    current.folder === request.folder &&
    isDeepStrictEqual(current.args, request.args) &&
    isDeepStrictEqual(current.graph, decodeJson(encodeJson(withCountsOf(current, request.graph))))
  );
}

/** The record with the change begun. `ids` are those of the stored submission, and of a run should one be needed. */
export function deployed(
  record: TopologyRecord | undefined,
  request: CodeRequest,
  { action, graph, parallelism, wantedWorkers }: Rollout,
  { submission, ...run }: Pick<TopologyRecord, 'run' | 'submission' | 'submittedAt' | 'epoch'>,
  { health, allocations, moveId }: Omit<SchedulingContext, 'graph'>,
): TopologyRecord {
  const { id, name, rewind, drainLimitMs = DEFAULT_DRAIN_LIMIT_MS } = request;
  const dropState = droppedBy(request);
  const release = releaseOf(request);
  const version = { submission, parallelism, wantedWorkers, release };
  const current = record && action === 'update' ? renumbered(record.workers, graph) : [];
  const executors = dealTasks(graph, parallelism, current);
  const available = allocations.hostsAvailableTo(name);
  const demand = demandOf(graph);
  const shortageIn = (workers: readonly Placement[]): string | undefined =>
    workers.length === 0 ? shortageOf(executors, wantedWorkers, available, demand) : undefined;
  if (!record || action === 'create') {
    const workers = schedule(executors, wantedWorkers, available, demand);
    const first = { ...created({ name, ...run }, version, workers), shortage: shortageIn(workers) };
    const from = request.type === 'submit' && request.from;
    if (!from) return first;
    const isKept = ({ component, index }: StoredPosition): boolean =>
      !rewind?.includes(component) &&
      graph.components.some(({ name, tasks }) => name === component && index < tasks);
    return startingFrom(first, { ...from, positions: from.positions.filter(isKept) }, dropState ?? []);
  }
  const noted = deploying(
    record,
    { request: id, action, release: release?.id, rewind, dropState },
    drainLimitMs,
  );
  if (action === 'resume') {
    const workers = schedule(executors, wantedWorkers, available, demand);
    return { ...resumed(noted, version, workers, run.submittedAt), shortage: shortageIn(workers) };
  }
  const staying = wantedWorkers < record.workers.length ? 'open' : 'keep';
  const workers = reschedule({
    current,
    executors,
    workers: wantedWorkers,
    available,
    demand,
    pinned: new Set(),
    reluctant: new Set(),
    slotPolicy: (slot) => (isRetiring(health, slot) ? 'vacate' : staying),
  });
  const shortage = shortageIn(workers);
  checkPlaced(record, workers, demand, shortage);
  return movePlanned({ ...noted, shortage }, { id: moveId, workers, update: version });
}

function fromSavepoint(
  record: TopologyRecord | undefined,
  submit: SubmitRequest,
  from: StartingPoint,
): Rollout {
  const { name, graph, rewind, dropState, start } = submit;
  if (record && !record.outcome)
    throw new Refusal(`topology "${name}" is already running: kill it first, or use another name`);
  if (record && isResumable(record) && start !== 'fresh')
    throw new Refusal(
      `a checkpoint of topology "${name}" is kept: give --fresh to discard it for the savepoint, or use another name`,
    );
  const past = {
    name,
    positions: from.positions,
    started: true,
    outcome: { kind: 'killed' },
    isSavepoint: true,
  } as const;
  checkNoSpoutReplaced(past, from.graph, graph, rewind);
  checkTimeCanGoBack(from.graph, from.positions, submit);
  const next = compatibleGraph(past, from.graph, graph, dropState);
  validateGraph(next);
  return firstRollout({ ...submit, graph: next });
}

function firstRollout({ graph, workers }: SubmitRequest): Rollout {
  const parallelism = graph.components.map((spec) => ({
    component: spec.name,
    executors: executorsOn(workers, spec),
  }));
  return sized('create', graph, parallelism, workers);
}

/** The plan for an update or a resume. A component keeps its rebalanced parallelism unless the new code changes it. */
function carriedOver(
  action: Rollout['action'],
  record: TopologyRecord,
  old: Graph,
  graph: Graph,
  workers = record.wantedWorkers,
): Rollout {
  validateGraph(graph);
  const actual = new Map(record.parallelism.map(({ component, executors }) => [component, executors]));
  const declared = new Map(
    old.components.map((spec) => [spec.name, executorsOn(record.wantedWorkers, spec)]),
  );
  const parallelism = graph.components.map((spec) => {
    const executors = executorsOn(workers, spec);
    const isSame = declared.get(spec.name) === executors;
    return {
      component: spec.name,
      executors: isSame ? Math.min(actual.get(spec.name)!, spec.tasks) : executors,
    };
  });
  return sized(action, graph, parallelism, workers);
}

function sized(
  action: Rollout['action'],
  graph: Graph,
  parallelism: Version['parallelism'],
  workers: number,
): Rollout {
  const executors = dealTasks(graph, parallelism);
  const wantedWorkers = Math.min(workers, executors.length);
  checkRecordFits(graph, executors, wantedWorkers);
  return { action, graph, parallelism, wantedWorkers };
}

function withCountsOf(current: Submission | undefined, graph: Graph): Graph {
  const counts = new Map(current?.graph.components.map(({ name, tasks }) => [name, tasks]));
  const components = graph.components.map((component) =>
    component.defaultTasks
      ? { ...component, tasks: counts.get(component.name) ?? component.tasks }
      : component,
  );
  return { ...graph, components };
}
