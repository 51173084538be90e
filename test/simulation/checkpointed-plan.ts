import type { Dice } from './dice.js';
import { planSize, planSpout, type BoltPlan, type TopologyPlan } from './topology-plan.js';

export interface StagePlan extends BoltPlan {
  /** The stateful bolt changes objects in place, so that a throw cannot be undone there. */
  readonly inPlace: boolean;
  /** It awaits `ready` after it has emitted, with the same result. */
  readonly readies: boolean;
}

/** Spouts, a stateful `count` and a `sink` that commits, with or without stateless bolts between them. */
export function planCheckpointed(dice: Dice, { id, name, submitAt, busyUntil }): TopologyPlan {
  const spouts = ['source', 'source2'].slice(0, dice.pick([1, 1, 2])).map((name) => ({
    ...planSpout(dice, name, Math.max(1000, busyUntil - submitAt)),
    hooks: dice.pick(['none', 'ack']),
    readies: dice.chance(0.3),
  }));
  let sources = spouts.map(({ name }) => name);
  const bolts = [dice.chance(0.5) && 'before', 'count', dice.chance(0.5) && 'after', 'sink']
    .filter(Boolean)
    .map((name) => {
      const grouping = name === 'count' ? 'byFields' : dice.pick(['byFields', 'byFields', 'shuffle']);
      const inputs = sources.map((from) => ({ from, grouping }));
      sources = [name];
      return planStage(dice, name, inputs);
    });
  const checkpointMs = dice.pick([300, 1000, 1000]);
  return { id, name, submitAt, workers: dice.int(1, 4), ends: dice.chance(0.6), checkpointMs, spouts, bolts };
}

function planStage(dice: Dice, name: string, inputs): StagePlan {
  const stateless = name === 'before' || name === 'after';
  const style = name === 'sink' ? 'async' : dice.pick(['plain', 'async', stateless ? 'holding' : 'plain']);
  const mishaps = [
    'throw',
    'reject',
    style === 'async' && 'hang',
    ...(name === 'sink' ? [] : ['poison', 'fail']),
  ];
  const batch = style === 'holding' ? dice.int(2, 5) : 0;
  return {
    ...planSize(dice, name, 3),
    inputs,
    fanOut: Math.max(1, batch),
    longestCallMs: style === 'async' ? dice.pick([5, 50, 200]) : 0,
    concurrency: stateless && style === 'async' ? dice.pick([1, 2, 4]) : 1,
    batch,
    flushes: style === 'holding',
    mishaps: mishaps.filter((mishap) => mishap && dice.chance(0.2)),
    attempts: dice.chance(0.4) ? 2 : undefined,
    inPlace: dice.chance(0.5),
    readies: style === 'async' && dice.chance(0.3),
  };
}
