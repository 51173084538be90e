import path from 'node:path';
import type { BuiltBolt } from '../../graph/blueprint.js';
import { fatal } from '../../values/errors.js';
import type { Guarantee } from '../../api/graph.js';
import { quote } from '../../values/names.js';
import { assetPath } from '../../bundle/load.js';
import { reportOf } from '../../cluster/error-report.js';
import { startingPositions, type TopologyRecord } from '../../cluster/stores/topology-record.js';
import { positionOf } from '../codec/position.js';
import type { Delivery } from '../delivery/delivery.js';
import { BoltTask } from '../executor/bolt-task.js';
import { SpoutTask } from '../executor/spout-task.js';
import type { TaskContext, TaskRunner } from '../executor/task-runner.js';
import { ComponentMetrics } from '../metrics/component-metrics.js';
import { isSpout, taskName, type Component } from '../model/component.js';
import type { WorkerContext } from '../model/context.js';
import type { Resources } from './resources.js';

/** Makes tasks, each with the `task` that users' hooks are given. */
export class TaskFactory {
  /** By component. */
  readonly metrics: ReadonlyMap<string, ComponentMetrics>;

  constructor(
    private readonly components: ReadonlyMap<string, Component>,
    private readonly guarantee: Guarantee,
    private readonly resources: Resources,
    private readonly delivery: Delivery,
    private readonly context: WorkerContext,
  ) {
    this.metrics = new Map(
      [...components.keys()].map((name) => [name, new ComponentMetrics(name, context.platform.clock)]),
    );
  }

  /** For the tasks that start from what this record has stored. */
  makerFor(record: TopologyRecord): (component: Component, id: number) => TaskRunner {
    const { context, delivery, guarantee } = this;
    const declared = [...this.components.values()].sort((a, b) => a.taskIds[0]! - b.taskIds[0]!);
    const graph = structuredClone({ guarantee, components: declared.map(({ built }) => built.spec) });
    const topology = { name: record.name, run: record.run, graph };
    const positions = new Map(
      startingPositions(record).map((stored) => [taskName(stored.component, stored.index), stored]),
    );
    return (component, id) => {
      const stored = positions.get(taskName(component.name, id - component.taskIds[0]!));
      const task = { ...this.contextOf(component, id), topology, position: positionOf(stored) };
      const metrics = this.metrics.get(component.name)!;
      if (isSpout(component))
        return new SpoutTask(component, task, metrics, context, delivery, stored?.ended ?? false);
      return new BoltTask(component as Component<BuiltBolt>, task, metrics, context, delivery);
    };
  }

  private contextOf(
    { name, taskIds, built }: Component,
    id: number,
  ): Omit<TaskContext, 'topology' | 'position'> {
    const { platform, folders } = this.context;
    const needs = (what: string, setting: string) => (): never => {
      throw fatal(`"${name}" uses task.${what}, which is for a bolt that has ${setting}`);
    };
    const noTimers = needs('timers', 'an onTimer hook');
    return {
      id,
      index: id - taskIds[0]!,
      count: taskIds.length,
      component: name,
      rate: built.rate,
      log: platform.log.child({ component: name, task: id }),
      report: (error) => this.context.report(reportOf(error, { component: name, task: id, reported: true })),
      now: () => platform.clock.now(),
      use: (resource) => this.resources.use(resource),
      state: needs('state', '"stateful: true"'),
      timers: {
        set: noTimers,
        get: noTimers,
        delete: noTimers,
        now: noTimers,
        watermark: noTimers,
        endOfInput: noTimers,
      },
      tasksOf: (component) => {
        const ids = this.components.get(component)?.taskIds;
        if (!ids) throw new Error(`the topology has no component named ${quote(component)}`);
        return [...ids];
      },
      resolvePath: (relative) => path.resolve(folders.submitted, relative),
      assetPath: (asset) => assetPath(folders.code, asset),
    };
  }
}
