import path from 'node:path';
import type { BuiltBolt, BuiltSpout } from '../../api/blueprint.js';
import { fatal } from '../../api/errors.js';
import { quote } from '../../api/names.js';
import { assetPath } from '../../bundle/load.js';
import { reportOf } from '../../cluster/error-report.js';
import {
  startingPositions,
  type StoredPosition,
  type TopologyRecord,
} from '../../cluster/topology-record.js';
import { AckedSpout } from '../acking/acked-spout.js';
import { positionOf } from '../acking/stored-position.js';
import { CheckpointedBolt } from '../checkpoints/checkpointed-bolt.js';
import { CheckpointedSpout } from '../checkpoints/checkpointed-spout.js';
import { taskName } from '../checkpoints/origins.js';
import { RestorePoint } from '../checkpoints/restore-point.js';
import { BoltTask } from '../executor/bolt-task.js';
import type { Surroundings } from '../executor/surroundings.js';
import type { TaskContext, TaskRunner } from '../executor/task-runner.js';
import type { Component } from '../tuples/component.js';
import type { Resources } from './resources.js';

export interface Folders {
  readonly submitted: string;
  readonly code: string;
}

/** Makes the tasks that start in one generation, from what that generation's record has stored. */
export class TaskMaker {
  /** Set in a checkpointed topology. */
  readonly from: RestorePoint | undefined;
  private readonly topology: TaskContext['topology'];
  private readonly positions: ReadonlyMap<string, StoredPosition>;

  constructor(
    record: TopologyRecord,
    private readonly components: ReadonlyMap<string, Component>,
    private readonly resources: Resources,
    private readonly folders: Folders,
    private readonly surroundings: Surroundings,
  ) {
    const specs = [...components.values()]
      .sort((a, b) => a.taskIds[0]! - b.taskIds[0]!)
      .map(({ built }) => built.spec);
    const graph = structuredClone({ guarantee: surroundings.guarantee, components: specs });
    this.topology = { name: record.name, run: record.run, graph };
    this.positions = new Map(
      startingPositions(record).map((stored) => [taskName(stored.component, stored.index), stored]),
    );
    if (surroundings.guarantee !== 'exactly-once') return;
    this.from = new RestorePoint(surroundings.blobs, record, surroundings.platform.clock);
  }

  make(component: Component, id: number): TaskRunner {
    const { from, surroundings } = this;
    const stored = this.positions.get(taskName(component.name, id - component.taskIds[0]!));
    const context = this.contextOf(component, id, stored);
    if (component.built.kind === 'spout') {
      const spout = component as Component<BuiltSpout>;
      const ended = stored?.ended ?? false;
      if (!from) return new AckedSpout(spout, context, surroundings, ended);
      return new CheckpointedSpout(spout, context, surroundings, ended, from);
    }
    const bolt = component as Component<BuiltBolt>;
    if (!from) return new BoltTask(bolt, context, surroundings);
    return new CheckpointedBolt(bolt, context, surroundings, from, [...this.components.values()]);
  }

  private contextOf(
    { name, taskIds }: Component,
    id: number,
    stored: StoredPosition | undefined,
  ): TaskContext {
    const { clock, log } = this.surroundings.platform;
    const needs = (what: string, setting: string) => (): never => {
      throw fatal(`"${name}" uses task.${what}, which is for a bolt that has ${setting}`);
    };
    const noTimers = needs('timers', 'an onTimer hook');
    return {
      id,
      index: id - taskIds[0]!,
      count: taskIds.length,
      component: name,
      topology: this.topology,
      log: log.child({ component: name, task: id }),
      report: (error) => this.surroundings.report(reportOf(error, { component: name, task: id })),
      position: positionOf(stored),
      now: () => clock.now(),
      use: (resource) => this.resources.use(resource),
      state: needs('state', '"stateful: true"'),
      timers: { set: noTimers, get: noTimers, delete: noTimers, now: noTimers },
      tasksOf: (component) => {
        const ids = this.components.get(component)?.taskIds;
        if (!ids) throw new Error(`the topology has no component named ${quote(component)}`);
        return [...ids];
      },
      resolvePath: (relative) => path.resolve(this.folders.submitted, relative),
      assetPath: (asset) => assetPath(this.folders.code, asset),
    };
  }
}
