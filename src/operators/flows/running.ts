/** The operators that answer each value at once, from its key's state. */
import type { Duration, StateKey, StateOptions } from '../../api/index.js';
import { MAX_WINDOW_MS, OPERATOR_STORES } from '../../toolkit.js';
import type { Aggregation } from './aggregation.js';
import { settled, type Site } from './errors.js';
import { decodeKey, partOf } from './keys.js';
import { logic, TIME, type Logic } from './plan.js';
import { checkUnchanged } from './stored-settings.js';

/** Lists the spans in which a `distinct` in event time has kept values, so that a lookup need not read every key. */
export const SPANS_STORE = OPERATOR_STORES.spans;

/** A ttl on a stream with event time is counted in that, which takes a timed bolt. */
function holdFor(timed: boolean, ttl: Duration | undefined): number | undefined {
  return timed && ttl !== undefined ? 0 : undefined;
}

export function runningAggregate(aggregation: Aggregation, timed: boolean, ttl: Duration | undefined): Logic {
  const { version, migrate, layout } = aggregation;
  return logic({
    stateful: true,
    updates: true,
    holdMs: holdFor(timed, ttl),
    prepare(task, stage) {
      checkUnchanged(task, 'aggregate');
      return { stage, totals: task.state<StateKey>('totals', { ttl, version, migrate, layout }) };
    },
    execute(tuple, _out, { stage, totals }) {
      const { key } = tuple;
      const before = totals.get(key);
      const state = aggregation.add(before === undefined ? aggregation.initial() : before, tuple);
      totals.set(key, state);
      stage.give(aggregation.complete({ key: decodeKey(key) }, state), tuple[TIME] ?? 0);
    },
  });
}

export type ScanStep = (state: unknown, value: unknown, key: unknown) => unknown;

export function scan(
  initial: () => unknown,
  step: ScanStep,
  site: Site,
  timed: boolean,
  kept: StateOptions,
): Logic {
  return logic({
    stateful: true,
    holdMs: holdFor(timed, kept.ttl),
    prepare(task, stage) {
      checkUnchanged(task, 'scan');
      return { stage, states: task.state<StateKey>('states', kept) };
    },
    execute(tuple, _out, { stage, states }) {
      const { key } = tuple;
      const before = states.get(key);
      const returned = step(before === undefined ? initial() : before, tuple.value, decodeKey(key));
      if (!Array.isArray(returned)) {
        settled('scan', site, returned);
        throw site.placing(new TypeError('scan did not return a list: return [state, ...results]'));
      }
      if (returned[0] === undefined) states.delete(key);
      else states.set(key, returned[0]);
      for (let index = 1; index < returned.length; index++) stage.give(returned[index], tuple[TIME] ?? 0);
    },
  });
}

export function distinctByClock(ttlMs: number): Logic {
  return logic({
    stateful: true,
    prepare(task, stage) {
      checkUnchanged(task, 'distinct by the clock');
      return { stage, kept: task.state<StateKey, true>('kept', { ttl: ttlMs }) };
    },
    execute({ key, value }, _out, { stage, kept }) {
      if (kept.has(key)) return;
      kept.set(key, true);
      stage.give(value, 0);
    },
  });
}

/**
 * Values come out of order, so a key may need several kept times. Time is cut into spans of one ttl: each has at
 * most one, and a value can repeat only that of its own span or of a neighbour.
 */
export function distinctByEventTime(ttlMs: number): Logic {
  // A kept time is remembered for twice the ttl, so that a value which is behind the watermark is still judged rightly.
  const graceMs = Math.min(ttlMs, MAX_WINDOW_MS - ttlMs);
  return logic({
    stateful: true,
    holdMs: 0,
    prepare(task, stage) {
      checkUnchanged(task, `distinct within ${ttlMs} ms`);
      const ttl = ttlMs + graceMs;
      return {
        stage,
        timers: task.timers,
        kept: task.state<string, number>('kept', { ttl }),
        spans: task.state<number, true>(SPANS_STORE, { ttl }),
      };
    },
    // It sets no timer, but only a bolt with this hook is told the watermark.
    onTimer() {},
    execute(tuple, out, { stage, timers, kept, spans }) {
      const time = tuple[TIME]!;
      const span = Math.floor(time / ttlMs);
      for (let near = span - 1; near <= span + 1; near++)
        if (Math.abs((kept.get(partOf(tuple.key, near)) ?? Infinity) - time) < ttlMs) return;
      if (time < timers.watermark() - graceMs) return out.late();
      kept.set(partOf(tuple.key, span), time);
      spans.set(span, true);
      stage.give(tuple.value, time);
    },
  });
}
