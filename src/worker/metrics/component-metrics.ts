import type { Counts } from '../../cluster/stores/heartbeats.js';
import type { Clock } from '../../platform/clock.js';
import { Taps } from './taps.js';
import { TaskMeter } from './task-meter.js';

/** One component's meters and taps. They outlast its tasks, which a rollback makes anew. */
export class ComponentMetrics {
  readonly taps = new Taps();
  private readonly meters = new Map<number, TaskMeter>();

  constructor(
    private readonly component: string,
    private readonly clock: Clock,
  ) {}

  get counts(): Counts {
    const total = (what: 'emitted' | 'executed' | 'replayed'): number =>
      [...this.meters.values()].reduce((sum, meter) => sum + meter[what], 0);
    const { component } = this;
    return { component, emitted: total('emitted'), executed: total('executed'), replayed: total('replayed') };
  }

  meterOf(task: number): TaskMeter {
    if (!this.meters.has(task)) this.meters.set(task, new TaskMeter(this.clock));
    return this.meters.get(task)!;
  }
}
