import type { Versioned } from '../../api/index.js';
import { quote, quoteAll, TopologyError } from '../../toolkit.js';
import { AGGS, resultOf, type Aggs, type Reducer } from './aggregates.js';

/** The members that a result has besides its aggregates. */
const TAKEN = ['key', 'start', 'end', 'final'];

type Members = Record<string, unknown>;

/**
 * The named aggregates of one operator. Their state for a key is a list of their totals, or the total itself if
 * there is only one, which is far cheaper to keep.
 */
export class Aggregation {
  readonly names: readonly string[];
  readonly reducers: readonly Reducer[];
  /** For each aggregate, the field in which its share of some values' total is sent. */
  readonly fields: readonly string[];
  /** Whether a user's own fold is among them, which has to be sent the values themselves. */
  readonly needsValues: boolean;
  readonly version: number | undefined;
  /** Migrates a key's state, for which the user's function is given the totals by name. */
  readonly migrate: ((old: unknown, from: number, layout?: string) => unknown) | undefined;
  private readonly only: Reducer | undefined;

  constructor(id: string, define: (a: Aggs<never>) => object, { version, migrate }: Versioned<Members> = {}) {
    const entries = Object.entries((typeof define === 'function' && define(AGGS)) || {}) as [
      string,
      Reducer,
    ][];
    if (
      entries.length === 0 ||
      entries.some(([, reducer]) => typeof reducer?.initial !== 'function' || !reducer.kind)
    )
      throw new TopologyError(
        `the aggregates of "${id}" are not understood: write (a) => ({ n: a.count() })`,
      );
    const taken = entries.find(([name]) => TAKEN.includes(name) || name in Object.prototype);
    if (taken)
      throw new TopologyError(`"${id}" cannot have an aggregate named ${quote(taken[0])}: rename it`);
    this.names = entries.map(([name]) => name);
    this.reducers = entries.map(([, reducer]) => reducer);
    this.fields = this.names.map((name) => `+${name}`);
    this.needsValues = this.reducers.some((reducer) => !reducer.pick);
    this.only = entries.length === 1 ? this.reducers[0] : undefined;
    this.version = version;
    this.migrate =
      migrate && ((old, from, layout) => this.stateOf(migrate(totalsOf(layout!, old), from), layout!));
  }

  /** It is stored with the totals, which mean nothing to other aggregates. */
  get layout(): string {
    return JSON.stringify(
      Object.fromEntries(this.names.map((name, index) => [name, this.reducers[index]!.kind])),
    );
  }

  readonly initial = (): unknown =>
    this.only ? this.only.initial() : this.reducers.map((reducer) => reducer.initial());

  /** Adds a tuple that a `Combiner` has sent. */
  readonly add = (state: unknown, tuple: unknown): unknown => {
    if (this.only) return this.absorb(0, state, tuple as Members);
    const totals = state as unknown[];
    for (let index = 0; index < totals.length; index++)
      totals[index] = this.absorb(index, totals[index], tuple as Members);
    return totals;
  };

  readonly merge = (earlier: unknown, later: unknown): unknown =>
    this.only
      ? this.only.merge!(earlier, later)
      : this.reducers.map((reducer, index) =>
          reducer.merge!((earlier as unknown[])[index], (later as unknown[])[index]),
        );

  /** Gives `result` a member for each aggregate. */
  complete(result: Members, state: unknown): Members {
    const { names, reducers, only } = this;
    for (let index = 0; index < names.length; index++)
      result[names[index]!] = reducers[index]!.result(only ? state : (state as unknown[])[index]);
    return result;
  }

  /** The state for what `migrate` has returned. Its input has no type, and a slip there would ruin every total. */
  private stateOf(totals: Members, oldLayout: string): unknown {
    if (typeof totals !== 'object' || totals === null || totals instanceof Promise)
      throw new Error('it must return the totals by name, as in (old) => ({ ...old })');
    const oldKinds = JSON.parse(oldLayout) as Record<string, string>;
    const stray = Object.keys(totals).find((name) => !this.names.includes(name) && !(name in oldKinds));
    if (stray !== undefined)
      throw new Error(`it returned ${quote(stray)}, and the aggregates are ${quoteAll(this.names)}`);
    const state = this.reducers.map((reducer, index) => {
      const { kind } = reducer;
      const name = this.names[index]!;
      if (!(name in totals)) {
        if (oldKinds[name] !== kind) return reducer.initial();
        throw new Error(`it left out ${quote(name)}: keep that, as in (old) => ({ ...old }), or rename it`);
      }
      const [total, oldKind = kind] = [totals[name], oldKinds[name]];
      if (oldKind !== kind && !takesTotal(kind, total))
        throw new Error(
          `${quote(name)} was a ${oldKind}, whose total means nothing to a ${kind}: leave it out of what migrate returns, so that it starts afresh`,
        );
      const isUnfit =
        kind === 'count' || kind === 'sum'
          ? typeof total !== 'number'
          : total === undefined && kind !== 'fold';
      if (!isUnfit && !Number.isNaN(total)) return total;
      const shown = typeof total === 'object' && total !== null ? 'an object' : quote(total);
      throw new Error(
        `it returned ${shown} for the ${kind} ${quote(name)}, and the old totals are ${quoteAll(Object.keys(oldKinds))}`,
      );
    });
    return this.only ? state[0] : state;
  }

  private absorb(index: number, total: unknown, tuple: Members): unknown {
    const reducer = this.reducers[index]!;
    if (reducer.pick) return reducer.merge!(total, tuple[this.fields[index]!]);
    return reducer.add(total, tuple.value);
  }
}

/** Whether an aggregate can go on from a total that was not its own. The other kinds have forms that no user knows. */
function takesTotal(kind: string, total: unknown): boolean {
  if (kind === 'min' || kind === 'max')
    return typeof total !== 'object' || total === null || total instanceof Date;
  return ['count', 'sum', 'fold'].includes(kind);
}

/** The totals in a key's state, by name. */
function totalsOf(layout: string, state: unknown): Members {
  const names = Object.keys(JSON.parse(layout) as Members);
  return Object.fromEntries(
    names.map((name, index) => [name, names.length === 1 ? state : (state as unknown[])[index]]),
  );
}

/** The results of a key's state, for a reader that does not have the user's code. Of a fold, that is its total. */
export function resultsOf(layout: string, state: unknown): Members {
  const kinds = JSON.parse(layout) as Record<string, string>;
  const totals = Object.entries(totalsOf(layout, state));
  return Object.fromEntries(totals.map(([name, total]) => [name, resultOf(kinds[name]!, total)]));
}
