/** What an unpacked bundle's folder holds. */
import { posix } from 'node:path';

export const CODE_FILE = 'topology.mjs';
export const SOURCE_MAP_FILE = 'source-map.json';
/** Present only if the code imports packages from the host. */
export const EXTERNAL_FILE = 'external.json';
/** A `Manifest`, as JSON. Absent from what 0.1.0 unpacked. */
export const MANIFEST_FILE = 'manifest.json';
export const ASSETS_FOLDER = 'assets';
/** Holds the data files of packages, each package under its index in the manifest. */
export const PACKAGES_FOLDER = 'packages';

/** Where natstorm's own files appear to lie in a bundle, so that stack traces treat them as a dependency. */
export const SDK_FOLDER = 'node_modules/natstorm';

const MAX_ASSET_NAME_BYTES = 700;
const MAX_FILE_NAME_BYTES = 255;

/** A relative path, with "/" between its parts, that stays inside the folder it is joined to. */
export function isAssetName(name: string): boolean {
  return (
    Buffer.byteLength(name) <= MAX_ASSET_NAME_BYTES &&
    name.isWellFormed() &&
    !/[\\\0]/.test(name) &&
    name.split('/').every((part) => !/^\.{0,2}$/.test(part) && Buffer.byteLength(part) <= MAX_FILE_NAME_BYTES)
  );
}

/** The innermost package that a path lies in. */
export function packageOf(path: string): { folder: string; name: string } | undefined {
  const [folder, name] = /^(?:.*\/)?node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path) ?? [];
  return folder === undefined ? undefined : { folder, name: name! };
}

/** "./data/" is "data". */
export function normalAssetName(name: string): string {
  return posix.normalize(name).replace(/(?<=.)\/$/, '');
}
