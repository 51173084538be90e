import { z } from 'zod';
import { count, format, FORMAT, name } from '../schema.js';
import type { Records } from './records.js';

const RELEASES_KEPT = 1000;

/** What a replica was started with: its code, args and revision. */
export const releaseSchema = z.object({
  /** A digest of those. */
  id: name,
  /** Releases are numbered as the cluster first sees them. None ever replaces one with a higher number. */
  number: count,
  /** Its `--rewind` and `--drop-state` options, as text, so that the next release does not repeat them. */
  resets: z.array(z.string()).optional(),
  /** Digests of the run's releases that had such options, less their revisions, so that no rollback repeats them. */
  spent: z.array(name).optional(),
});
export type Release = z.infer<typeof releaseSchema>;

/** Kept under the topology's name, and through any kill. */
export const releaseLogSchema = z.object({
  format,
  newest: count,
  /** The latest releases. The last of them has the number `newest`. */
  ids: z.array(name),
  /** The highest number of a release that the job has taken. */
  accepted: count,
});
export type ReleaseLog = z.infer<typeof releaseLogSchema>;
const NO_RELEASES: ReleaseLog = { format: FORMAT, newest: 0, ids: [], accepted: 0 };

/** The number that a release was given before, or else the next one. */
export async function numberRelease(
  logs: Records<ReleaseLog>,
  topology: string,
  id: string,
): Promise<number> {
  const { newest, ids } = await logs.update(topology, NO_RELEASES, (log) =>
    log.ids.includes(id)
      ? log
      : { ...log, newest: log.newest + 1, ids: [...log.ids, id].slice(-RELEASES_KEPT) },
  );
  return newest - ids.toReversed().indexOf(id);
}

/** Notes that the job has taken this release. Resolves to the highest that it has ever taken, or 0. */
export async function noteAccepted(
  logs: Records<ReleaseLog>,
  topology: string,
  accepted = 0,
): Promise<number> {
  return (
    await logs.update(topology, NO_RELEASES, (log) => (accepted > log.accepted ? { ...log, accepted } : log))
  ).accepted;
}
