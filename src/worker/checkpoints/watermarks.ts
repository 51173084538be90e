import type { EventClock, OriginTime } from '../../cluster/checkpoint-record.js';

/** The origin of tuples that no spout task led to, such as those emitted by `tick`. */
export const NO_ORIGIN = '';
/** Keeps the highest time among blended tuples, which holds nothing back but counts once all is idle. */
const BLENDED = '*';

/** Where the tuples of a bolt with `time` come from. */
export interface TimedBolt {
  readonly name: string;
  readonly lagMs: number;
  /** Spout tasks, as `component/index`. */
  readonly spouts: readonly string[];
  /** The nearest bolts upstream that have `time` themselves. */
  readonly bolts: readonly string[];
}

export interface Sighting {
  readonly component: string;
  readonly origin: string;
  readonly highest: number;
  /** Set for blended tuples, whose times may be other origins'. */
  readonly lowest?: number | undefined;
}

/** What one barrier found. */
export interface Observation {
  /** The highest times that tasks have seen since the barrier before. */
  readonly sightings: readonly Sighting[];
  /** The spout tasks that have ended, or say that they are idle. */
  readonly idle: ReadonlySet<string>;
  /** The time since the barrier before, or undefined if the watermarks must stay where they are. */
  readonly elapsedMs: number | undefined;
}

/** Works out, barrier by barrier, the time before which each bolt will see no more ordered tuples. */
export class Watermarks {
  private readonly quietMs = new Map<string, number>();

  constructor(
    private readonly bolts: readonly TimedBolt[],
    public clocks: readonly EventClock[],
  ) {}

  observe(observation: Observation): void {
    // By this barrier, a bolt upstream has acted on the watermark it had before it, and not on its next.
    const before = new Map(this.clocks.map((clock) => [clock.component, clock]));
    this.clocks = this.bolts.map((bolt) => this.next(bolt, before, observation));
  }

  private next(
    bolt: TimedBolt,
    before: ReadonlyMap<string, EventClock>,
    observation: Observation,
  ): EventClock {
    const { name, lagMs } = bolt;
    const { sightings, idle, elapsedMs } = observation;
    const previous = before.get(name);
    const origins = new Map(previous?.origins.map((time) => [time.origin, time]));
    const seen = sightings.filter(({ component }) => component === name);
    for (const { origin, highest } of unblend(seen)) {
      if (highest <= (origins.get(origin)?.highest ?? -Infinity)) continue;
      origins.set(origin, { origin, highest, watermark: before.get(origin)?.watermark });
    }

    // When tuples come through ticks, spouts that have never shown up are not waited for.
    const unseen = origins.has(NO_ORIGIN) ? Infinity : -Infinity;
    const active = bolt.spouts.filter((spout) => !idle.has(spout));
    const bounds = [
      ...active.map((spout) => origins.get(spout)?.highest ?? unseen),
      ...bolt.bolts.map((upstream) => boundOf(origins.get(upstream), before.get(upstream)?.watermark)),
    ];
    if (origins.has(NO_ORIGIN) && active.length > 0) bounds.push(origins.get(NO_ORIGIN)!.highest);

    // With every source idle, event time goes on at the clock's pace, so that the last window still fires.
    const quiet = bounds.length === 0 && seen.length === 0;
    const highest = Math.max(...[...origins.values()].map((origin) => origin.highest));
    // The watermark's lead is how long it has been quiet, which so outlasts a restart.
    const carriedMs = Math.max(0, (previous?.watermark ?? -Infinity) + lagMs - highest) || 0;
    const quietMs =
      seen.length > 0 ? 0 : (this.quietMs.get(name) ?? carriedMs) + (quiet ? (elapsedMs ?? 0) : 0);
    this.quietMs.set(name, quietMs);
    const reached = bounds.length > 0 ? Math.min(...bounds) : highest + quietMs;

    const watermark = Math.max(
      previous?.watermark ?? -Infinity,
      elapsedMs === undefined ? -Infinity : reached - lagMs,
    );
    return {
      component: name,
      watermark: Number.isFinite(watermark) ? watermark : undefined,
      origins: [...origins.values()],
    };
  }
}

/** Of the origins that went into blended tuples, all that is known is that each has reached the lowest of those. */
function unblend(sightings: readonly Sighting[]): OriginTime[] {
  const floor = sightings.reduce((floor, { lowest = Infinity }) => Math.min(floor, lowest), Infinity);
  return sightings.flatMap(({ origin, highest, lowest }) =>
    lowest === undefined
      ? { origin, highest }
      : [
          { origin, highest: floor },
          { origin: BLENDED, highest },
        ],
  );
}

/** A timed bolt's output trails its own watermark, by no more than it did when it last emitted. */
function boundOf(time: OriginTime | undefined, watermark: number | undefined): number {
  if (!time || watermark === undefined) return -Infinity;
  return Math.min(watermark, time.highest + watermark - (time.watermark ?? watermark));
}
