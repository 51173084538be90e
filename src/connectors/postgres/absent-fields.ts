import { fatal, type Task } from '../../api/index.js';
import { quote, quoteAll, WHOLE_TUPLE } from '../../toolkit.js';

/**
 * Checks the fields that a connector was told to read against its task's first tuples. Where inputs declare their
 * fields, an absent one is a mistake. On an open stream it may just be optional, so it is null, and reported once.
 */
export class AbsentFields {
  private readonly seen = new Set<string>();

  constructor(
    private readonly task: Task,
    /** Completes `… "field"`. */
    private readonly use: string,
    private readonly remedy: string,
  ) {}

  check(fields: readonly string[], tuples: readonly object[]): void {
    for (const field of fields) {
      if (!this.seen.has(field) && !tuples.some((tuple) => Object.hasOwn(tuple, field))) {
        const fact = `${this.use} ${quote(field)}, but its tuples have ${quoteAll(Object.keys(tuples[0]!))}`;
        if (!readsOpenStream(this.task)) throw fatal(`${fact}: ${this.remedy}`);
        this.task.report(
          new Error(`${fact}, so it takes null: unless the field is optional, ${this.remedy}`),
        );
      }
      this.seen.add(field);
    }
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
