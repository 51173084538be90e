import type { Task } from '../../api/index.js';
import type { Side } from './sides.js';
import type { OperatorState } from '../../toolkit.js';

/** Keys that are lists can have any number of types. A side with this many is not judged. */
const MAX_TYPES = 16;

type Types = Record<Side, Set<string>>;

/** By component, for each worker's copy of a topology's graph. */
const seen = new WeakMap<object, Map<string, Types>>();

/**
 * Finds the keys of a join that are unmatched because the other side's are of another type, as `"7"` and `7` are.
 * Such keys are sent to different tasks, so all of a join's tasks in one worker share what they have seen.
 */
export class JoinKeyTypes {
  private readonly types: Types;
  /** The types that this task has had, for the windows that close just after a restore. */
  private readonly stored: OperatorState<Side, readonly string[]>;

  constructor(
    task: Task,
    /** What the key is called on each side, if it has names. */
    private readonly fields?: Record<Side, readonly string[]>,
  ) {
    const { graph } = task.topology;
    const byComponent = seen.get(graph) ?? new Map<string, Types>();
    this.types = byComponent.get(task.component) ?? { left: new Set(), right: new Set() };
    seen.set(graph, byComponent.set(task.component, this.types));
    this.stored = task.state('window-key-types') as typeof this.stored;
    for (const side of ['left', 'right'] as const)
      for (const type of this.stored.peek(side) ?? []) this.types[side].add(type);
  }

  /** Call for each key that has no null in it. */
  note(side: Side, key: unknown): void {
    const type = typeOf(key);
    const stored = this.stored.peek(side) ?? [];
    if (stored.includes(type) || stored.length === MAX_TYPES) return;
    this.types[side].add(type);
    this.stored.set(side, [...stored, type]);
  }

  /** Why the key cannot match, if the other side has had keys, but none of its type. */
  mismatchOf(side: Side, key: unknown): string | undefined {
    const other = side === 'left' ? 'right' : 'left';
    const [type, others] = [typeOf(key), this.types[other]];
    if (others.size === 0 || others.size >= MAX_TYPES || others.has(type)) return undefined;
    const name = (which: Side): string =>
      `${which} key${this.fields ? ` (${this.fields[which].join(', ')})` : ''}`;
    return `the join's ${name(side)} is of type ${type} here, but its ${name(other)} is of type ${[...others].join(' or ')}, so they cannot match: convert one to the other's type before the join`;
  }

  /** Call for a key that has found no match. Throws if its type is why. */
  checkUnmatched(side: Side, key: unknown): void {
    const mismatch = this.mismatchOf(side, key);
    if (mismatch) throw new TypeError(mismatch);
  }
}

function typeOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(typeOf).join(', ');
  return value instanceof Date ? 'Date' : typeof value;
}
