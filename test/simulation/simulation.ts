import { setImmediate as realTurn } from 'node:timers/promises';
import { stackOf } from '../../src/platform/errors.js';
import { messageOf } from '../../src/values/errors.js';
import { Dice } from './dice.js';
import { planScenario, type Scenario } from './scenario.js';
import { Story } from './story.js';
import type { Trace } from './trace.js';
import { World } from './world/world.js';

export interface SimulationOptions {
  readonly print?: (line: string) => void;
  /** Changes the scenario that the seed has chosen. */
  readonly amend?: (scenario: Scenario) => Scenario;
}

/** Runs one seed to its end, or to its first violation. Run one at a time. */
export async function simulate(
  seed: number,
  { print, amend = (same) => same }: SimulationOptions = {},
): Promise<Trace> {
  const dice = new Dice(seed);
  const world = new World(amend(planScenario(dice.fork())), dice.fork(), print);
  const { clock, trace, scenario } = world;
  print?.(JSON.stringify(scenario));
  const crashed = (error: unknown) => {
    print?.(stackOf(error));
    trace.violate('no errors', `nothing caught: ${messageOf(error)}`);
  };
  process.on('unhandledRejection', crashed);
  let over = false;
  void new Story(world, dice.fork())
    .play()
    .catch(crashed)
    .finally(() => (over = true));
  await clock.runUntil(() => over || trace.violation !== undefined, Infinity).catch(crashed);
  // Node reports a rejection as unhandled only at the end of a turn.
  await realTurn();
  process.off('unhandledRejection', crashed);
  return trace;
}

export function describeFailure(seed: number, { violation }: Trace): string {
  return `seed ${seed} broke "${violation.invariant}": ${violation.detail}\n  replay it: npm run simulate -- --seed ${seed}`;
}
