import type { StuckTuple } from './stuck-tuple.js';

/** Quoted text, and words with a digit: the parts of a message that tell one tuple from the next. */
const PARTICULARS = /"[^"]*"|'[^']*'|\b(?=\w*\d)\w+/g;

/** Calls that are stuck for the same reason. Its other members are those of the one that has been stuck longest. */
export interface StuckGroup extends StuckTuple {
  /** The same for as long as any call fails in this way. */
  readonly key: string;
  readonly members: readonly StuckTuple[];
}

/** Groups by the hook, the line that threw and the shape of the message. */
export function groupStuck(stuck: readonly StuckTuple[]): StuckGroup[] {
  const groups = new Map<string, StuckTuple[]>();
  for (const one of [...stuck].sort((a, b) => a.since - b.since)) {
    const { component, hook, location, message, tuple } = one;
    const key = JSON.stringify([component, hook, location, message.replace(PARTICULARS, ''), !tuple]);
    groups.set(key, [...(groups.get(key) ?? []), one]);
  }
  return Array.from(groups, ([key, members]) => ({ ...members[0]!, key, members }));
}

/** The group's ways out, with a `skip` command that names just these members. */
export function waysOutFor({ id, waysOut }: StuckGroup, shown: readonly StuckTuple[]): string {
  return waysOut.replace(` ${id}"`, ` ${shown.map((member) => member.id).join(' ')}"`);
}
