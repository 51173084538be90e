import type { Placement } from '../cluster/topology-record.js';

/** Where every task runs in one generation, as one worker sees it. */
export class Layout {
  private readonly executorOfTask = new Map<number, number>();
  private readonly executorsOfComponent = new Map<string, number[]>();
  private readonly localTasks: ReadonlySet<number>;

  /** `localTask` is any task of this worker. */
  constructor(placements: readonly Placement[], localTask: number) {
    for (const { component, tasks } of placements.flatMap(({ executors }) => executors)) {
      const id = tasks[0]!;
      for (const task of tasks) this.executorOfTask.set(task, id);
      const executors = this.executorsOfComponent.get(component);
      if (executors) executors.push(id);
      else this.executorsOfComponent.set(component, [id]);
    }
    const tasksOf = ({ executors }: Placement): number[] => executors.flatMap(({ tasks }) => tasks);
    this.localTasks = new Set(placements.map(tasksOf).find((tasks) => tasks.includes(localTask)));
  }

  executorOf(task: number): number {
    return this.executorOfTask.get(task)!;
  }

  executorsOf(component: string): readonly number[] {
    return this.executorsOfComponent.get(component)!;
  }

  isLocal(task: number): boolean {
    return this.localTasks.has(task);
  }
}
