import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, usageOf } from '../platform/folders.js';
import type { Retention } from './host.js';

/** Folders that outlast the workers which write them. */
export class SweptFolders {
  /** When each folder was first found to be unwanted. */
  private orphans = new Map<string, number>();

  constructor(
    private readonly folder: string,
    private readonly keptMs: number,
  ) {}

  /** Removes those that have long been unwanted, and then the oldest idle ones until the rest fit. Resolves to their size. */
  async sweep(retention: Retention, roomBytes: number, now: number): Promise<number> {
    const names = await entriesOf(this.folder);
    const gone = names.filter((name) => !retention.isWanted(name) && !retention.isInUse(name));
    this.orphans = new Map(gone.map((name) => [name, this.orphans.get(name) ?? now]));
    const folders = await Promise.all(
      names.map(async (name) => ({ name, ...(await usageOf(join(this.folder, name))) })),
    );

    let total = folders.reduce((sum, { bytes }) => sum + bytes, 0);
    const expired = (name: string): boolean => now - (this.orphans.get(name) ?? Infinity) >= this.keptMs;
    folders.sort((a, b) => Number(expired(b.name)) - Number(expired(a.name)) || a.changedAt - b.changedAt);
    for (const { name, bytes } of folders) {
      if (retention.isInUse(name) || (total <= roomBytes && !expired(name))) continue;
      // Synchronous, so that no worker can be started in a half-removed folder.
      rmSync(join(this.folder, name), { recursive: true, force: true });
      total -= bytes;
    }
    return total;
  }
}
