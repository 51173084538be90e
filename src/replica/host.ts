import { readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { MAX_NAME_LENGTH } from '../values/limits.js';
import { NAME_PATTERN } from '../values/names.js';
import type { Cluster } from '../cluster/cluster.js';
import { unlessMissing } from '../platform/folders.js';
import { FolderInUse } from '../supervisor/folder-lock.js';
import type { Host } from '../supervisor/host.js';
import { openProcessHost, type ProcessHostOptions } from '../supervisor/process-host.js';

const SUFFIX_LENGTH = 6;

export interface ReplicaHostOptions extends Omit<ProcessHostOptions, 'folder' | 'tied'> {
  /** By default, the first of this machine's numbered folders that no other replica is using. */
  readonly folder: string | undefined;
  /** The machine's name, as a legal id. */
  readonly machine: string;
}

/** Gives a replica a folder and an id of its own, however many others share its machine, or its machine's name. */
export async function openReplicaHost(
  cluster: Cluster,
  options: ReplicaHostOptions,
): Promise<{ id: string; host: Host }> {
  for (let n = 1; ; n++) {
    const folder = options.folder ?? join(homedir(), '.natstorm', cluster.name, `${options.machine}.${n}`);
    try {
      const host = await openProcessHost({ ...options, folder, tied: true }, cluster);
      return { host, id: await idIn(folder, options.machine, cluster) };
    } catch (error) {
      if (options.folder !== undefined || !(error instanceof FolderInUse)) throw error;
    }
  }
}

/** The id stays with the folder, so that a replica that crashed takes its work back before it is missed. */
async function idIn(folder: string, machine: string, { random }: Cluster): Promise<string> {
  const file = join(folder, 'id');
  const kept = await readFile(file, 'utf8').catch(unlessMissing);
  if (kept && NAME_PATTERN.test(kept)) return kept;
  const id = `${machine.slice(0, MAX_NAME_LENGTH - SUFFIX_LENGTH - 1)}-${random.id().slice(0, SUFFIX_LENGTH)}`;
  await writeFile(file, id);
  return id;
}
