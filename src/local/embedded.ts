import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { revealSources } from '../bundle/debugging.js';
import { checkBundle, unpackBundle } from '../bundle/format.js';
import { loadBundle } from '../bundle/load.js';
import { lendStandardStreams } from '../connectors/files/standard-streams.js';
import type { Platform } from '../platform/platform.js';
import { startThread } from '../platform/threads.js';
import { startLocalCluster, type LocalCluster } from './local-cluster.js';
import type { CodeSource, LocalWorkerOptions } from './local-host.js';
import type { StateFolder } from './state-folder.js';

/** A run with no state folder is taken for a trial, which a call that keeps throwing soon ends. */
const PATIENCE_MS = 3000;

export interface EmbeddedOptions extends Pick<LocalWorkerOptions, 'onDeadLetter'> {
  /** Without it, nothing outlasts the process. */
  readonly state?: StateFolder | undefined;
  /** The topology's file, so that debuggers and profiles can show the user's own source. */
  readonly entry?: string;
}

/** The back end of `natstorm run`: a local cluster that runs real bundles. */
export function startEmbedded(
  platform: Platform,
  { state, entry, onDeadLetter }: EmbeddedOptions = {},
): Promise<LocalCluster> {
  const folder = state?.scratch ?? temporaryFolder();
  const folderOf = (digest: string): string => join(folder, digest);
  let releaseOutput: (() => void) | undefined;
  const code: CodeSource = {
    folderOf,
    has: (digest) => existsSync(folderOf(digest)),
    async install(digest, bundle) {
      await unpackBundle(bundle, folderOf(digest));
      if (entry) await revealSources(folderOf(digest), entry);
    },
    load(digest) {
      releaseOutput = lendStandardStreams();
      return loadBundle(folderOf(digest));
    },
  };
  const workerOptions = {
    patienceMs: state ? Infinity : PATIENCE_MS,
    startThread,
    folder,
    onBuilt: () => releaseOutput?.(),
    onDeadLetter,
    rssBytes: () => process.memoryUsage.rss(),
  };
  return startLocalCluster(platform, code, workerOptions, state && { server: state.server, checkBundle });
}

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
