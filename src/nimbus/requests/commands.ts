import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../actors/actor-system.js';
import type { Graph } from '../../api/graph.js';
import { MAX_WORKERS } from '../../values/limits.js';
import { quote, quoteAll } from '../../values/names.js';
import { checkCount } from '../../values/count.js';
import { checkParallelism } from '../../graph/validate.js';
import type { CodeRequest, NimbusRequest, RebalanceRequest } from '../../cluster/messages/nimbus.js';
import {
  DEFAULT_DRAIN_LIMIT_MS,
  howToRestart,
  type TopologyRecord,
} from '../../cluster/stores/topology-record.js';
import { parallelismOn } from '../../cluster/metrics/load-model.js';
import { autoscaleAfresh, commanded, killing, movePlanned } from '../../cluster/transitions.js';
import { autoscaleWithin } from '../scaling/bounds.js';
import { withinBounds } from '../scaling/policy.js';
import { isRetiring } from '../scheduling/health.js';
import { pinnedBolts, unrewindableSpouts, type SchedulingContext } from '../scheduling/moves.js';
import { checkRecordFits } from './record-size.js';
import { movedComponents, reschedule } from '../scheduling/rescheduler.js';
import { dealTasks, executorsOn } from '../scheduling/dealing.js';
import { placed } from '../scheduling/scheduler.js';
import { checkPlaced, shortageOf } from '../scheduling/shortage.js';
import type { AvailableHost } from '../scheduling/slot-choice.js';

export type Command = Exclude<NimbusRequest, CodeRequest>;

export function noSuchTopology(name: string): Refusal {
  return new Refusal(`there is no topology "${name}": see "natstorm list" for those there are`);
}

/** The record with a command applied. Throws a Refusal or a TopologyError if it cannot be. */
export function applyCommand(
  record: TopologyRecord,
  command: Command,
  context: SchedulingContext,
): TopologyRecord {
  if (command.type !== 'kill') checkRunning(record);
  switch (command.type) {
    case 'activate':
      return commanded(record, 'active', record.drainLimitMs);
    case 'deactivate':
      return commanded(record, 'inactive', command.drainLimitMs);
    case 'kill':
      return killing(record, command.purge, command.drainLimitMs);
    case 'log-level':
      return { ...record, logLevel: command.level };
    case 'rebalance':
      if (record.release && (command.workers !== undefined || typeof command.autoscale === 'object'))
        throw new Refusal(
          `the workers of topology "${record.name}" follow its replicas: start or stop a replica`,
        );
      return rebalancedInBounds(record, command, context);
  }
}

export function checkRunning(record: TopologyRecord): void {
  const { name, wanted, outcome, remains } = record;
  const remedy = howToRestart(record);
  if (wanted === 'killed')
    throw new Refusal(`topology "${name}" ${remains === 'kept' ? 'was' : 'is being'} killed: ${remedy}`);
  if (outcome) throw new Refusal(`topology "${name}" has ${outcome.kind}: ${remedy}`);
}

/** Refuses while a rebalance, an update or a resume is under way. */
export function checkNoMove({ name, move, fallback }: TopologyRecord): void {
  if (!move && !fallback) return;
  const busy = move && !move.update ? 'rebalanced' : fallback?.outcome ? 'resumed' : 'updated';
  throw new Refusal(`topology "${name}" is already being ${busy}: wait for that to end`);
}

function graphOf({ name }: TopologyRecord, { graph }: SchedulingContext): Graph {
  if (graph) return graph;
  throw new Refusal(`the submission of topology "${name}" cannot be read: kill it and submit it again`);
}

/** Sets or keeps the bounds of autoscaling. New bounds alone move nothing, unless the workers are outside them. */
function rebalancedInBounds(
  record: TopologyRecord,
  { autoscale: bounds, ...request }: RebalanceRequest,
  context: SchedulingContext,
): TopologyRecord {
  const graph = graphOf(record, context);
  const kept = autoscaleAfresh(record.autoscale);
  const autoscale = bounds === 'off' ? undefined : bounds ? autoscaleWithin(bounds, record, graph) : kept;
  const next = { ...record, autoscale };
  const asked = request.workers ?? record.wantedWorkers;
  const workers = autoscale ? withinBounds(asked, autoscale) : asked;
  if (autoscale && workers !== asked && request.workers !== undefined) {
    throw new Refusal(
      `topology "${record.name}" is autoscaled from ${autoscale.min} to ${autoscale.max} workers, so it cannot have ${asked}: change that with --autoscale MIN..MAX or --autoscale off`,
    );
  }
  const resizes = request.workers !== undefined || workers !== asked;
  if (bounds && !resizes && !request.parallelism) return next;
  if (!autoscale || !resizes) return rebalanced(next, request, context);
  const parallelism = { ...parallelismOn(workers, graph.components), ...request.parallelism };
  return rebalanced(next, { ...request, workers, parallelism }, context);
}

/** Plans a move. With `limits`, the autoscaler moves less, and onto fewer slots, than an operator may. */
export function rebalanced(
  record: TopologyRecord,
  request: Pick<RebalanceRequest, 'workers' | 'parallelism' | 'drainLimitMs'>,
  context: SchedulingContext,
  limits?: { pinned: Set<string>; available: readonly AvailableHost[] },
): TopologyRecord {
  const { health, allocations, moveId } = context;
  const { name } = record;
  checkNoMove(record);
  const graph = graphOf(record, context);

  const pinned = limits?.pinned ?? pinnedBolts(record, graph);
  const asked = new Map(Object.entries(request.parallelism ?? {}));
  for (const [component, executors] of asked) {
    const spec = graph.components.find((candidate) => candidate.name === component);
    if (!spec) {
      const known = quoteAll(graph.components.map((candidate) => candidate.name));
      throw new Refusal(`topology "${name}" has no component ${quote(component)}; it has ${known}`);
    }
    checkParallelism(spec, executors);
    const changes = record.parallelism.some(
      (now) => now.component === component && now.executors !== executors,
    );
    if (changes && spec.thread && pinned.has(component)) {
      throw new Refusal(
        `this would move tasks of bolt "${component}" between threads, and it has a finish hook and would lose what it has gathered: keep its parallelism, or submit the topology again`,
      );
    }
  }
  const askedWorkers = checkCount(
    'the number of workers',
    request.workers ?? record.wantedWorkers,
    MAX_WORKERS,
  );
  for (const spec of request.workers === undefined ? [] : graph.components)
    if (spec.elastic && !asked.has(spec.name)) asked.set(spec.name, executorsOn(askedWorkers, spec));
  const parallelism = record.parallelism.map(({ component, executors }) => ({
    component,
    executors: asked.get(component) ?? executors,
  }));
  const executors = dealTasks(graph, parallelism, record.workers);
  const wantedWorkers = Math.min(askedWorkers, executors.length);
  checkRecordFits(graph, executors, wantedWorkers);

  const available = limits?.available ?? allocations.hostsAvailableTo(name);
  const demand = allocations.demandOf(record);
  const workers = reschedule({
    current: record.workers,
    executors,
    workers: wantedWorkers,
    available,
    demand,
    pinned,
    reluctant: unrewindableSpouts(graph),
    slotPolicy: (slot) => (isRetiring(health, slot) ? 'vacate' : 'open'),
  });
  const shortage = workers.length === 0 ? shortageOf(executors, wantedWorkers, available, demand) : undefined;
  checkPlaced(record, workers, demand, shortage);
  const movedBolt = [...movedComponents(record.workers, workers)].find((component) => pinned.has(component));
  if (movedBolt) {
    throw new Refusal(
      `this would move bolt "${movedBolt}", which has a finish hook and would lose what it has gathered: keep its parallelism and the workers it is on, or submit the topology again`,
    );
  }

  const resized = { ...record, wantedWorkers, parallelism, shortage };
  const current = record.workers.map((worker) => placed(worker, worker.executors));
  if (isDeepStrictEqual(workers, current)) return resized;
  const [reopened] = graph.guarantee === 'exactly-once' ? pinned : [];
  if (reopened) {
    throw new Refusal(
      `a move reopens every task of a checkpointed topology, and bolt "${reopened}" has a finish hook and would lose what it has gathered: keep that in task.state, and submit the topology again`,
    );
  }
  return movePlanned(
    { ...resized, drainLimitMs: request.drainLimitMs ?? DEFAULT_DRAIN_LIMIT_MS },
    { id: moveId, workers },
  );
}
