import type { Stuck } from '../cluster/stores/heartbeats.js';

export interface StuckTuple extends Stuck {
  /** For `skip`. It lasts for as long as this tuple stays stuck. */
  readonly id: string;
  readonly waysOut: string;
}

/** Whether it is a gap in a source, or a sink that is ahead. Skipping those goes on, and gives up no tuple. */
export function isGap({ hook }: Pick<StuckTuple, 'hook'>): boolean {
  return hook === 'nextTuple' || hook === 'lastCommitted';
}
