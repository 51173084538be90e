import type { ComponentSpec } from '../../api/graph.js';
import { sum } from '../../values/sum.js';
import type { Measurements } from './measurements.js';
import type { Totals } from './totals.js';

/** What a topology is made of, and how it is run. */
export type Makeup = Pick<Totals, 'components' | 'served'>;

/**
 * The executors, by component, that scaling to this many workers gives: one in each worker, as far as the tasks go.
 * Executors in one worker share its event loop, so more would gain nothing.
 */
export function parallelismOn(workers: number, specs: readonly ComponentSpec[]): Record<string, number> {
  return Object.fromEntries(specs.filter(scales).map(({ name, tasks }) => [name, Math.min(workers, tasks)]));
}

/** A count of threads or of reservations is the user's choice, and some tasks lose what they hold if they move. */
function scales({ elastic, thread, needs, finishes, kind, rewindable }: ComponentSpec): boolean {
  return elastic === true || !(thread || needs || finishes || (kind === 'spout' && !rewindable));
}

/** What one component takes of event loops. 1 is the whole of one. */
interface Cost {
  readonly spec: ComponentSpec;
  readonly executors: number;
  /** Whether its executors would follow the workers. */
  readonly follows: boolean;
  readonly total: number;
  readonly heaviestTask: number;
}

/** Predicts how busy the busiest worker would be, if the measured work were spread over other numbers of workers. */
export class LoadModel {
  /** More would be left without an executor. */
  readonly mostWorkers: number;
  private readonly costs: readonly Cost[];
  private readonly total: number;

  constructor(
    private readonly measured: Measurements,
    { components: specs, served }: Makeup,
    { withThreads }: { withThreads: boolean },
  ) {
    const all = specs.map((spec, index): Cost => {
      const shares = measured.tasks.flatMap(({ component, running }) =>
        component === spec.name ? running : [],
      );
      const { executors } = measured.components[index]!;
      // A new replica gets executors only of the components that ask for one in each worker.
      const follows = served ? spec.elastic === true : scales(spec);
      return { spec, executors, follows, total: sum(shares), heaviestTask: Math.max(0, ...shares) };
    });
    this.mostWorkers = sum(all.map(({ spec, executors, follows }) => (follows ? spec.tasks : executors)));
    this.costs = all.filter(({ spec }) => withThreads || !spec.thread);
    // The loops also do what no task is charged for, such as I/O. That is taken to spread evenly.
    const loops = measured.workers.map(({ loop = 0 }) => loop);
    this.total = sum(loops) + sum(this.costs.map(({ spec, total }) => (spec.thread ? total : 0)));
  }

  /** With today's workers and executors. */
  get peakNow(): number {
    return this.peak(this.measured.workers.length, ({ executors }) => executors);
  }

  peakOn(workers: number): number {
    return this.peak(workers, (cost) => executorsAfter(workers, cost));
  }

  /** The component that takes the most of one worker, however many there are. */
  get narrowest(): Pick<Cost, 'spec' | 'executors' | 'follows'> | undefined {
    const piece = (cost: Cost): number =>
      largestPiece(cost, this.mostWorkers, executorsAfter(this.mostWorkers, cost));
    return this.costs.toSorted((a, b) => piece(b) - piece(a))[0];
  }

  /** An even share of all the work, and on top of it the largest piece that does not divide. */
  private peak(workers: number, executorsOf: (cost: Cost) => number): number {
    const excesses = this.costs.map(
      (cost) => largestPiece(cost, workers, executorsOf(cost)) - cost.total / workers,
    );
    return this.total / workers + Math.max(0, ...excesses);
  }
}

function executorsAfter(workers: number, { spec, executors, follows }: Cost): number {
  return follows ? Math.min(workers, spec.tasks) : executors;
}

/** What a component takes of the worker that has the most of it. */
function largestPiece(
  { spec: { tasks }, total, heaviestTask }: Cost,
  workers: number,
  executors: number,
): number {
  const together = Math.ceil(executors / workers) * Math.ceil(tasks / executors);
  return Math.max(heaviestTask, total * Math.min(1, together / tasks));
}
