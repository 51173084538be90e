import { fatal, type Task } from '../../api/index.js';
import { quote, quoteAll, WHOLE_TUPLE } from '../../toolkit.js';

/**
 * Checks the fields that a connector was told to read. Where inputs declare their fields, an absent one is a mistake.
 * On an open stream it may just be optional, so it is null, and is reported only if the task's first tuples lack it.
 */
export class AbsentFields {
  private isOpen: boolean | undefined;
  private readonly seen = new Set<string>();

  constructor(
    private readonly task: Task,
    /** Completes `… "field"`. */
    private readonly use: string,
    private readonly remedy: string,
  ) {}

  check(fields: readonly string[], tuples: readonly object[]): void {
    for (const field of fields) {
      if (!tuples.some((tuple) => Object.hasOwn(tuple, field))) this.onAbsent(field, tuples[0]!);
      this.seen.add(field);
    }
  }

  private onAbsent(field: string, tuple: object): void {
    const isOpen = (this.isOpen ??= readsOpenStream(this.task));
    if (isOpen && this.seen.has(field)) return;
    const fact = `${this.use} ${quote(field)}, but its tuples have ${quoteAll(Object.keys(tuple))}`;
    if (!isOpen) throw fatal(`${fact}: ${this.remedy}`);
    this.task.report(new Error(`${fact}, so it takes null: unless the field is optional, ${this.remedy}`));
  }
}

function readsOpenStream({ component, topology: { graph } }: Task): boolean {
  const specs = new Map(graph.components.map((spec) => [spec.name, spec]));
  return specs
    .get(component)!
    .inputs.some(({ from, stream }) =>
      specs.get(from)!.streams.some(({ name, fields }) => name === stream && fields.includes(WHOLE_TUPLE)),
    );
}
