import type { Grid } from './grid.js';
import { DAY_MS, type TimeZone } from './time-zone.js';

/** The calendar repeats itself every 400 years. */
const CYCLE = { months: 4800, ms: 146_097 * DAY_MS };
export const MEAN_MONTH_MS = CYCLE.ms / CYCLE.months;
const MAX_EDGES_CACHED = 10_000;

export interface CalendarStride {
  /** Both are in milliseconds of the wall clock, or else in months. */
  readonly length: number;
  readonly slide: number;
  readonly months?: true | undefined;
  readonly offset?: number | undefined;
}

/** Windows that start and end by a zone's wall clock and calendar, so that their lengths differ. */
export class CalendarGrid implements Grid {
  /** By place. Looking a zone up takes microseconds, which is too long for each tuple. */
  private readonly edges = new Map<number, number>();
  private lastPane = { start: 0, end: 0 };

  constructor(
    private readonly stride: CalendarStride,
    private readonly zone: TimeZone,
  ) {}

  firstEnd(at: number): number {
    return this.edge(this.firstPlaceAfter(at, 0));
  }

  startOf(end: number): number {
    return this.edge(this.firstPlaceAfter(end - 1, 0) - this.stride.length);
  }

  paneStart(at: number): number {
    if (at < this.lastPane.start || at >= this.lastPane.end) {
      const { length, slide } = this.stride;
      const places = [this.firstPlaceAfter(at, 0), this.firstPlaceAfter(at, length)];
      this.lastPane = {
        start: Math.max(...places.map((place) => this.edge(place - slide))),
        end: Math.min(...places.map((place) => this.edge(place))),
      };
    }
    return this.lastPane.start;
  }

  /** Of the places that lie `back` before a multiple of the slide, the first whose time is after this one. */
  private firstPlaceAfter(at: number, back: number): number {
    const { slide, months, offset = 0 } = this.stride;
    const about = (at - offset) / (months ? MEAN_MONTH_MS : 1);
    let place = Math.ceil((about + back) / slide) * slide - back;
    while (this.edge(place) <= at) place += slide;
    while (this.edge(place - slide) > at) place -= slide;
    return place;
  }

  /** The time of a place, which is a count of months or of the wall clock's milliseconds since 1970. */
  private edge(place: number): number {
    let time = this.edges.get(place);
    if (time !== undefined) return time;
    const { months, offset = 0 } = this.stride;
    time = this.zone.timeOf((months ? monthStart(place) : place) + offset);
    if (this.edges.size >= MAX_EDGES_CACHED) this.edges.clear();
    this.edges.set(place, time);
    return time;
  }
}

/** By whole cycles first, since the month after the latest time is more than a Date can hold. */
function monthStart(month: number): number {
  const cycles = Math.floor(month / CYCLE.months);
  return cycles * CYCLE.ms + Date.UTC(1970, month - cycles * CYCLE.months);
}
