/**
 * A bundle is gzipped JSON. Only `format` and `code` are required:
 *
 *     { "format": 1,
 *       "code": "an ES module whose default export is the topology",
 *       "sourceMap": "a version 3 source map, as JSON text",
 *       "external": ["packages that the code imports from the host"],
 *       "assets": [{ "name": "scripts/run.sh", "mode": 493, "data": "base64" }] }
 */
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { TopologyError } from '../api/errors.js';
import { quote } from '../api/names.js';
import { MB } from '../api/size.js';
import { ASSETS_FOLDER, CODE_FILE, EXTERNAL_FILE, isAssetName, SOURCE_MAP_FILE } from './layout.js';

export const BUNDLE_FORMAT = 1;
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

const contentsSchema = z.object({
  format: z.literal(BUNDLE_FORMAT, `this natstorm reads only format ${BUNDLE_FORMAT}`),
  code: z.string(),
  sourceMap: z.string().optional(),
  external: z.array(z.string()).default([]),
  assets: z.array(assetSchema).max(MAX_ASSET_FILES).default([]),
});
export type BundleContents = z.infer<typeof contentsSchema>;

/** SHA-256, in hex. */
export function digestOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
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
  for (const { name, mode, data } of contents.assets) {
    const path = join(ASSETS_FOLDER, name);
    await mkdir(join(folder, dirname(path)), { recursive: true });
    await write(path, Buffer.from(data, 'base64'));
    await chmod(join(folder, path), mode);
  }
}

async function readBundle(bytes: Uint8Array): Promise<BundleContents> {
  checkPackedSize(bytes);
  const { data, error } = contentsSchema.safeParse(await readJson(bytes));
  if (error) {
    const { path, message } = error.issues[0]!;
    throw notABundle(`${path.join('.') || 'its JSON'}: ${message}`);
  }
  checkAssetNames(data.assets.map(({ name }) => name));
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
  return new TopologyError(`the code is not a natstorm bundle (${cause}): make one with "natstorm submit"`);
}
