import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  checkBundle,
  digestOf,
  MAX_BUNDLE_BYTES,
  MAX_UNPACKED_BYTES,
  unpackBundle,
} from '../../src/bundle/format.js';
import { assetPath, loadBundle } from '../../src/bundle/load.js';
import { project } from './project.js';

const byHand = (members: object) =>
  gzipSync(JSON.stringify({ format: 1, code: 'export default 7', ...members }));
const withAssets = (...names: string[]) => byHand({ assets: names.map((name) => ({ name, data: 'aGk=' })) });

test('a digest is SHA-256 in hex', () => {
  expect(digestOf(Buffer.from('abc'))).toBe(
    'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad',
  );
});

test('a bundle can be made with only gzip and JSON', async () => {
  const folder = join(project(), 'not/yet/there');
  await unpackBundle(withAssets('a/b.txt'), folder);
  expect(await loadBundle(folder)).toBe(7);
  expect(readFileSync(assetPath(folder, 'a/b.txt'), 'utf8')).toBe('hi');
});

test.each([
  ['nothing', new Uint8Array(), 'not gzip'],
  ['plain text', Buffer.from('export default 7'), 'not gzip'],
  ['half a bundle', byHand({}).subarray(0, 30), 'cut short'],
  ['no JSON', gzipSync('export default 7'), 'no JSON'],
  ['null', gzipSync('null'), 'its JSON: '],
  ['no code', byHand({ code: undefined }), '(code: '],
  ['a later format', byHand({ format: 3 }), 'reads only up to 2: upgrade Nimbus'],
  [
    "a package's file outside its folder",
    byHand({ packageFiles: [{ name: '../a', data: '' }] }),
    'has an asset named',
  ],
  [
    'data that is not base64',
    byHand({ assets: [{ name: 'a', data: '?' }] }),
    'assets.0.data: expected base64',
  ],
  ['a setuid mode', byHand({ assets: [{ name: 'a', mode: 0o4755, data: '' }] }), 'assets.0.mode'],
  ['an asset twice', withAssets('a', 'a'), 'twice'],
  ['an asset inside a file', withAssets('a/b/c', 'a'), 'both a file and a folder'],
])('%s is refused', async (_, bytes, message) => {
  await expect(checkBundle(bytes)).rejects.toThrow(message);
});

test.each(['', '.', '..', '../a', 'a/../../b', '/a', 'a//b', 'a/', '..\\a', 'a\0', 'a'.repeat(256)])(
  'the asset name %j is refused, and nothing is written',
  async (name) => {
    const parent = project();
    await expect(checkBundle(withAssets(name))).rejects.toThrow('has an asset named');
    await expect(unpackBundle(withAssets(name), join(parent, 'code'))).rejects.toThrow('has an asset named');
    expect(readdirSync(parent)).toEqual([]);
  },
);

test('a bundle is refused if it is too big, packed or unpacked', async () => {
  await expect(checkBundle(new Uint8Array(MAX_BUNDLE_BYTES + 1))).rejects.toThrow('the limit is 64 MB');
  const megabyte = gzipSync(Buffer.alloc(2 ** 20));
  const members = Array.from({ length: MAX_UNPACKED_BYTES / 2 ** 20 + 1 }, () => megabyte);
  await expect(checkBundle(Buffer.concat(members))).rejects.toThrow('256 MB when unpacked');
});

test('racing unpackers each find the whole bundle, and leave nothing else', async () => {
  const parent = project();
  const names = Array.from({ length: 20 }, (_, i) => `file-${i}`);
  const unpackAndCount = async () => {
    await unpackBundle(withAssets(...names), join(parent, 'code'));
    return readdirSync(assetPath(join(parent, 'code'), '.')).length;
  };
  expect(await Promise.all(Array.from({ length: 4 }, unpackAndCount))).toEqual([20, 20, 20, 20]);
  expect(readdirSync(parent)).toEqual(['code']);
});

test('a folder that holds something else is left alone', async () => {
  const parent = project({ 'code/notes.txt': '' });
  await expect(unpackBundle(byHand({}), join(parent, 'code'))).rejects.toThrow();
  expect(readdirSync(parent, { recursive: true })).toEqual(['code', 'code/notes.txt']);
});
