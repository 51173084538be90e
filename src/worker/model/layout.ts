import type { ExecutorAssignment, Placement } from '../../cluster/stores/topology-record.js';

/** Links grow with the square of the executors, and those in one event loop gain nothing by links of their own. */
const MOST_APART = 4;

/** What one Executor runs: an assigned executor, or several of them together. */
export interface Share extends ExecutorAssignment {
  readonly executors: number;
}

/** Of one worker's executors. Past a few of a component, they are folded together, unless they have threads. */
export function sharesOf(
  assigned: readonly ExecutorAssignment[],
  hasThread: (component: string) => boolean,
): Share[] {
  const shares = new Map<string, Share>();
  const seen = new Map<string, number>();
  for (const { component, tasks } of assigned) {
    const index = seen.get(component) ?? 0;
    seen.set(component, index + 1);
    const key = `${component} ${hasThread(component) ? index : index % MOST_APART}`;
    const share = shares.get(key) ?? { tasks: [], executors: 0 };
    shares.set(key, { component, tasks: [...share.tasks, ...tasks], executors: share.executors + 1 });
  }
  return [...shares.values()];
}

/** Where every task runs in one generation, as one worker sees it. */
export class Layout {
  private readonly executorOfTask = new Map<number, number>();
  private readonly executorsOfComponent = new Map<string, number[]>();
  private readonly localTasks: ReadonlySet<number>;

  /** `localTask` is any task of this worker. */
  constructor(
    placements: readonly Placement[],
    localTask: number,
    hasThread: (component: string) => boolean,
  ) {
    for (const { component, tasks } of placements.flatMap(({ executors }) =>
      sharesOf(executors, hasThread),
    )) {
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
