/** Loads a topology in a child process, since its top level may hang, exit, print or hold sockets. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import type { Blueprint } from '../graph/blueprint.js';
import { TopologyError } from '../values/errors.js';
import type { Args } from '../api/topology.js';
import { userLocation } from '../platform/errors.js';
import { OWN_CODE } from '../platform/own-code.js';
import { oneLine } from '../values/report-line.js';
import { writeBundle, type BundleContents } from './format.js';
import { ASSETS_FOLDER, SDK_FOLDER } from './layout.js';
import type { Rehearsal } from './rehearsal.js';

export type Outline = Pick<Blueprint, 'name' | 'workers' | 'graph' | 'assets'> & {
  readonly rehearsals?: Rehearsal[] | undefined;
};

export type TrialAnswer =
  | { readonly outline: Outline | Pick<Outline, 'assets'> }
  | { readonly failure: { readonly message: string; readonly stack?: string | undefined } };

/** Files, not pipes: nothing that the user's code prints or sends can pass for the answer. */
export interface TrialFiles {
  readonly bundle: string;
  readonly args: string;
  readonly answer: string;
  readonly rehearses: boolean;
}

export interface Trial {
  /** The topology's file. External packages are found from its folder. */
  readonly entry: string;
  readonly contents: BundleContents;
  /** Without them, the build function is not called. */
  readonly args?: Args;
  readonly deadlineMs: number;
  /** Also calls the bolts' `prepare`, in a process that may change nothing. */
  readonly rehearses?: boolean;
}

export function runTrial(trial: Trial & { readonly args: Args }): Promise<Outline> {
  return load(trial) as Promise<Outline>;
}

/** Runs only the module's top level. */
export async function loadAssetList(trial: Omit<Trial, 'args'>): Promise<readonly string[]> {
  return (await load(trial)).assets;
}

async function load(trial: Trial): Promise<Pick<Outline, 'assets'>> {
  const scratch = await mkdtemp(join(tmpdir(), 'natstorm-trial-'));
  try {
    const answer = await askChild(trial, scratch);
    if ('outline' in answer) return answer.outline;
    const { message, stack } = answer.failure;
    const place = userLocation(stack) ?? basename(trial.entry);
    throw new TopologyError(`${place}: ${oneLine(message.trim())}`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function askChild(
  { entry, contents, args, deadlineMs, rehearses = false }: Trial,
  scratch: string,
): Promise<TrialAnswer> {
  const files: TrialFiles = {
    bundle: join(scratch, 'bundle'),
    args: join(scratch, 'args.json'),
    answer: join(scratch, 'answer.json'),
    rehearses,
  };
  const program = join(scratch, SDK_FOLDER);
  await writeBundle(contents, files.bundle);
  // The top level may read an asset, and only the trial will tell which files those are.
  if (contents.assets.length === 0) await symlink(dirname(entry), join(files.bundle, ASSETS_FOLDER));
  await writeFile(files.args, JSON.stringify(args ?? null));
  await compileMain(program);

  // Node 20 has the flag only under its first name.
  const permission = process.allowedNodeEnvironmentFlags.has('--permission')
    ? '--permission'
    : '--experimental-permission';
  const flags = rehearses ? [permission, '--allow-fs-read=*', `--allow-fs-write=${files.answer}`] : [];
  const child = spawn(process.execPath, [...flags, join(program, 'trial-main.mjs'), JSON.stringify(files)], {
    cwd: dirname(entry),
    stdio: 'ignore',
    timeout: deadlineMs,
    killSignal: 'SIGKILL',
  });
  await once(child, 'exit');
  if (child.killed) {
    const message = `it was still loading after ${deadlineMs / 1000} s: move slow work out of the top level and the build function, into open or prepare`;
    return { failure: { message } };
  }
  if (existsSync(files.answer)) return JSON.parse(await readFile(files.answer, 'utf8')) as TrialAnswer;
  const cause = child.signalCode ?? `exit code ${child.exitCode}`;
  return { failure: { message: `Node died while loading it (${cause}): check what its top level does` } };
}

/** Plain Node can run the result whether natstorm runs from `src` or `dist`, sooner than a loader starts. */
async function compileMain(outdir: string): Promise<void> {
  await build({
    entryPoints: [join(OWN_CODE, 'bundle/trial-main.js')],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    // So that it loads only the connectors that the topology imports.
    splitting: true,
    plugins: [installedPackages],
    platform: 'node',
    format: 'esm',
    target: 'node20.19',
    logLevel: 'silent',
  });
}

/** Leaves natstorm's own dependencies where they are installed. */
const installedPackages: Plugin = {
  name: 'installed-packages',
  setup: (build) =>
    build.onResolve({ filter: /^[^./]/ }, ({ path, importer }) => ({
      path: createRequire(importer).resolve(path),
      external: true,
    })),
};
