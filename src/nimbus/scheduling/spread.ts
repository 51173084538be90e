import type { ExecutorAssignment } from '../../cluster/stores/topology-record.js';

interface Share {
  /** How many of the component's executors every worker gets. */
  readonly each: number;
  extrasLeft: number;
  readonly held: Map<number, number>;
}

/** Every worker gets an equal share of each component. What does not divide, the extras, is evened out overall. */
export class Spread {
  readonly assigned: ExecutorAssignment[][];
  private readonly shares = new Map<string, Share>();
  private readonly extras: number[];
  private readonly extrasEach: number;
  /** How many more workers may take one extra beyond `extrasEach`. */
  private overflowsLeft: number;

  constructor(executors: readonly ExecutorAssignment[], workers: number) {
    this.assigned = Array.from({ length: workers }, () => []);
    this.extras = this.assigned.map(() => 0);
    let extras = 0;
    for (const [component, { length }] of byComponent(executors)) {
      this.shares.set(component, {
        each: Math.floor(length / workers),
        extrasLeft: length % workers,
        held: new Map(),
      });
      extras += length % workers;
    }
    this.extrasEach = Math.floor(extras / workers);
    this.overflowsLeft = extras % workers;
  }

  hasRoom({ component }: ExecutorAssignment, worker: number): boolean {
    const { each, extrasLeft, held } = this.shares.get(component)!;
    const count = held.get(worker) ?? 0;
    if (count !== each) return count < each;
    return extrasLeft > 0 && this.extras[worker]! < this.extrasEach + Number(this.overflowsLeft > 0);
  }

  put(executor: ExecutorAssignment, worker: number): void {
    const share = this.shares.get(executor.component)!;
    const count = share.held.get(worker) ?? 0;
    share.held.set(worker, count + 1);
    this.assigned[worker]!.push(executor);
    if (count < share.each) return;
    share.extrasLeft--;
    if (++this.extras[worker]! > this.extrasEach) this.overflowsLeft--;
  }

  deal(executors: readonly ExecutorAssignment[]): void {
    const workers = this.assigned.map((_, index) => index);
    // The largest first, while there is still a choice of workers.
    for (const [component, waiting] of [...byComponent(executors)].sort(
      (a, b) => b[1].length - a[1].length,
    )) {
      const { each, held } = this.shares.get(component)!;
      workers.sort((a, b) => this.extras[a]! - this.extras[b]!);
      for (const level of [each, each + 1]) {
        for (const worker of workers) {
          while (waiting.length > 0 && (held.get(worker) ?? 0) < level) this.put(waiting.pop()!, worker);
        }
      }
    }
  }

  /** `deal` can leave a worker with two executors more than another. This last step evens them out. */
  level(pinned: ReadonlySet<string>, reluctant: ReadonlySet<string>): void {
    const load = (worker: number): number => this.assigned[worker]!.length;
    const workers = this.assigned.map((_, index) => index);
    for (let shifted = true; shifted;) {
      const [to] = workers.sort((a, b) => load(a) - load(b));
      shifted = workers
        .toReversed()
        .some((from) => load(from) - load(to!) >= 2 && this.shift(from, to!, pinned, reluctant));
    }
  }

  private shift(
    from: number,
    to: number,
    pinned: ReadonlySet<string>,
    reluctant: ReadonlySet<string>,
  ): boolean {
    const source = this.assigned[from]!;
    const movable = source.filter(({ component }) => {
      const { held } = this.shares.get(component)!;
      return !pinned.has(component) && held.get(from)! > (held.get(to) ?? 0);
    });
    // Those added last came from another worker, so moving one of them again costs nothing.
    const executor = movable.findLast(({ component }) => !reluctant.has(component)) ?? movable.at(-1);
    if (!executor) return false;
    const { held } = this.shares.get(executor.component)!;
    held.set(from, held.get(from)! - 1).set(to, (held.get(to) ?? 0) + 1);
    this.assigned[to]!.push(...source.splice(source.indexOf(executor), 1));
    return true;
  }
}

export function byComponent(executors: readonly ExecutorAssignment[]): Map<string, ExecutorAssignment[]> {
  const groups = new Map<string, ExecutorAssignment[]>();
  for (const executor of executors) {
    const group = groups.get(executor.component) ?? [];
    group.push(executor);
    groups.set(executor.component, group);
  }
  return groups;
}
