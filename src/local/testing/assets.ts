import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fatal } from '../../values/errors.js';
import { quote } from '../../values/names.js';
import { isAssetName, normalAssetName } from '../../bundle/layout.js';

/** Finds an asset where it lies in the project, refusing what a bundle would not have carried. */
export function assetIn(folder: string, declared: readonly string[], name: string): string {
  const normal = normalAssetName(name);
  const within = (inner: string, outer: string): boolean =>
    outer === '.' || `${inner}/`.startsWith(`${outer}/`);
  const shipped = declared
    .map(normalAssetName)
    .some((asset) => within(normal, asset) || within(asset, normal));
  if (!shipped || (normal !== '.' && !isAssetName(normal))) {
    throw fatal(`the topology has no asset ${quote(name)}: list it in the topology's "assets" option`);
  }
  const path = resolve(folder, normal);
  if (existsSync(path)) return path;
  throw fatal(`the asset ${quote(name)} is not in ${folder}: give the test the topology's "folder"`);
}
