import type { Dice } from '../dice.js';
import { planSize, type BoltPlan, type SpoutPlan, type TopologyPlan } from '../topology-plan.js';
import { planInput, type TaskInput } from './input.js';

/** Bolts with no `time`. All but the first two keep tuples back, each until another hook. */
export const UNTIMED_KINDS = ['filter', 'rekey', 'held', 'flush', 'tick', 'clock timer'] as const;
export const TIMED_KINDS = ['tumbling', 'sliding', 'session', 'join', 'timer'] as const;

export type WindowShape = { length: number; slide: number } | { gap: number };

export interface TimedSpoutPlan extends SpoutPlan {
  /** Set if the spout has `time`. */
  readonly time?: { readonly lagMs: number | undefined };
  readonly finite: boolean;
  /** For each task. */
  readonly input: readonly TaskInput[];
}

export interface StepPlan extends BoltPlan {
  readonly kind: (typeof UNTIMED_KINDS | typeof TIMED_KINDS)[number] | 'sink';
  /** Set if the bolt has `time`. */
  readonly time?: { readonly lagMs: number | undefined; readonly declaresHold: boolean };
  /** Whether a result has the time at which its window starts or its timer was set, or that at which it is due. */
  readonly stamp?: 'start' | 'end';
  readonly window?: WindowShape;
  readonly keyed?: boolean;
  readonly aggregates?: boolean;
  readonly joinType?: 'inner' | 'left';
  /** How long after a tuple's time its timer is due. */
  readonly delayMs?: number;
}

export interface TimedPlan extends TopologyPlan {
  readonly timed: true;
  readonly spouts: readonly TimedSpoutPlan[];
  /** In graph order. The last is the sink. */
  readonly bolts: readonly StepPlan[];
}

/** A random graph with event time, and input that keeps to its lag. */
export function planTimed(dice: Dice, { id, name, submitAt, busyUntil }): TimedPlan {
  const ends = dice.chance(0.5);
  // With no lag stated, endless input has to be sorted, and finite input may be in any order.
  const lagMs = dice.pick([undefined, 0, 30, 200]);
  const finite = ends && dice.chance(0.6);
  const disorderMs = lagMs ?? (finite ? Infinity : 0);

  const spouts = ['source', 'source2'].slice(0, dice.pick([1, 1, 2])).map((name): TimedSpoutPlan => {
    const size = planSize(dice, name, 2);
    const numbers = Math.ceil(dice.int(20, 50) / size.tasks);
    const burst = dice.pick([1, 2, 4, 12]);
    const spanMs = dice.pick([0, 0.3, 1, 1]) * Math.max(1000, busyUntil - submitAt);
    const time = dice.chance(0.5) ? { lagMs: dice.pick([lagMs, lagMs, undefined]) } : undefined;
    const input = planInput(dice, size.tasks, numbers, { disorderMs, timed: time !== undefined });
    const gapMs = Math.round(spanMs / Math.ceil(numbers / burst));
    return { ...size, numbers, burst, gapMs, time, finite, input, awaits: true, hooks: 'none', padding: 0 };
  });

  const kinds = Array.from({ length: dice.int(0, 4) }, () =>
    dice.pick(dice.pick([UNTIMED_KINDS, TIMED_KINDS])),
  );
  kinds.push(dice.pick(TIMED_KINDS));
  const names = spouts.map(({ name }) => name);
  const bolts: StepPlan[] = [];
  const unread = () =>
    names.filter((name) => !bolts.some(({ inputs }) => inputs.some(({ from }) => from === name)));
  for (const [index, drawn] of kinds.entries()) {
    // Joins in a row would multiply the tuples.
    const mayJoin = names.length > 1 && bolts.every(({ kind }) => kind !== 'join');
    const kind = drawn === 'join' && !mayJoin ? 'tumbling' : drawn;
    const sources = [dice.pick(dice.chance(0.8) ? unread() : names)];
    if (kind === 'join' || (names.length > 1 && dice.chance(0.3)))
      sources.push(dice.pick(names.filter((name) => name !== sources[0])));
    // A bolt need not state the lag that all its spouts state.
    const stated = spouts.every(({ time }) => time?.lagMs !== undefined) && dice.chance(0.6);
    bolts.push(planStep(dice, `step${index}`, kind, sources, stated ? undefined : lagMs));
    names.push(`step${index}`);
  }
  bolts.push(planStep(dice, 'sink', 'sink', unread(), undefined));
  const checkpointMs = dice.pick([300, 1000, 1000]);
  return { id, name, submitAt, timed: true, workers: dice.int(1, 4), ends, checkpointMs, spouts, bolts };
}

function planStep(dice: Dice, name: string, kind: StepPlan['kind'], sources: string[], lagMs): StepPlan {
  const timed = TIMED_KINDS.includes(kind);
  const keyed = kind === 'join' || kind === 'timer' || dice.chance(0.8);
  const grouping = timed ? (keyed ? 'byFields' : 'global') : dice.pick(['shuffle', 'shuffle', 'byFields']);
  const slow = (kind === 'filter' || kind === 'rekey') && dice.chance(0.6);
  const ticks = kind === 'tick' || (kind === 'flush' && dice.chance(0.3));
  const step = {
    ...planSize(dice, name, 2),
    kind,
    inputs: sources.map((from) => ({ from, grouping })),
    fanOut: timed && kind !== 'join' ? 1 : ({ filter: 1, rekey: 1, sink: 0 }[kind] ?? Infinity),
    longestCallMs: slow ? dice.pick([5, 50, 200]) : 0,
    concurrency: slow ? dice.pick([1, 4]) : 1,
    batch: dice.int(2, 8),
    tickMs: ticks ? dice.pick([400, 1000]) : undefined,
    mishaps: dice.chance(0.2) ? ['throw'] : [],
  };
  if (!timed) return step;
  const stamp = dice.pick(['start', 'end']);
  const time = { lagMs, declaresHold: stamp === 'end' && dice.chance(0.5) };
  if (kind === 'timer') return { ...step, time, stamp, delayMs: dice.pick([1, 50, 300]) };
  const window = planWindow(dice, kind === 'join' ? dice.pick(['tumbling', 'sliding', 'session']) : kind);
  return {
    ...step,
    time,
    stamp,
    window,
    keyed,
    aggregates: dice.chance(0.5),
    joinType: dice.pick(['inner', 'left']),
  };
}

function planWindow(dice: Dice, kind: string): WindowShape {
  if (kind === 'session') return { gap: dice.pick([20, 50, 150]) };
  const slide = dice.pick([50, 100, 250]);
  return { length: kind === 'sliding' ? slide * dice.pick([1.2, 2, 3]) : slide, slide };
}
