import { existsSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { unpackBundle } from '../bundle/format.js';
import type { Platform } from '../platform/platform.js';
import { entriesOf, usageOf } from '../platform/folders.js';

const CODE = /^[0-9a-f]{64}$/;
const LEFTOVER = /^\.(?:unpacking|removing)-/;

/** Unpacked bundles on disk, by digest. A folder under that name is always whole. */
export class CodeStore {
  private installs = 0;
  /** A bundle never changes, so it is measured once. */
  private sizes = new Map<string, number>();

  constructor(
    private readonly folder: string,
    private readonly platform: Platform,
  ) {}

  folderOf(digest: string): string {
    return join(this.folder, digest);
  }

  has(digest: string): Promise<boolean> {
    return Promise.resolve(existsSync(this.folderOf(digest)));
  }

  async install(digest: string, bundle: Uint8Array): Promise<void> {
    this.installs++;
    try {
      await unpackBundle(bundle, this.folderOf(digest));
    } finally {
      this.installs--;
    }
  }

  /** Removes the code that is not in use, and what a crash left half done. Resolves to the size of the rest. */
  async sweep(isInUse: (digest: string) => boolean): Promise<number> {
    const sizes = new Map<string, number>();
    for (const entry of await entriesOf(this.folder)) {
      const path = this.folderOf(entry);
      if (CODE.test(entry) && isInUse(entry)) {
        sizes.set(entry, this.sizes.get(entry) ?? (await usageOf(path)).bytes);
      } else if (CODE.test(entry)) {
        // Renamed first, so that a removal under way or cut short leaves nothing that looks whole.
        const doomed = this.folderOf(`.removing-${this.platform.random.id()}`);
        renameSync(path, doomed);
        await rm(doomed, { recursive: true, force: true });
      } else if (LEFTOVER.test(entry) && this.installs === 0) {
        await rm(path, { recursive: true, force: true });
      }
    }
    this.sizes = sizes;
    return [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
  }
}
