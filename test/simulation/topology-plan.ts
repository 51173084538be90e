import { GROUPINGS } from '../../src/api/graph.js';
import type { Dice } from './dice.js';

/** What some components need, and some hosts have. */
export const TAG = 'gpu';

interface ComponentPlan {
  readonly name: string;
  readonly parallelism: number;
  readonly tasks: number;
  readonly thread: boolean;
  readonly needs: { readonly cpu: number; readonly tags: readonly string[] } | undefined;
}

export interface SpoutPlan extends ComponentPlan {
  /** Each task emits this many numbers, a burst at a time. */
  readonly numbers: number;
  readonly burst: number;
  readonly gapMs: number;
  /** Whether `nextTuple` awaits its source, or returns to be polled again. */
  readonly awaits: boolean;
  /** Whether such a call also awaits `ready`. */
  readonly readies?: boolean;
  readonly hooks: 'none' | 'ack' | 'ack and fail';
  /** Bytes of ballast in each tuple. */
  readonly padding: number;
}

export interface BoltPlan extends ComponentPlan {
  readonly inputs: readonly { from: string; grouping: string }[];
  /** How many tuples it emits for each that it executes. */
  readonly fanOut: number;
  /** Above zero, `execute` is async. */
  readonly longestCallMs: number;
  readonly concurrency: number;
  /** Above zero, it holds tuples, and anchors one output to up to this many. */
  readonly batch: number;
  readonly tickMs: number | undefined;
  readonly flushes: boolean;
  readonly finishes: boolean;
  /** What goes wrong with a tuple now and then. `poison` throws until it is skipped or out of attempts. */
  readonly mishaps: readonly ('throw' | 'hang' | 'poison' | 'fail' | 'reject')[];
  readonly attempts: number | undefined;
}

export interface TopologyPlan {
  readonly id: string;
  readonly name: string;
  readonly submitAt: number;
  /** Set if it is killed amid the faults, with its input unfinished. */
  readonly killAt?: number;
  readonly workers: number;
  /** Whether the spouts end their input, or just fall quiet. */
  readonly ends: boolean;
  /** Set if it is checkpointed. */
  readonly checkpointMs?: number;
  /** Set if it goes by event time. */
  readonly timed?: true;
  readonly spouts: readonly SpoutPlan[];
  readonly bolts: readonly BoltPlan[];
}

/** Each bolt, and what it reads. */
const SHAPES = [
  { sink: ['source'] },
  { a: ['source'], sink: ['a'] },
  { a: ['source'], b: ['a'], sink: ['b'] },
  { a: ['source'], b: ['source'], sink: ['a', 'b'] },
  { a: ['source'], left: ['a'], sink: ['a'] },
  { a: ['source', 'source2'], sink: ['a'] },
];

export function planTopology(dice: Dice, { id, name, submitAt, gentle, busyUntil }): TopologyPlan {
  const basics = { id, name, submitAt, workers: dice.int(1, 4), ends: dice.chance(0.6) };
  if (dice.chance(0.05)) return { ...basics, ...flood(dice) };

  const shape: Record<string, string[]> = dice.pick(SHAPES);
  const read = Object.values(shape).flat();
  const spouts = [...new Set(read)]
    .filter((name) => !shape[name])
    .map((name) => planSpout(dice, name, Math.max(1000, busyUntil - submitAt)));
  // A spout that replays for itself may be moved first, and its successor then reads more than that tuple again.
  const mayFail = !gentle || spouts.every(({ hooks }) => hooks !== 'ack and fail');
  const bolts = Object.entries(shape).map(([name, sources]) => {
    const inputs = sources.map((from) => {
      const alone = read.filter((other) => other === from).length === 1;
      const groupings = GROUPINGS.filter(
        (kind) => (kind !== 'direct' || alone) && (kind !== 'all' || name !== 'a'),
      );
      return { from, grouping: dice.pick([...groupings, 'shuffle', 'byFields', 'byFields']) };
    });
    return planBolt(dice, name, inputs, { last: !read.includes(name), ends: basics.ends, mayFail });
  });
  return { ...basics, spouts, bolts };
}

export function planSize(dice: Dice, name: string, most: number): ComponentPlan {
  const parallelism = dice.int(1, most);
  const needs = dice.chance(0.08) ? { cpu: dice.pick([0, 0.5, 1]), tags: dice.pick([[], [TAG]]) } : undefined;
  return {
    name,
    parallelism,
    tasks: parallelism + dice.pick([0, 0, 1, 2]),
    thread: dice.chance(0.06),
    needs,
  };
}

export function planSpout(dice: Dice, name: string, spanMs: number): SpoutPlan {
  const size = planSize(dice, name, 2);
  const numbers = Math.ceil(dice.int(30, 80) / size.tasks);
  const burst = dice.pick([1, 2, 4, 12]);
  const gapMs = Math.round((dice.pick([0.3, 1, 1, 1]) * spanMs) / Math.ceil(numbers / burst));
  const hooks = dice.pick(['none', 'ack', 'ack and fail']);
  return { ...size, numbers, burst, gapMs, hooks, awaits: dice.chance(0.75), padding: 0 };
}

function planBolt(dice: Dice, name: string, inputs, { last, ends, mayFail }): BoltPlan {
  const style = dice.pick(['plain', 'async', 'async', 'holding']);
  const flushes = style === 'holding' && dice.chance(0.7);
  const ticks = style === 'holding' ? !(flushes && ends && dice.chance(0.3)) : dice.chance(0.1);
  const mishaps = ['throw', 'poison', 'reject', style === 'async' && 'hang', mayFail && 'fail'];
  return {
    ...planSize(dice, name, 3),
    inputs,
    fanOut: last ? 0 : dice.pick([1, 1, 2]),
    longestCallMs: style === 'async' ? dice.pick([5, 50, 200]) : 0,
    concurrency: style === 'async' ? dice.pick([1, 2, 4]) : 1,
    batch: style === 'holding' ? dice.int(2, 5) : 0,
    tickMs: ticks ? dice.pick([400, 1000]) : undefined,
    flushes,
    finishes: name === 'sink' && ends && dice.chance(0.15),
    mishaps: mishaps.filter((mishap) => mishap && dice.chance(0.2)),
    attempts: dice.chance(0.3) ? 3 : undefined,
  };
}

/** More bytes at once than a link or a spout may have under way, for a bolt that sits on them. */
function flood(dice: Dice): Pick<TopologyPlan, 'spouts' | 'bolts'> {
  const one = { parallelism: 1, tasks: 1 };
  const source = { ...planSpout(dice, 'source', 0), ...one, numbers: 200, hooks: 'ack', padding: 200_000 };
  const sink = planBolt(dice, 'sink', [{ from: 'source', grouping: 'shuffle' }], { last: true });
  const sitting = { batch: Infinity, tickMs: 2000, longestCallMs: 0, concurrency: 1, mishaps: [] };
  return { spouts: [source], bolts: [{ ...sink, ...one, ...sitting }] };
}
