// What to make of a topology's record after JetStream has gone back to an older copy of its store.
import type { Versioned } from './records.js';
import type { Stored } from './tombstone.js';
import type { TopologyRecord } from './topology-record.js';
import { recovered } from '../transitions.js';

/** The longest that reads stay stale: a leader that is cut off goes on answering them for up to 8 s. */
export const STALE_READ_MS = 10_000;

/**
 * Whether `found` lacks something that `known` had. A higher revision does not rule that out: revisions count
 * the writes to the whole bucket, so an old record that is written again can pass the revision of a lost one.
 */
export function isBehind(found: Versioned<Stored>, known: Versioned<Stored>): boolean {
  if (found.revision < known.revision) return true;
  const [now, before] = [found.value, known.value];
  if (now.erased || before.erased || now.run !== before.run) return false;
  if (now.generation < before.generation || now.command < before.command) return true;
  if (now.checkpoint && checkpointOf(now) < checkpointOf(before)) return true;
  if (now.generation > before.generation) return false;
  return (
    checkpointOf(now) < checkpointOf(before) ||
    (before.closing !== undefined && now.closing === undefined) ||
    tokensOf(now).join() !== tokensOf(before).join()
  );
}

/**
 * The record that ends every worker which may have acted on the lost writes, in a generation that none of
 * them has used. Undefined if there can be no such worker, as when another process has seen to it.
 */
export function withoutWorkersAhead(found: Stored, known: Stored): TopologyRecord | undefined {
  if (found.erased || known.erased || found.run !== known.run) return undefined;
  const ahead = new Set(tokensOf(known));
  if (found.generation > known.generation && !tokensOf(found).some((token) => ahead.has(token)))
    return undefined;
  return recovered(found, known.generation);
}

/** Whether `found` is a run that had been killed or replaced by the time of `known`. */
export function isRevived(found: TopologyRecord, known: Stored): boolean {
  return (known.erased || known.run !== found.run) && known.receipts.some(({ run }) => run === found.run);
}

/** For the errors of the run that the store now has. */
export function describeLoss(found: TopologyRecord): string {
  const from = found.checkpoint ? `checkpoint ${checkpointOf(found)}` : 'the stored positions';
  return `JetStream's store went back in time, as after a power loss or a restore from a backup. This run's workers start again from ${from}; repeat any command that you gave since then`;
}

function checkpointOf({ checkpoint }: TopologyRecord): number {
  return checkpoint?.stamp[0] ?? 0;
}

function tokensOf({ workers }: TopologyRecord): string[] {
  return workers.flatMap(({ token }) => token ?? []);
}
