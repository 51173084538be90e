/** A bundle is gzipped JSON. docs/protocol.md describes its members. */
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { TopologyError } from '../values/errors.js';
import { quote } from '../values/names.js';
import { MB } from '../values/size.js';
import {
  ASSETS_FOLDER,
  CODE_FILE,
  EXTERNAL_FILE,
  isAssetName,
  MANIFEST_FILE,
  PACKAGES_FOLDER,
  SOURCE_MAP_FILE,
} from './layout.js';

/** Format 1 holds a copy of the SDK. Format 2 takes the SDK from its loader. */
export const BUNDLE_FORMAT = 2;
export const MAX_BUNDLE_BYTES = 64 * MB;
/** The JSON inside the gzip. */
export const MAX_UNPACKED_BYTES = 256 * MB;
export const MAX_ASSET_FILES = 20_000;

const assetSchema = z.object({
  name: z.string(),
  mode: z.int().min(0).max(0o777).default(0o644),
  data: z.string().regex(/^[A-Za-z0-9+/]*={0,2}$/, 'expected base64'),
});
export type Asset = z.infer<typeof assetSchema>;

/** A package that asks where it, or another module, lies. It may look for files that the bundle lacks. */
const placedPackageSchema = z.object({
  /** The package that the user's code imports: this one, or one that depends on it. */
  via: z.string(),
  /** Its modules that ask, as stack traces name them. */
  modules: z.array(z.string()),
});
export type PlacedPackage = z.infer<typeof placedPackageSchema>;

const contentsSchema = z.object({
  format: z.int().min(1),
  code: z.string(),
  sourceMap: z.string().optional(),
  external: z.array(z.string()).default([]),
  assets: z.array(assetSchema).max(MAX_ASSET_FILES).default([]),
  sdk: z.array(z.string()).optional(),
  packages: z.array(placedPackageSchema).optional(),
  packageFiles: z.array(assetSchema).max(MAX_ASSET_FILES).optional(),
});
export type BundleContents = z.infer<typeof contentsSchema>;
export type Manifest = Pick<BundleContents, 'sdk' | 'packages'>;

/** SHA-256, in hex. */
export function digestOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
}

/** Of what is inside the gzip, since the same code need not zip to the same bytes. */
export async function contentsDigest(bytes: Uint8Array): Promise<string> {
  return digestOf(await promisify(gunzip)(bytes));
}

export async function packBundle(contents: BundleContents): Promise<Uint8Array> {
  const json = Buffer.from(JSON.stringify(contents));
  if (json.length > MAX_UNPACKED_BYTES) throw tooBigUnpacked();
  const bytes = await promisify(gzip)(json);
  checkPackedSize(bytes);
  return bytes;
}

/** Throws a TopologyError unless the bytes are a bundle that is safe to unpack. It runs none of the code. */
export async function checkBundle(bytes: Uint8Array): Promise<void> {
  await readBundle(bytes);
}

/** Afterwards `folder` holds the whole bundle; until then it is absent. One that is already there is kept. */
export async function unpackBundle(bytes: Uint8Array, folder: string): Promise<void> {
  await writeBundle(await readBundle(bytes), folder);
}

export async function writeBundle(contents: BundleContents, folder: string): Promise<void> {
  await mkdir(dirname(folder), { recursive: true });
  const staging = await mkdtemp(join(dirname(folder), '.unpacking-'));
  try {
    await writeFiles(contents, staging);
    await rename(staging, folder);
  } catch (error) {
    // Whoever loses a race finds the winner's copy in place.
    if (!existsSync(join(folder, CODE_FILE))) throw error;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

export function tooBigUnpacked(): TopologyError {
  return tooBig(`over the limit of ${MAX_UNPACKED_BYTES / MB} MB when unpacked`);
}

async function writeFiles(contents: BundleContents, folder: string): Promise<void> {
  // Flushed, or a power cut could keep the rename and lose the data.
  const write = (name: string, data: string | Uint8Array): Promise<void> =>
    writeFile(join(folder, name), data, { flush: true });

  await write(CODE_FILE, contents.code);
  if (contents.sourceMap !== undefined) await write(SOURCE_MAP_FILE, contents.sourceMap);
  if (contents.external.length > 0) await write(EXTERNAL_FILE, JSON.stringify(contents.external));
  const { sdk, packages, assets, packageFiles = [] } = contents;
  await write(MANIFEST_FILE, JSON.stringify({ sdk, packages } satisfies Manifest));
  for (const [subfolder, files] of [
    [ASSETS_FOLDER, assets],
    [PACKAGES_FOLDER, packageFiles],
  ] as const) {
    for (const { name, mode, data } of files) {
      const path = join(subfolder, name);
      await mkdir(join(folder, dirname(path)), { recursive: true });
      await write(path, Buffer.from(data, 'base64'));
      await chmod(join(folder, path), mode);
    }
  }
}

export async function readBundle(bytes: Uint8Array): Promise<BundleContents> {
  checkPackedSize(bytes);
  const json = await readJson(bytes);
  const format = (json as { format?: unknown } | null)?.format;
  if (typeof format === 'number' && format > BUNDLE_FORMAT) {
    throw new TopologyError(
      `the bundle has format ${format}, and this natstorm reads only up to ${BUNDLE_FORMAT}: upgrade Nimbus and every supervisor to the version that bundled it`,
    );
  }
  const { data, error } = contentsSchema.safeParse(json);
  if (error) {
    const { path, message } = error.issues[0]!;
    throw notABundle(`${path.join('.') || 'its JSON'}: ${message}`);
  }
  for (const files of [data.assets, data.packageFiles ?? []]) checkAssetNames(files.map(({ name }) => name));
  return data;
}

async function readJson(bytes: Uint8Array): Promise<unknown> {
  try {
    const json = await promisify(gunzip)(bytes, { maxOutputLength: MAX_UNPACKED_BYTES });
    return JSON.parse(json.toString());
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooBigUnpacked();
    throw notABundle(error instanceof SyntaxError ? 'it holds no JSON' : 'it is not gzip, or is cut short');
  }
}

function checkAssetNames(names: readonly string[]): void {
  const files = new Set<string>();
  for (const name of names) {
    if (!isAssetName(name)) {
      throw new TopologyError(
        `the bundle has an asset named ${quote(name)}: use a short relative path that stays in its folder, such as "data/words.txt"`,
      );
    }
    if (files.has(name)) throw notABundle(`the asset ${quote(name)} is in it twice`);
    files.add(name);
  }
  for (const name of names) {
    for (let slash = name.indexOf('/'); slash !== -1; slash = name.indexOf('/', slash + 1)) {
      const folder = name.slice(0, slash);
      if (files.has(folder)) throw notABundle(`the asset ${quote(folder)} is both a file and a folder`);
    }
  }
}

function checkPackedSize({ length }: Uint8Array): void {
  if (length > MAX_BUNDLE_BYTES)
    throw tooBig(`${Math.ceil(length / MB)} MB, and the limit is ${MAX_BUNDLE_BYTES / MB} MB`);
}

function tooBig(size: string): TopologyError {
  return new TopologyError(
    `the bundle is ${size}: keep large files on the hosts, and declare large packages external`,
  );
}

function notABundle(cause: string): TopologyError {
  return new TopologyError(`the code is not a natstorm bundle (${cause}): make one with "natstorm build"`);
}
