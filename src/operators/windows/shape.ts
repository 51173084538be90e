import { parseDuration, type Duration } from '../../api/duration.js';
import { TopologyError } from '../../api/errors.js';
import { MAX_WINDOW_COUNT, MAX_WINDOW_MS } from '../../api/limits.js';
import { quoteAll } from '../../api/names.js';
import { checkCount } from '../../api/validate.js';

/** Windows of a fixed length. They tumble, unless a shorter `slide` makes them overlap. */
export interface ByTime {
  readonly length: Duration;
  readonly slide?: Duration;
  readonly count?: never;
  readonly gap?: never;
}

/** The last `count` tuples, after every `slide` tuples. They tumble by default. */
export interface ByCount {
  readonly count: number;
  readonly slide?: number;
  readonly length?: never;
  readonly gap?: never;
}

/** Sessions: a window lasts until no tuple has come for `gap`. */
export interface BySession {
  readonly gap: Duration;
  readonly length?: never;
  readonly count?: never;
  readonly slide?: never;
}

export type WindowSettings = ByTime | ByCount | BySession;

/** In milliseconds or in tuples. */
export interface Stride {
  readonly length: number;
  readonly slide: number;
}

export type Shape =
  | (Stride & { readonly kind: 'time' })
  | (Stride & { readonly kind: 'count' })
  | { readonly kind: 'session'; readonly gap: number };

export function shapeOf(window: WindowSettings): Shape {
  const given = Object.entries(window ?? {}).flatMap(([name, value]) => (value === undefined ? [] : name));
  const { length, count, gap, slide } = window ?? {};
  switch (given.sort().join()) {
    case 'gap':
      return { kind: 'session', gap: wholeMs(gap!, 'gap') };
    case 'length':
    case 'length,slide':
      return { kind: 'time', ...stride(wholeMs(length!, 'length'), wholeMs(slide ?? length!, 'slide')) };
    case 'count':
    case 'count,slide':
      return {
        kind: 'count',
        ...stride(
          checkCount('window.count', count, MAX_WINDOW_COUNT),
          checkCount('window.slide', slide ?? count, MAX_WINDOW_COUNT),
        ),
      };
    default:
      throw new TopologyError(
        `the window's settings are ${quoteAll(given)}: give { length, slide? }, { count, slide? } or { gap }`,
      );
  }
}

/** The end of the first window that holds this point. Windows end on multiples of the slide. */
export function firstEnd({ slide }: Stride, at: number): number {
  return (Math.floor(at / slide) + 1) * slide;
}

/** Where this point's pane starts. No window starts or ends inside a pane, so all that overlap can share it. */
export function paneStart({ length, slide }: Stride, at: number): number {
  return Math.max(Math.floor(at / slide) * slide, Math.floor((at + length) / slide) * slide - length);
}

function stride(length: number, slide: number): Stride {
  if (slide <= length) return { length, slide };
  throw new TopologyError(
    'window.slide is longer than the window, so some tuples would be in none: shorten the slide',
  );
}

function wholeMs(duration: Duration, setting: string): number {
  return Math.max(1, Math.round(parseDuration(duration, `window.${setting}`, MAX_WINDOW_MS)));
}
