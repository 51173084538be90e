import { systemClock, type Clock } from './clock.js';
import type { Log } from './log.js';
import { systemRandom, type Random } from './random.js';

/** What one process, real or simulated, gets from its surroundings. */
export interface Platform {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
}

export function systemPlatform(log: Log): Platform {
  return { clock: systemClock, random: systemRandom(), log };
}
