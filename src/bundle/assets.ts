import { readdir, readFile, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { messageOf, TopologyError } from '../values/errors.js';
import { quote } from '../values/names.js';
import { MAX_ASSET_FILES, MAX_UNPACKED_BYTES, tooBigUnpacked, type Asset } from './format.js';
import { isAssetName, normalAssetName } from './layout.js';

interface AssetFile {
  readonly name: string;
  readonly mode: number;
  readonly size: number;
}

/** The declared files, and those in the declared folders, in order of name. Links are followed. */
export async function readAssets(project: string, declared: readonly string[]): Promise<Asset[]> {
  const files = new Map<string, AssetFile>();
  for (const name of declared) {
    let empty = true;
    for await (const file of filesUnder(project, normalAssetName(name))) {
      empty = false;
      files.set(file.name, file);
      if (files.size > MAX_ASSET_FILES)
        refuse(name, `takes the bundle over its limit of ${MAX_ASSET_FILES} files: declare fewer`);
    }
    if (empty) refuse(name, 'is a folder with no files: fill it, or take it out of "assets"');
  }

  const sorted = [...files.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const base64Bytes = sorted.reduce((sum, { size }) => sum + (size * 4) / 3, 0);
  if (base64Bytes > MAX_UNPACKED_BYTES) throw tooBigUnpacked();

  const assets: Asset[] = [];
  for (const { name, mode } of sorted) {
    assets.push({ name, mode, data: await readFile(join(project, name), 'base64').catch(unreadable(name)) });
  }
  return assets;
}

async function* filesUnder(project: string, name: string): AsyncGenerator<AssetFile> {
  if (name !== '.' && !isAssetName(name))
    refuse(name, `is not a path inside the topology's folder: move it there, or link to it from there`);
  const path = join(project, name);
  const stats = await stat(path).catch(unreadable(name));
  if (stats.isDirectory()) {
    for (const child of await readdir(path).catch(unreadable(name)))
      yield* filesUnder(project, posix.join(name, child));
  } else if (stats.isFile()) yield { name, mode: stats.mode & 0o777, size: stats.size };
  else refuse(name, 'is neither a file nor a folder: remove it');
}

function unreadable(name: string): (error: NodeJS.ErrnoException) => never {
  return (error) =>
    error.code === 'ENOENT'
      ? refuse(name, `does not exist: give its path from the topology's file`)
      : refuse(name, `cannot be read: ${messageOf(error)}`);
}

function refuse(name: string, complaint: string): never {
  throw new TopologyError(`the asset ${quote(name)} ${complaint}`);
}
