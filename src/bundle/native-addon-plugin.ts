import { readdir, readFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { OnLoadResult, Plugin } from 'esbuild';
import { quote } from '../values/names.js';
import { packageOf } from './layout.js';

/**
 * Refuses native addons, which cannot be bundled. Most packages work out their binary's path at run time,
 * so this goes by what a package holds, not by what it imports.
 */
export function nativeAddonPlugin(project: string): Plugin {
  const verdicts = new Map<string, Promise<boolean>>();

  async function check(path: string): Promise<OnLoadResult | undefined> {
    const file = relative(project, path);
    const { folder, name } = packageOf(file) ?? {};
    if (folder === undefined) {
      return file.endsWith('.node') ? refuse(file, 'put it in a package, declare that external') : undefined;
    }
    if (!verdicts.has(folder)) verdicts.set(folder, isNative(resolve(project, folder)));
    return (await verdicts.get(folder)) ? refuse(name!, 'declare it external') : undefined;
  }

  return {
    name: 'native-addons',
    setup: (build) => build.onLoad({ filter: /node_modules|\.node$/ }, ({ path }) => check(path)),
  };
}

function refuse(name: string, remedy: string): OnLoadResult {
  const text = `${quote(name)} is a native addon, which cannot be bundled: ${remedy}, and install it on every host`;
  return { errors: [{ text }] };
}

async function isNative(folder: string): Promise<boolean> {
  // napi-rs keeps its binaries in further packages, one for each platform.
  const manifest = await readFile(join(folder, 'package.json'), 'utf8').catch(() => '');
  return /"napi"\s*:\s*\{/.test(manifest) || holdsAddon(folder);
}

async function holdsAddon(folder: string): Promise<boolean> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (!entry.isDirectory()) {
      if (entry.name.endsWith('.node') || entry.name === 'binding.gyp') return true;
    } else if (entry.name !== 'node_modules' && (await holdsAddon(join(folder, entry.name)))) return true;
  }
  return false;
}
