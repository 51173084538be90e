import type { SlowestSplit, TimeReading } from '../../cluster/messages/watch.js';
import type { Emission } from '../codec/stream-codec.js';
import type { FeedbackFrame, Watermark } from '../links/frames.js';
import type { WorkerContext } from '../model/context.js';
import type { Store } from '../state/store.js';
import { SourceRoute } from './source-route.js';
import type { Route } from './routes.js';
import type { Timestamper } from './timestamper.js';

/** A split that is caught up follows the others once it has been quiet for this long. */
const FOLLOW_AFTER_MS = 5000;
/** A spout that has not asked its source for this long no longer knows that nothing has come. */
const TRUSTED_MS = 1000;
/** While a time is a little ahead of the clock, the watermark follows the clock in these steps. */
const CLOCK_STEP_MS = 100;
const WHOLE_TASK = '';
/** The key under which the highest times of all splits, ended ones too, are stored. */
const REACHED = true;

/** What a source keeps in order. */
export class Split {
  /** For each of the task's routes. */
  readonly highest: number[];
  appendedAt = Infinity;
  caughtUp = false;
  /** Whether `out.behind` is the last that was heard of it. Only `status` goes by this. */
  behind = false;
  /** Set at each emit, which is too often to read the clock. The next sample turns it into `emittedAt`. */
  emitted = false;
  emittedAt: number;
  /** For each route, when a time last came of its tuples. */
  readonly timedAt: number[];

  constructor(
    readonly id: number,
    readonly name: string,
    routes: number,
    now: number,
  ) {
    this.highest = new Array<number>(routes).fill(-Infinity);
    this.timedAt = new Array<number>(routes).fill((this.emittedAt = now));
  }
}

/** What the spout is doing as a sample is taken. */
export interface SpoutActivity {
  readonly ended: boolean;
  /** Whether it has called `nextTuple` since the last sample, or is in it. */
  readonly asking: boolean;
  readonly hasUnsent: boolean;
  /** How many tuples it has sent. */
  readonly sent: number;
  /** How long ago it last knew that its source had no other splits. */
  readonly splitsAgeMs: number;
}

/** One spout task's splits, and the watermarks that follow from them. */
export class Splits {
  /** The latest sample, for each route. */
  readonly routes: readonly SourceRoute[];
  /** When the next sample may differ, even if nothing happens. */
  dueAt = Infinity;
  private readonly byName = new Map<string, Split>();
  private readonly byId = new Map<number, Split>();
  private readonly reached: Split;
  private readonly field: string;
  private last: Split | undefined;
  private lastId = 0;
  private ahead = 0;
  /** Set by `out.idle`. The next sample notes since when. */
  private idle: { readonly afterMs: number; since?: number } | undefined;
  private askedAt = -Infinity;
  private readonly slowest: (Split | undefined)[] = [];

  constructor(
    routes: readonly Route[],
    /** Set if the spout has `time`. */
    private readonly timestamper: Timestamper | undefined,
    private readonly store: Store,
    private readonly finite: boolean,
    listed: readonly string[] | undefined,
    private readonly context: WorkerContext,
  ) {
    this.routes = routes.map((route) => new SourceRoute(route, finite));
    this.field = routes[0]!.source.built.time?.fields[0] ?? '';
    this.reached = new Split(0, WHOLE_TASK, routes.length, this.now);
    const stored = [...store.keys()].filter((name) => typeof name === 'string');
    for (const name of listed ?? (stored.length > 0 ? stored : [WHOLE_TASK])) this.named(name);
    for (const [key, split] of this.stored()) {
      const times = new Map(store.peek(key) as [string, number][] | undefined);
      routes.forEach((route, index) => {
        const time = times.get(route.bolt.name) ?? -Infinity;
        if (time <= this.clockLimit + maxAheadOf(route)) split.highest[index] = time;
      });
    }
  }

  /** Whether it should read no more until slower sources have caught up. */
  get heldBack(): boolean {
    return this.routes.some(({ heldBack }) => heldBack);
  }

  /** Call at each emit. */
  emitting(name = WHOLE_TASK, appendedAt = Infinity): Split {
    const split = this.last?.name === name ? this.last : (this.last = this.named(name));
    split.appendedAt = appendedAt;
    split.emitted = true;
    split.caughtUp = false;
    this.idle = undefined;
    return split;
  }

  /** Call as a tuple is sent, and no sooner: the watermark that it leads to must not overtake it. */
  sending(split: Split, { stream, values }: Emission): void {
    const { spec, time } = this.routes[0]!.route.source.built;
    if (time && !spec.steps) this.saw(split, values[stream.fields.indexOf(this.field)]);
  }

  /** Moves a split's time by the value of a tuple's time field. False if that is too far ahead. */
  saw(split: Split, value: unknown): boolean {
    const { routes, ahead } = this;
    const time = this.timestamper!.read(value, this.field);
    if (this.timestamper!.isAhead(time)) this.ahead++;
    else
      for (let index = 0; index < routes.length; index++)
        if (time > split.highest[index]! && !routes[index]!.route.needsFeedback)
          this.raise(split, index, time);
    return this.ahead === ahead;
  }

  /** A timed bolt has had tuples with these times, so all that this task sends from now on is at most `lag` older. */
  feedback({ route, times, slowest }: FeedbackFrame, task: number): void {
    const index = this.routes.findIndex((candidate) => candidate.route.id === route);
    this.routes[index]!.slowestIs(slowest, this.now);
    for (const time of times) {
      const split = time.task === task ? this.byId.get(time.split) : undefined;
      if (time.task === task) this.raise(split ?? this.reached, index, time.highest);
      if (split) split.timedAt[index] = this.now;
    }
  }

  end(name: string): void {
    this.byId.delete(this.byName.get(name)?.id ?? 0);
    this.byName.delete(name);
    this.last = undefined;
  }

  caughtUp(name = WHOLE_TASK): void {
    const split = this.named(name);
    split.caughtUp = true;
    split.behind = false;
  }

  behind(name = WHOLE_TASK): void {
    const split = this.named(name);
    split.caughtUp = false;
    split.behind = true;
    this.idle = undefined;
  }

  declareIdle(afterMs: number): void {
    this.idle ??= { afterMs };
  }

  /** Takes back all that the spout has said about its source being quiet. */
  doubt(): void {
    this.idle = undefined;
    for (const split of this.byId.values()) split.caughtUp = false;
  }

  sample({ ended, asking, hasUnsent, sent, splitsAgeMs }: SpoutActivity, now: number): void {
    if (asking) this.askedAt = now;
    else if (now - this.askedAt >= TRUSTED_MS) this.doubt();
    this.dueAt = Infinity;
    const passed = (at: number): boolean => {
      this.dueAt = Math.min(this.dueAt, at > now ? at : now + TRUSTED_MS);
      return at <= now && !hasUnsent;
    };
    const idle = ended || (this.idle !== undefined && passed((this.idle.since ??= now) + this.idle.afterMs));
    const awaited: Split[] = [];
    for (const split of idle ? [] : this.byId.values()) {
      if (split.emitted) {
        split.emittedAt = now;
        split.behind = false;
      }
      split.emitted = false;
      if (!split.caughtUp || !passed(split.emittedAt + FOLLOW_AFTER_MS)) awaited.push(split);
    }
    const { clockLimit } = this;
    this.routes.forEach((route, index) => {
      let slowest: Split | undefined;
      for (const split of awaited)
        if (!slowest || split.highest[index]! < slowest.highest[index]!) slowest = split;
      this.slowest[index] = slowest ?? (idle ? undefined : this.reached);
      const reached = this.reached.highest[index]!;
      const times: Watermark = {
        bound: slowest ? Math.min(slowest.highest[index]!, clockLimit) : Infinity,
        reached: Math.min(reached, clockLimit),
        idle,
        ended,
        endedAt: ended ? reached : -Infinity,
      };
      route.update(times, sent, splitsAgeMs, now);
      this.dueAt = Math.min(this.dueAt, route.dueAt, reached > clockLimit ? now + CLOCK_STEP_MS : Infinity);
    });
  }

  /** Call at a barrier. */
  save(): void {
    const { store } = this;
    for (const key of [...store.keys()])
      if (key !== REACHED && !this.byName.has(key as string)) store.deleteForGood(key);
    for (const [key, { highest }] of this.stored()) {
      const times = this.routes.map(({ route }, index) => [route.bolt.name, highest[index]]);
      if (highest.some(Number.isFinite) && String(times) !== String(store.peek(key)))
        store.setForGood(key, times);
    }
  }

  reading(): TimeReading {
    const { now } = this;
    const splits = this.routes.flatMap(({ route, watermark, movedAt }, index): SlowestSplit[] => {
      const split = this.slowest[index];
      if (!split) return [];
      let why: SlowestSplit['why'] = now - split.emittedAt > TRUSTED_MS ? 'quiet' : 'reading';
      if (route.needsFeedback && split.emittedAt - split.timedAt[index]! > FOLLOW_AFTER_MS) why = 'unseen';
      if (this.finite && why === 'quiet' && split.highest[index] === -Infinity) why = 'unread';
      if (why === 'quiet' && split.behind) why = 'behind';
      if (split === this.reached) why = 'following';
      if (this.finite && route.lagMs === undefined) why = 'finite';
      const time = why === 'following' ? watermark.reached : watermark.bound;
      const about = { bolt: route.bolt.name, split: split.name, why };
      return [{ ...about, watermark: Number.isFinite(time) ? time : undefined, stillMs: now - movedAt }];
    });
    return { ahead: this.ahead, splits, heldBack: this.heldBack };
  }

  private get now(): number {
    return this.context.platform.clock.monotonic();
  }

  private get clockLimit(): number {
    return this.context.capsTime ? this.context.platform.clock.now() : Infinity;
  }

  private stored(): [string | boolean, Split][] {
    return [...this.byName, [REACHED, this.reached]];
  }

  private named(name: string): Split {
    let split = this.byName.get(name);
    if (split) return split;
    // A spout that names its splits does not have the one that stands for its whole input.
    const whole = this.byName.get(WHOLE_TASK);
    if (whole && whole !== this.last && !whole.highest.some(Number.isFinite)) this.end(WHOLE_TASK);
    split = new Split(++this.lastId, name, this.routes.length, this.now);
    this.byName.set(name, split);
    this.byId.set(split.id, split);
    return split;
  }

  private raise(split: Split, index: number, time: number): void {
    if (time > split.appendedAt) {
      if (time > split.appendedAt + maxAheadOf(this.routes[index]!.route))
        return void (index === 0 && this.ahead++);
      time = split.appendedAt;
    }
    if (time > split.highest[index]!) split.highest[index] = time;
    if (time > this.reached.highest[index]!) this.reached.highest[index] = time;
  }
}

function maxAheadOf({ source, bolt }: Route): number {
  return (source.built.time ?? bolt.built.time)!.maxAheadMs;
}
