/** The stateless steps. Each calls the user's function before it hands anything on, so it can be called again. */
import { eventTimeOf } from '../../api/index.js';
import { quote } from '../../toolkit.js';
import { boundsOf, type TimeRange } from '../during.js';
import { settled, Unfit, type Site } from './errors.js';
import { encodeKey } from './keys.js';
import type { Stamp, Step } from './plan.js';

type Fn = (value: unknown) => unknown;
export type Work = Pick<Step, 'changes' | 'code' | 'scope' | 'stamp'>;

/** In its code, `call` stands for the result of the user's function. */
function step(name: string, changes: boolean, code: string): (fn: Fn, site: Site) => Work {
  return (fn, site) => ({
    changes,
    code: `const call = fn(value); if (call instanceof Promise) settled(name, site, call); ${code}`,
    scope: { fn, name, site, settled, listOf, encodeKey },
  });
}

export const STEPS = {
  map: step('map', true, 'next(call, time);'),
  filter: step('filter', false, 'if (call) next(value, time);'),
  flatMap: step(
    'flatMap',
    true,
    'const list = Array.isArray(call) ? call : listOf(call, site); for (let i = 0; i < list.length; i++) next(list[i], time);',
  ),
  tap: step('tap', true, 'next(value, time);'),
  split: step('split', false, 'if (call) next(value, time); else next1(value, time);'),
  keyBy: step('keyBy', false, 'next(value, time, encodeKey(call));'),
};

export function eventTimeStep(fn: Fn, stamp: Stamp): Work {
  function timeOf(given: unknown): number {
    const time = eventTimeOf(given, stamp.unit);
    if (!Number.isNaN(time)) return time;
    throw new Unfit(
      `${quote(given)} is not a time: give an epoch time in ${stamp.unit ?? 'ms'}, a Date or an ISO string`,
    );
  }
  const code = 'time = timeOf(fn(value)); if (stage.stamp === stamp) stage.saw(time); next(value, time);';
  return { changes: false, stamp, code, scope: { fn, stamp, timeOf } };
}

export function duringStep(range: TimeRange): Work {
  return {
    changes: false,
    code: 'if (time >= from && time < to) next(value, time);',
    scope: boundsOf(range),
  };
}

function listOf(results: unknown, site: Site): unknown[] {
  if (results instanceof Object && Symbol.iterator in results) return [...(results as Iterable<unknown>)];
  throw site.placing(new TypeError(`flatMap returned ${quote(results)}: return a list, which may be empty`));
}
