import type { Task } from '../../api/task.js';
import type { OwnMetrics } from '../../worker/metrics/own-metrics.js';

/** By name: a counter's or gauge's value, or what a histogram has been given. */
export type MetricValues = Record<string, number | { count: number; sum: number }>;

/** Keeps hold of the tasks' own metrics, so that a test can read them even after the tasks have closed. */
export class KeptMetrics {
  private readonly tasks = new Map<number, Task>();

  keep(task: Task): void {
    this.tasks.set(task.id, task);
  }

  /** Summed over the component's tasks. */
  of(component: string): MetricValues {
    const values = new Map<string, MetricValues[string]>();
    const own = [...this.tasks.values()].filter((task) => task.component === component);
    for (const metric of own.flatMap(({ metrics }) => (metrics as OwnMetrics).read())) {
      const before = values.get(metric.name);
      if (metric.kind === 'histogram') {
        const { count = 0, sum = 0 } = typeof before === 'object' ? before : {};
        values.set(metric.name, { count: count + metric.values.count, sum: sum + metric.values.sum });
      } else values.set(metric.name, Number(before ?? 0) + metric.value);
    }
    return Object.fromEntries(values);
  }
}
