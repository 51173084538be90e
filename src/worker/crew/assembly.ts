import { buildBlueprint } from '../../api/blueprint.js';
import { TopologyError } from '../../api/errors.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { Launch } from '../../cluster/launch.js';
import type { Submission } from '../../cluster/submission.js';
import { slotName } from '../../cluster/topology-record.js';
import { timedBolts } from '../checkpoints/origins.js';
import type { Plan } from '../coordination/coordinator.js';
import type { Surroundings } from '../executor/surroundings.js';
import { graphDifference } from '../graph-difference.js';
import { suspectOf } from '../process/watchdog.js';
import { ThreadCrew, type Threads } from '../threads/thread-crew.js';
import { componentsOf, type Component } from '../tuples/component.js';
import type { Crew } from './crew.js';
import { Crews } from './crews.js';
import { LocalCrew } from './local-crew.js';

export interface Assembly {
  /** In graph order. */
  readonly components: readonly Component[];
  readonly crew: Crew;
  readonly plan: Plan;
}

export interface Site {
  readonly cluster: Cluster;
  readonly launch: Launch;
  readonly surroundings: Surroundings;
  /** Without them, every executor runs on this thread. */
  readonly threads: Threads | undefined;
}

/** Builds the topology from the user's module, checks that it is the one submitted, and makes its crew. */
export function assemble(exported: unknown, { args, graph, folder }: Submission, site: Site): Assembly {
  const { cluster, launch, surroundings, threads } = site;
  const blueprint = buildBlueprint(exported, args, graph);
  const difference = graphDifference(graph, blueprint.graph);
  if (difference)
    throw new TopologyError(`the graph is not the one submitted: ${difference}; build it from args alone`);

  const components = componentsOf(blueprint);
  const folders = { submitted: folder, code: launch.codeFolder };
  const logBindings = { topology: launch.topology, worker: slotName(launch) };
  const setup = {
    cluster: cluster.name,
    run: launch.run,
    args,
    graph,
    folders,
    logBindings,
    notesFolder: surroundings.notesFolder,
    patienceMs: surroundings.patienceMs,
  };
  const crew = new Crews(
    new LocalCrew(cluster, components, folders, surroundings),
    (name) => threads !== undefined && components.get(name)!.built.spec.thread,
    (name) => new ThreadCrew(suspectOf(components.get(name)!), setup, threads!, cluster.bus, surroundings),
  );
  const ordered = [...components.values()];
  const finishers = ordered.filter(
    ({ built }) =>
      built.kind === 'bolt' &&
      (built.definition.finish !== undefined || built.definition.onTimer !== undefined),
  );
  const checkpoints = { intervalMs: blueprint.checkpointMs, timedBolts: timedBolts(ordered) };
  const plan = {
    finishers: finishers.map(({ rank }) => rank),
    checkpoints: graph.guarantee === 'exactly-once' ? checkpoints : undefined,
  };
  return { components: ordered, crew, plan };
}
