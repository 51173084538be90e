import { LATE_STREAM } from '../../api/state.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import { copyIfPlain } from '../../values/snapshot.js';
import type { SendListener, StepListener } from '../../worker/model/context.js';
import type { Fault } from './plan.js';
import { textOf } from './rows.js';
import { isRecord } from '../../values/kinds.js';
import type { Subject } from './subject.js';

/** What a component, or a flow's `component.step`, has given, replays included. */
export interface Given {
  readonly values: unknown[];
  /** For each value, its place among those of all components. */
  readonly places: number[];
}

/** What came of one simulated run. */
export class Recording {
  /** Set if the topology did not complete. */
  failure: ErrorReport | undefined;
  deadLetters = 0;
  /** The faults that struck, in order. */
  readonly faults: { readonly kind: Fault['kind']; readonly description: string }[] = [];
  /** By sink. With checkpoints, only the rows that were committed. */
  readonly written: ReadonlyMap<string, unknown[]>;
  /** The bolts that found a tuple late. */
  readonly late = new Set<string>();
  /** By spout and then by task's index: the tuples that it has emitted, less those that it has gone back over. */
  private readonly emitted = new Map<string, number[]>();
  /** By bolt: its tasks' locals, and what they were like after `prepare`. */
  private readonly locals = new Map<string, { self: unknown; before: Map<string, string> }[]>();
  private readonly given = new Map<string, Given>();
  /** By running aggregate and then by key: what each of its steps made of the last update. */
  private readonly updates = new Map<string, Map<string, Map<string, unknown[]>>>();
  private readonly currentUpdate = new Map<string, Map<string, unknown[]>>();
  private count = 0;

  constructor(private readonly subject: Subject) {
    this.written = new Map(subject.sinks.map((sink) => [sink, []]));
    for (const { spec, definition } of subject.components) {
      if (definition.steps?.updates) this.updates.set(spec.name, new Map());
      if (spec.kind === 'spout') this.emitted.set(spec.name, []);
    }
  }

  /** The number of tuples from each spout. */
  get input(): Map<string, number> {
    return new Map([...this.emitted].map(([spout, counts]) => [spout, counts.reduce((a, b) => a + b, 0)]));
  }

  readonly onSend: SendListener = ({ component, name }, tuple) => {
    if (name === LATE_STREAM) this.late.add(component);
    else if (!this.subject.built(component).spec.steps) this.add(component, tuple);
  };

  readonly onStep: StepListener = (component, step, given) => {
    const [giver, value] = [step === undefined ? component : `${component}.${step}`, copyIfPlain(given)];
    this.add(giver, value);
    const byKey = this.updates.get(component);
    if (!byKey) return;
    // Steps are plain calls, so all that they give comes of the aggregate's latest result.
    if (step === undefined) {
      const { key, start, final } = value as Record<string, unknown>;
      this.currentUpdate.set(component, new Map());
      if (final !== false) byKey.set(textOf([key, start]), this.currentUpdate.get(component)!);
    }
    const update = this.currentUpdate.get(component)!;
    (update.get(giver) ?? update.set(giver, []).get(giver)!).push(value);
  };

  noteEmitted(spout: string, index: number, count: number): void {
    this.emitted.get(spout)![index] = count;
  }

  noteLocals(bolt: string, self: unknown): void {
    const tasks = this.locals.get(bolt) ?? this.locals.set(bolt, []).get(bolt)!;
    tasks.push({ self, before: outlineOf(self) });
  }

  /** The members of what a bolt's `prepare` returned that have changed since. An empty name stands for the whole. */
  changedLocals(bolt: string): string[] {
    const changed = (this.locals.get(bolt) ?? []).flatMap(({ self, before }) =>
      [...outlineOf(self)].flatMap(([name, outline]) => (outline === before.get(name) ? [] : name)),
    );
    return [...new Set(changed)];
  }

  givenBy(giver: string): Given {
    return this.given.get(giver) ?? { values: [], places: [] };
  }

  /** For a sink, a component or a step. Of a running aggregate, only what came of each key's last update. */
  rowsOf(name: string): readonly unknown[] {
    const written = this.written.get(name);
    const senders = written ? this.subject.updatesTo(name) : [];
    if (written) return senders.length > 0 ? senders.flatMap((step) => this.rowsOf(step)) : written;
    const byKey = this.updates.get(name.split('.')[0]!);
    return byKey
      ? [...byKey.values()].flatMap((update) => update.get(name) ?? [])
      : this.givenBy(name).values;
  }

  private add(giver: string, value: unknown): void {
    if (!this.given.has(giver)) this.given.set(giver, { values: [], places: [] });
    const { values, places } = this.givenBy(giver);
    values.push(value);
    places.push(this.count++);
  }
}

/** Enough of each local to tell that it has changed. Stores, clients and other instances of classes are left out. */
function outlineOf(self: unknown): Map<string, string> {
  const outline = (value: unknown): string => {
    if (value instanceof Map || value instanceof Set) return String(value.size);
    if (Array.isArray(value)) return String(value.length);
    if (isRecord(value))
      return textOf(Object.values(value).map((member) => !(member instanceof Object) && member));
    return value instanceof Object ? '' : textOf(value);
  };
  const locals = isRecord(self) ? Object.entries(self) : [['', self] as const];
  return new Map(locals.map(([name, value]) => [name, outline(value)]));
}
