import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { hasErrorCode } from './errors.js';

export interface Usage {
  readonly bytes: number;
  readonly changedAt: number;
}

/** The size and latest change of a file, or of all the files under a folder. What vanishes meanwhile counts for nothing. */
export async function usageOf(path: string): Promise<Usage> {
  const stats = await lstat(path).catch(unlessMissing);
  if (!stats?.isDirectory()) return { bytes: stats?.size ?? 0, changedAt: stats?.mtimeMs ?? 0 };
  let [bytes, changedAt] = [0, 0];
  for (const entry of await entriesOf(path)) {
    const part = await usageOf(join(path, entry));
    bytes += part.bytes;
    changedAt = Math.max(changedAt, part.changedAt);
  }
  return { bytes, changedAt };
}

export async function entriesOf(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(unlessMissing)) ?? [];
}

/** For a `catch`: turns "no such file" into undefined. */
export function unlessMissing(error: unknown): undefined {
  if (!hasErrorCode(error, 'ENOENT')) throw error;
}
