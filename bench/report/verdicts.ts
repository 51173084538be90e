import { median } from '../measure/statistics.js';
import type { Line, Row, Target } from '../row.js';
import { valuesOf, type Results } from './results.js';

export interface Verdict {
  readonly line: Line;
  readonly natstorm: readonly number[];
  readonly storm: readonly number[];
  /** Of the medians: natstorm's to Storm's. */
  readonly ratio: number | undefined;
  /** Undefined with no target, or with no figure to hold against it. */
  readonly met: boolean | undefined;
}

/** One for each line that has been measured. */
export function verdictsOf(rows: readonly Row[], results: Results): Verdict[] {
  return rows.flatMap(({ name, lines }) =>
    lines.flatMap((line) => {
      const natstorm = valuesOf(results.get(name)?.natstorm, line.figure);
      const storm = valuesOf(results.get(name)?.storm, line.figure);
      if (natstorm.length + storm.length === 0) return [];
      const own = natstorm.length > 0 ? median(natstorm) : undefined;
      const ratio = own !== undefined && storm.length > 0 ? own / median(storm) : undefined;
      return { line, natstorm, storm, ratio, met: meets(ratio, line.ratioTarget) ?? meets(own, line.target) };
    }),
  );
}

function meets(value: number | undefined, target: Target | undefined): boolean | undefined {
  if (value === undefined || !target) return undefined;
  return 'atLeast' in target ? value >= target.atLeast : value <= target.atMost;
}
