import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, realpath, rename, symlink } from 'node:fs/promises';
import { createRequire, register } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { addCodeFolder } from '../connectors/files/code-folders.js';
import { fatal } from '../values/errors.js';
import { quote } from '../values/names.js';
import { addRemedies } from '../platform/errors.js';
import type { Manifest } from './format.js';
import {
  ASSETS_FOLDER,
  CODE_FILE,
  EXTERNAL_FILE,
  isAssetName,
  MANIFEST_FILE,
  normalAssetName,
  SOURCE_MAP_FILE,
} from './layout.js';
import { remedyForMissingFile } from './missing-files.js';
import { supplySdk } from './sdk.js';
import { mapStackTraces } from './stack-traces.js';

/** Runs an unpacked bundle's top level, and gives its default export. */
export async function loadBundle(folder: string): Promise<unknown> {
  return (await openBundle(folder))();
}

/** Gives a way to load an unpacked bundle. Each numbered copy has variables of its own, as another process would. */
export async function openBundle(folder: string): Promise<(copy?: number) => Promise<unknown>> {
  const codeFile = await realpath(join(folder, CODE_FILE));
  const codeUrl = pathToFileURL(codeFile).href;
  mapStackTraces(codeFile, resolve(folder, SOURCE_MAP_FILE));
  const { sdk = [], packages = [] } = await readManifest(folder);
  await supplySdk(sdk);
  addCodeFolder(dirname(codeFile));
  addRemedies((error) => remedyForMissingFile(error, dirname(codeFile), packages));
  if (existsSync(join(folder, EXTERNAL_FILE))) {
    importFromWorkingFolder(codeUrl);
    await linkHostPackages(folder);
  }
  return async (copy) => {
    try {
      const url = copy === undefined ? codeUrl : `${codeUrl}?copy=${copy}`;
      return ((await import(url)) as { default?: unknown }).default;
    } catch (error) {
      throw explainMissingPackage(error) ?? error;
    }
  };
}

/** Where a declared asset, or a file in a declared folder, lies in an unpacked bundle. */
export function assetPath(folder: string, name: string): string {
  const normal = normalAssetName(name);
  if (normal !== '.' && !isAssetName(normal)) {
    throw fatal(`${quote(name)} is not an asset's name: give a path inside the topology's folder`);
  }
  const path = resolve(folder, ASSETS_FOLDER, normal);
  if (existsSync(path)) return path;
  throw fatal(`the topology has no asset ${quote(name)}: list it in the topology's "assets" option`);
}

async function readManifest(folder: string): Promise<Manifest> {
  const file = join(folder, MANIFEST_FILE);
  return existsSync(file) ? (JSON.parse(await readFile(file, 'utf8')) as Manifest) : {};
}

/** For code that looks a package up from its caller's file, as pino does for a transport. */
async function linkHostPackages(folder: string): Promise<void> {
  const installed = createRequire(join(process.cwd(), CODE_FILE)).resolve.paths('package')!.find(existsSync);
  if (!installed) return;
  // Renamed into place, since workers that share the folder may be using the link.
  const link = join(folder, `.link-${randomUUID()}`);
  await symlink(installed, link);
  await rename(link, join(folder, 'node_modules'));
}

/** Node runs resolve hooks on a thread of their own, so only a bundle with external packages pays for one. */
function importFromWorkingFolder(codeUrl: string): void {
  const parentURL = pathToFileURL(join(process.cwd(), CODE_FILE)).href;
  const hooks = `export const resolve = (specifier, context, next) => next(specifier,
    context.parentURL?.split('?')[0] === ${JSON.stringify(codeUrl)} ? { ...context, parentURL: ${JSON.stringify(parentURL)} } : context);`;
  register(`data:text/javascript,${encodeURIComponent(hooks)}`);
}

function explainMissingPackage(error: unknown): Error | undefined {
  if (!(error instanceof Error)) return undefined;
  const name = /^Cannot find (?:package|module) '([^./][^']*)'/.exec(error.message)?.[1];
  if (name === undefined) return undefined;
  return fatal(
    `the package ${quote(name)} is not in the bundle, and not installed for ${process.cwd()}: install it there`,
    { cause: error },
  );
}
