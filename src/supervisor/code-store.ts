import { mkdir, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { unpackBundle } from '../bundle/format.js';
import type { Platform } from '../platform/platform.js';
import { hasErrorCode } from '../platform/processes.js';

const UNUSED_CODE_KEPT_MS = 3_600_000;
const OWN_ENTRY = /^(?:[0-9a-f]{64}|\.(?:unpacking|removing)-\w+)$/;

/** Unpacked bundles on disk, by digest. A folder under that name is always whole. */
export class CodeStore {
  constructor(
    private readonly folder: string,
    private readonly platform: Platform,
  ) {}

  folderOf(digest: string): string {
    return join(this.folder, digest);
  }

  /** Also marks it as used just now. */
  async has(digest: string): Promise<boolean> {
    const now = new Date(this.platform.clock.now());
    try {
      await utimes(this.folderOf(digest), now, now);
      return true;
    } catch (error) {
      if (hasErrorCode(error, 'ENOENT')) return false;
      throw error;
    }
  }

  install(digest: string, bundle: Uint8Array): Promise<void> {
    return unpackBundle(bundle, this.folderOf(digest));
  }

  /** Removes code that has not been used for a while. */
  async prune(inUse: ReadonlySet<string>): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    for (const entry of await readdir(this.folder)) {
      if (inUse.has(entry) || !OWN_ENTRY.test(entry)) continue;
      try {
        const { mtimeMs } = await stat(this.folderOf(entry));
        if (this.platform.clock.now() - mtimeMs < UNUSED_CODE_KEPT_MS) continue;
        // Renamed first, so that a removal cut short leaves nothing that looks whole.
        const doomed = this.folderOf(`.removing-${this.platform.random.id()}`);
        await rename(this.folderOf(entry), doomed);
        await rm(doomed, { recursive: true, force: true });
      } catch (error) {
        if (!hasErrorCode(error, 'ENOENT')) throw error;
      }
    }
  }
}
