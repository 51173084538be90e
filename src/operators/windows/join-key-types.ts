import type { State, Task } from '../../api/index.js';

export type Side = 'left' | 'right';

/** How many keys of each type one side has had, and which type is the commonest. */
class Tally {
  usual: string | undefined;
  private readonly counts = new Map<string, number>();

  add(type: string): void {
    const { counts } = this;
    const count = (counts.get(type) ?? 0) + 1;
    counts.set(type, count);
    if (this.usual !== type && count > (counts.get(this.usual!) ?? 0)) this.usual = type;
  }
}

/** By component, for each worker's copy of a topology's graph. */
const tallies = new WeakMap<object, Map<string, Record<Side, Tally>>>();

/**
 * Finds the keys of a join that are unmatched because the other side's are of another type, as `"7"` and `7` are.
 * Such keys are sent to different tasks, so all of a join's tasks in one worker keep count together.
 */
export class JoinKeyTypes {
  private readonly tallies: Record<Side, Tally>;
  /** Each side's usual type, for the windows that close just after a restore. */
  private readonly stored: State<Side, string>;

  constructor(
    task: Task,
    private readonly fields: Record<Side, readonly string[]>,
  ) {
    const { graph } = task.topology;
    const byComponent = tallies.get(graph) ?? new Map<string, Record<Side, Tally>>();
    this.tallies = byComponent.get(task.component) ?? { left: new Tally(), right: new Tally() };
    tallies.set(graph, byComponent.set(task.component, this.tallies));
    this.stored = task.state('window-key-types');
    for (const [side, type] of this.stored) this.tallies[side].add(type);
  }

  /** Call for each tuple whose key has no null in it. */
  count(side: Side, tuple: unknown): void {
    const tally = this.tallies[side];
    tally.add(this.typeIn(side, tuple));
    if (this.stored.get(side) !== tally.usual) this.stored.set(side, tally.usual!);
  }

  /** Call for a tuple that has found no match. Throws if its key's type is why. */
  checkUnmatched(side: Side, tuple: unknown): void {
    const other = side === 'left' ? 'right' : 'left';
    const [type, usual] = [this.typeIn(side, tuple), this.tallies[other].usual];
    if (usual === undefined || usual === type) return;
    const name = (which: Side): string => `${which} key (${this.fields[which].join(', ')})`;
    throw new TypeError(
      `the join's ${name(side)} is of type ${type} here, but its ${name(other)} is of type ${usual}, so they cannot match: convert one to the other's type before the join`,
    );
  }

  private typeIn(side: Side, tuple: unknown): string {
    const fields = this.fields[side];
    const record = tuple as Record<string, unknown>;
    return fields.length === 1
      ? typeOf(record[fields[0]!])
      : fields.map((name) => typeOf(record[name])).join(', ');
  }
}

function typeOf(value: unknown): string {
  return value instanceof Date ? 'Date' : typeof value;
}
