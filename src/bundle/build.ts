import { open, readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { messageOf, TopologyError } from '../values/errors.js';
import type { Graph } from '../api/graph.js';
import type { Args } from '../api/topology.js';
import { quote } from '../values/names.js';
import { readAssets } from './assets.js';
import { compile } from './compile.js';
import { declaredAssets } from './declared-assets.js';
import { BUNDLE_FORMAT, packBundle, readBundle, type BundleContents } from './format.js';
import { normalAssetName } from './layout.js';
import type { Rehearsal } from './rehearsal.js';
import { loadAssetList, runTrial } from './trial.js';

const DEFAULT_DEADLINE_MS = 20_000;
/** A built file starts as all gzip does, which no source file can. */
const GZIP_MAGIC = Buffer.of(0x1f, 0x8b);

export interface BundleOptions {
  /** The module whose default export is the topology, or the file that `natstorm build` made of it. */
  readonly file: string;
  readonly args: Args;
  /** Packages to leave out, because the hosts have them installed. */
  readonly external?: readonly string[] | undefined;
  /** How long the module's top level and its build function may take. 20 s by default. */
  readonly deadlineMs?: number | undefined;
  /** Whether to find out which stores its bolts open. */
  readonly rehearses?: boolean | undefined;
}

export interface BuiltBundle {
  readonly bytes: Uint8Array;
  readonly name: string;
  readonly workers: number;
  readonly graph: Graph;
  readonly rehearsals?: readonly Rehearsal[] | undefined;
}

/** Bundles a topology and validates it. The user's mistakes are TopologyErrors, starting with their place. */
export async function buildBundle(options: BundleOptions): Promise<BuiltBundle> {
  const { args, deadlineMs = DEFAULT_DEADLINE_MS } = options;
  const entry = await findEntry(options.file);
  const built = await readBuilt(entry, options.external);
  const contents = built?.contents ?? (await compileContents(entry, options.external));
  const trial = { entry, contents, args, deadlineMs };
  const { name, workers, graph, assets } = await runTrial(trial);
  // Sound code may not load without its network or its addons. Its stores are then not known beforehand.
  const rehearsed = options.rehearses
    ? await runTrial({ ...trial, rehearses: true }).catch(() => undefined)
    : undefined;
  if (built) checkHoldsAssets(entry, contents, assets);
  const bytes = built?.bytes ?? (await pack(entry, contents, assets));
  return { bytes, name, workers, graph, rehearsals: rehearsed?.rehearsals };
}

/**
 * The same bytes as `buildBundle` gives, with neither args nor secrets at hand. The graph depends on the args, so
 * it is made and checked wherever the file is used.
 */
export async function buildFile(options: Pick<BundleOptions, 'file' | 'external'>): Promise<Uint8Array> {
  const entry = await findEntry(options.file);
  if (await isBuilt(entry))
    throw new TopologyError(
      `${basename(entry)}: it is built already: give the file that exports the topology`,
    );
  const contents = await compileContents(entry, options.external);
  const assets =
    declaredAssets(contents.code) ??
    (await loadAssetList({ entry, contents, deadlineMs: DEFAULT_DEADLINE_MS }));
  return pack(entry, contents, assets);
}

async function compileContents(entry: string, given: BundleOptions['external']): Promise<BundleContents> {
  const external = [...new Set(given)].sort();
  return { format: BUNDLE_FORMAT, ...(await compile(entry, external)), external, assets: [] };
}

function pack(entry: string, contents: BundleContents, assets: readonly string[]): Promise<Uint8Array> {
  return naming(entry, async () =>
    packBundle({ ...contents, assets: await readAssets(dirname(entry), assets) }),
  );
}

/** Undefined for a source file. */
async function readBuilt(
  entry: string,
  external: BundleOptions['external'],
): Promise<{ bytes: Uint8Array; contents: BundleContents } | undefined> {
  if (!(await isBuilt(entry))) return undefined;
  return naming(entry, async () => {
    if (external?.length) throw new Error('it is built already: give --external to "natstorm build"');
    const bytes = await readFile(entry);
    return { bytes, contents: await readBundle(bytes) };
  });
}

async function isBuilt(entry: string): Promise<boolean> {
  const file = await open(entry);
  try {
    return (await file.read(Buffer.alloc(GZIP_MAGIC.length))).buffer.equals(GZIP_MAGIC);
  } finally {
    await file.close();
  }
}

/** The list may have been another when the file was built, as when it depends on the environment. */
function checkHoldsAssets(entry: string, { assets }: BundleContents, declared: readonly string[]): void {
  const missing = declared
    .map(normalAssetName)
    .find((path) => !assets.some(({ name }) => path === '.' || `${name}/`.startsWith(`${path}/`)));
  if (missing === undefined) return;
  throw new TopologyError(
    `${basename(entry)}: it was built without the asset ${quote(missing)}: write "assets" as a fixed list, and build it again`,
  );
}

/** Starts the message of any failure with the file's name. */
async function naming<T>(entry: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new TopologyError(`${basename(entry)}: ${messageOf(error)}`, { cause: error });
  }
}

async function findEntry(file: string): Promise<string> {
  const remedy = 'give the file that exports the topology';
  const entry = await realpath(file).catch((error: NodeJS.ErrnoException) => {
    throw new TopologyError(
      `${file}: ${error.code === 'ENOENT' ? 'there is no such file' : error.message}: ${remedy}`,
    );
  });
  if (!(await stat(entry)).isFile()) throw new TopologyError(`${file}: it is not a file: ${remedy}`);
  return entry;
}
