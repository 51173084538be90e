import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, usageOf } from './disk.js';
import type { DiskRetention } from './host.js';

/** Workers' logs on disk, a folder for each topology. */
export class LogFolders {
  /** When each folder was first found without its topology. */
  private orphans = new Map<string, number>();

  constructor(
    private readonly folder: string,
    private readonly keptMs: number,
  ) {}

  /** Removes the logs of topologies long gone, and then the oldest idle ones until the rest fit. Resolves to their size. */
  async sweep(retention: DiskRetention, roomBytes: number, now: number): Promise<number> {
    const names = await entriesOf(this.folder);
    const gone = names.filter((name) => !retention.isListed(name) && !retention.runsTopology(name));
    this.orphans = new Map(gone.map((name) => [name, this.orphans.get(name) ?? now]));
    const logs = await Promise.all(
      names.map(async (name) => ({ name, ...(await usageOf(join(this.folder, name))) })),
    );

    let total = logs.reduce((sum, { bytes }) => sum + bytes, 0);
    const expired = (name: string): boolean => now - (this.orphans.get(name) ?? Infinity) >= this.keptMs;
    logs.sort((a, b) => Number(expired(b.name)) - Number(expired(a.name)) || a.changedAt - b.changedAt);
    for (const { name, bytes } of logs) {
      if (retention.runsTopology(name) || (total <= roomBytes && !expired(name))) continue;
      // Synchronous, so that no worker can be started with its log in a half-removed folder.
      rmSync(join(this.folder, name), { recursive: true, force: true });
      total -= bytes;
    }
    return total;
  }
}
