/** What a command left undone, and what a run guarantees, in the words that the command line and the dashboard share. */

import type { Unfinished } from './kill.js';
import { counted } from '../values/quantities.js';
import type { ReplayResult } from './replay.js';
import type { TopologyReport } from './topology-report.js';

export function describeUnfinished({ cutShort, unwritten }: Unfinished, checkpointKept: boolean): string {
  const facts = [
    ...(cutShort ? ['the drain did not finish'] : []),
    ...unwritten.map(
      ({ component, tuples }) => `"${component}" left up to ${counted(tuples, 'tuple')} unwritten`,
    ),
  ];
  const remedy = checkpointKept
    ? 'nothing is lost: mend the cause, and resume it to have the rest written'
    : 'no checkpoint is kept, so to get the missing results, submit it again and have it read that input again';
  return `${facts.join(', and ')}; ${remedy}`;
}

/** Undefined if every letter was processed, and nothing was given up on. */
export function describeReplayFailure({ stayed, cameBack, downstream }: ReplayResult): string | undefined {
  const facts = [
    cameBack > 0 && `${cameBack} came back, as the bolt gave up again`,
    downstream > 0 && `bolts further on left ${counted(downstream, 'new dead letter')}`,
    stayed[0] && `${counted(stayed.length, 'dead letter')} could not be replayed: ${stayed[0].reason}`,
  ];
  return facts.filter(Boolean).join('; ') || undefined;
}

export function describeGuarantee({ guarantee, cannotRewind }: TopologyReport): string {
  if (cannotRewind.length === 0) return guarantee;
  if (guarantee === 'exactly-once')
    return `weaker than exactly-once, as a crash or a move may lose or repeat the tuples of spouts that cannot rewind: ${cannotRewind.join(', ')}`;
  return `${guarantee}, weakened by spouts that have no position and cannot rewind after a crash: ${cannotRewind.join(', ')}`;
}
