/** The `start` and `end` of the sources that can rewind. */
import type { Task } from '../api/index.js';
import { millisecondsOf, quote, TopologyError } from '../toolkit.js';

/** How far a bound may stray from the clock, and still be taken for one that the program computes from it. */
export const DRIFT_MS = 5000;

type Given = Date | number | string | undefined;

export interface Bounds {
  readonly start: 'beginning' | 'now' | number;
  readonly end: 'now' | number | undefined;
}

export function boundsOf(
  source: string,
  options: { readonly start?: Given; readonly end?: Given },
  { mayStartLater }: { readonly mayStartLater: boolean },
): Bounds {
  function timeOf(option: string, given: NonNullable<Given>, words: string, mayBeLater: boolean): number {
    const time = millisecondsOf(`the ${option} of ${source}`, given);
    if (time >= 0 && (mayBeLater || time <= Date.now())) return time;
    throw new TopologyError(
      `the ${option} of ${source} is ${quote(given)}: give ${words}, or a time${mayBeLater ? '' : ' that has passed'}, as in "2024-01-31T12:00:00Z" or in epoch milliseconds`,
    );
  }
  const [from, to] = [options.start ?? 'beginning', options.end];
  const start =
    from === 'beginning' || from === 'now'
      ? from
      : timeOf('start', from, '"beginning", "now"', mayStartLater);
  const end = to === undefined || to === 'now' ? to : timeOf('end', to, '"now"', false);
  if (typeof start === 'number' && typeof end === 'number' && end < start)
    throw new TopologyError(`the end of ${source} is before its start, so it would read nothing: swap them`);
  return { start, end };
}

export function rewindAdvice({ component }: Task): string {
  return `add "--rewind ${component}" to the update or submit, which drops the spout's position`;
}
