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
  /** The spout tasks whose tuples may come in batches that don't name them. */
  readonly batched: readonly string[];
  /** Whether such a batch may stay with its bolt past a barrier. */
  readonly lingers: boolean;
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
  /** From each task of a timed bolt: how long before a timer's time its output may be. */
  readonly reaches: readonly {
    readonly component: string;
    readonly ms: number;
    readonly backdates: boolean;
  }[];
  /** The spout tasks that have ended, or say that they are idle. */
  readonly idle: ReadonlySet<string>;
  /** The spout tasks that have sent tuples since the barrier before. */
  readonly emitted: ReadonlySet<string>;
  /** The time since the barrier before, or undefined if the watermarks must stay where they are. */
  readonly elapsedMs: number | undefined;
}

/** What a barrier tells of a timed bolt to those after it. */
interface Upstream {
  /** It has never had a tuple, and its sources are idle. So it has no watermark, and counts as idle itself. */
  readonly dormant: boolean;
  readonly reachMs: number;
  readonly backdates: boolean;
  /** While it is dormant: how far behind its sources' times its output will be. */
  readonly trailMs: number;
}

/** Works out, barrier by barrier, the time before which each bolt will see no more ordered tuples. */
export class Watermarks {
  private readonly quietMs = new Map<string, number>();
  /** By bolt: the spout tasks that are in its next batches, each with the lowest time of any batch it may have been in. */
  private readonly awaited = new Map<string, Map<string, number>>();

  /** `bolts` are in graph order. */
  constructor(
    private readonly bolts: readonly TimedBolt[],
    public clocks: readonly EventClock[],
  ) {}

  observe(observation: Observation): void {
    // By this barrier, a bolt upstream has acted on the watermark it had before it, and not on its next.
    const before = new Map(this.clocks.map((clock) => [clock.component, clock]));
    const upstream = new Map<string, Upstream>();
    this.clocks = this.bolts.map((bolt) => {
      const clock = this.next(bolt, before, upstream, observation);
      const dormant =
        clock.origins.length === 0 &&
        bolt.spouts.every((spout) => observation.idle.has(spout)) &&
        bolt.bolts.every((name) => upstream.get(name)!.dormant);
      const reachMs = clock.reachMs ?? 0;
      upstream.set(bolt.name, {
        dormant,
        reachMs,
        backdates: clock.backdates ?? false,
        trailMs: lagOf(bolt, upstream) + reachMs,
      });
      return clock;
    });
  }

  private next(
    bolt: TimedBolt,
    before: ReadonlyMap<string, EventClock>,
    upstream: ReadonlyMap<string, Upstream>,
    observation: Observation,
  ): EventClock {
    const { name } = bolt;
    const lagMs = lagOf(bolt, upstream);
    const { sightings, reaches, idle, elapsedMs } = observation;
    const previous = before.get(name);
    const origins = new Map(previous?.origins.map((time) => [time.origin, time]));
    const seen = sightings.filter(({ component }) => component === name);
    const nameless = origins.has(NO_ORIGIN) || seen.some(({ origin }) => origin === NO_ORIGIN);
    const floor = seen.reduce((floor, { lowest = Infinity }) => Math.min(floor, lowest), Infinity);
    const inBatches = this.inBatches(bolt, observation.emitted, floor);
    // With one source, and nothing sent from a tick, a blend can only be of that source's tuples in order.
    const pure = !nameless && bolt.spouts.length + bolt.bolts.length === 1;
    for (const { origin, highest } of [
      ...(pure ? seen : unblend(seen, floor)),
      ...(nameless ? inBatches : []),
    ]) {
      if (highest <= (origins.get(origin)?.highest ?? -Infinity)) continue;
      origins.set(origin, { origin, highest, watermark: before.get(origin)?.watermark });
    }

    const active = bolt.spouts.filter((spout) => !idle.has(spout));
    const awake = bolt.bolts.filter((from) => !upstream.get(from)!.dormant);
    const bounds = [
      ...active.map((spout) => origins.get(spout)?.highest ?? -Infinity),
      ...awake.map((from) => boundOf(origins.get(from), before.get(from)?.watermark, upstream.get(from)!)),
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
    const reported = reaches.filter(({ component }) => component === name);
    return {
      component: name,
      watermark: Number.isFinite(watermark) ? watermark : undefined,
      origins: [...origins.values()],
      reachMs: Math.max(previous?.reachMs ?? 0, ...reported.map(({ ms }) => ms)) || undefined,
      backdates: previous?.backdates || reported.some(({ backdates }) => backdates) || undefined,
    };
  }

  /** A batch with no anchors is taken to come from every spout task that has emitted since the last one. */
  private inBatches(bolt: TimedBolt, emitted: ReadonlySet<string>, floor: number): OriginTime[] {
    const awaited = this.awaited.get(bolt.name) ?? new Map<string, number>();
    this.awaited.set(bolt.name, awaited);
    const fresh = bolt.batched.filter((spout) => emitted.has(spout));
    if (!bolt.lingers) for (const spout of fresh) awaited.set(spout, Infinity);
    const times: OriginTime[] = [];
    if (floor < Infinity) {
      times.push({ origin: NO_ORIGIN, highest: floor });
      for (const [origin, lowest] of awaited) times.push({ origin, highest: Math.min(lowest, floor) });
      awaited.clear();
    }
    // Their tuples may have come just after this interval's last batch.
    if (bolt.lingers) for (const spout of fresh) awaited.set(spout, floor);
    return times;
  }
}

/** Of the origins that went into blended tuples, all that is known is that each has reached the lowest of those. */
function unblend(sightings: readonly Sighting[], floor: number): OriginTime[] {
  return sightings.flatMap(({ origin, highest, lowest }) =>
    lowest === undefined
      ? { origin, highest }
      : [
          { origin, highest: floor },
          { origin: BLENDED, highest },
        ],
  );
}

/** A bolt's own lag, and room for what a dormant bolt before it will emit if its sources wake. */
function lagOf({ lagMs, bolts }: TimedBolt, upstream: ReadonlyMap<string, Upstream>): number {
  const dormant = bolts.map((name) => upstream.get(name)!).filter(({ dormant }) => dormant);
  return lagMs + Math.max(0, ...dormant.map(({ trailMs }) => trailMs));
}

/**
 * A timed bolt's output trails its own watermark: by no more than when it last emitted, and by its whole reach
 * until then, or if it backdates.
 */
function boundOf(
  time: OriginTime | undefined,
  watermark: number | undefined,
  { reachMs, backdates }: Upstream,
): number {
  if (watermark === undefined) return -Infinity;
  if (!time) return watermark - reachMs;
  const trailMs = (time.watermark ?? watermark) - time.highest;
  return watermark - Math.max(trailMs, backdates ? reachMs : 0);
}
