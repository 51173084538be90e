import { randomBytes } from 'node:crypto';
import { chmodSync, readFileSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { buildBundle, type BundleOptions } from '../../src/bundle/build.js';
import { digestOf, MAX_BUNDLE_BYTES, MAX_UNPACKED_BYTES, unpackBundle } from '../../src/bundle/format.js';
import { assetPath } from '../../src/bundle/load.js';
import { project, source } from './project.js';

const build = (folder: string, options: Partial<BundleOptions> = {}) =>
  buildBundle({ file: join(folder, 'job.ts'), args: {}, ...options });

async function refusal(folder: string, options?: Partial<BundleOptions>) {
  const error = await build(folder, options).then(
    () => expect.unreachable('the bundle was built'),
    (error: Error) => error,
  );
  expect(error.name).toBe('TopologyError');
  expect(error.message).not.toContain('\n');
  return error.message;
}

function withPackages(folder: string) {
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  return folder;
}

describe('a bundle', () => {
  test('comes with the name, workers and graph that the args give', async () => {
    const job = source({
      top: `import { fileLines } from 'natstorm/files';`,
      build: `t.spout('lines', fileLines(args.input), { parallelism: Number(args.n) });`,
      options: '{ workers: 2 }',
    });
    expect(await build(project({ 'job.ts': job }), { args: { input: 'a.txt', n: '3' } })).toMatchObject({
      name: 'sample',
      workers: 2,
      graph: { components: [{ name: 'lines', parallelism: 3, rewindable: true }, { name: 's' }] },
    });
  });

  test('holds nothing of natstorm, not even of an installed copy', async () => {
    const { bytes } = await build(
      project({
        'job.ts': source({ top: `import 'natstorm/files';` }),
        'node_modules/natstorm/index.js': `throw new Error('the installed copy');`,
      }),
    );
    const { code, sdk } = JSON.parse(gunzipSync(bytes).toString());
    expect(sdk).toEqual(['natstorm', 'natstorm/files']);
    expect(code).not.toContain('the installed copy');
    expect(code.length).toBeLessThan(2000);
  });

  test('is the same in any folder, and holds no absolute path or environment', async () => {
    vi.stubEnv('BUNDLE_TEST_SECRET', 'hunter2');
    const files = (prefix: string) => ({
      [`${prefix}index.ts`]: source({
        top: `import pg from 'pg'; import key from './lib/key.js';`,
        build: `new pg.Pool({ password: key });`,
        options: `{ assets: ['data'] }`,
      }),
      [`${prefix}lib/key.ts`]: 'export default process.env.BUNDLE_TEST_SECRET;',
      [`${prefix}data/a.txt`]: 'a',
    });
    const near = withPackages(project(files('')));
    const far = withPackages(project(files('deep/in a/földer/')));
    const first = await build(near, { file: join(near, 'index.ts') });
    const second = await build(far, { file: join(far, 'deep/in a/földer/index.ts') });
    vi.unstubAllEnvs();

    expect(digestOf(second.bytes)).toBe(digestOf(first.bytes));
    const text = gunzipSync(first.bytes).toString();
    expect(text).toContain('node_modules/pg/lib/client.js');
    for (const leak of ['hunter2', near.slice(1), process.cwd().slice(1)]) expect(text).not.toContain(leak);
  });

  test.each([
    ['CRLF and a BOM', `\uFEFF${source().replaceAll('\n', '\r\n')}`],
    ['a shebang', `#!/usr/bin/env node\n${source()}`],
    ['output', source({ top: `console.log('{'.repeat(1e6)); console.error('}'); process.send?.('ready');` })],
    [
      'a timer and an exit handler',
      source({ top: `setInterval(() => {}, 9); process.on('exit', () => { for (;;); });` }),
    ],
    ['top-level await', source({ top: `await import('node:os');` })],
    ['a CommonJS dependency', source({ top: `import old from 'old'; old.trim();` })],
    [
      'its own require and __dirname',
      source({
        top: `import { createRequire } from 'node:module'; import 'old';
          const require = createRequire(import.meta.url), __dirname = 'a'; require('node:os'); __dirname.trim();`,
      }),
    ],
  ])('is made from a file with %s', async (_, job) => {
    const old = `module.exports = require('path').join(__dirname, __filename);`;
    expect((await build(project({ 'job.ts': job, 'node_modules/old/index.js': old }))).name).toBe('sample');
  });

  test('carries declared files and folders, with their modes', async () => {
    const folder = project({
      'job.ts': source({ options: `{ assets: ['./run.sh', 'data/', 'data/deep/b ü.bin'] }` }),
      'run.sh': 'echo',
      'data/deep/b ü.bin': Uint8Array.of(0, 255),
      'secret.txt': 'undeclared',
    });
    chmodSync(join(folder, 'run.sh'), 0o775);
    const host = join(project(), 'code');
    await unpackBundle((await build(folder)).bytes, host);

    expect(statSync(assetPath(host, './run.sh')).mode & 0o777).toBe(0o775);
    expect([...readFileSync(join(assetPath(host, 'data/'), 'deep/b ü.bin'))]).toEqual([0, 255]);
    expect(() => assetPath(host, 'secret.txt')).toThrow('no asset "secret.txt": list it');
    expect(() => assetPath(host, '../topology.mjs')).toThrow("is not an asset's name");
    expect(() => assetPath(host, join(folder, 'run.sh'))).toThrow("is not an asset's name");
  });
});

describe('one line names the place of', () => {
  test.each([
    ['a syntax error', { top: 'const = 1;' }, /^job\.ts:2: Expected identifier/],
    ['an unresolved import', { top: `import 'absent';` }, /^job\.ts:2: Could not resolve "absent": correct/],
    [
      'an import of the runtime',
      { top: `import 'natstorm/client';` },
      /^job\.ts:2: a topology cannot import/,
    ],
    [
      'an unknown export',
      { top: `import { nope } from 'natstorm'; nope();` },
      /^job\.ts:2: No matching export in "natstorm" for import "nope"$/,
    ],
    ['a throw at the top level', { top: `throw new Error('one\\n  two');` }, /^job\.ts:2: one two$/],
    ['a thrown string', { top: `throw 'bare';` }, /^job\.ts: bare$/],
    ['a throw in build', { build: `JSON.parse('{');` }, /^job\.ts:4: .*JSON/],
    ['a throw in a dependency', { top: `import boom from 'boom';`, build: 'boom();' }, /^job\.ts:4: boom$/],
    ['a throw in another file', { top: `import './my lib/bäd.js';` }, /^my lib\/bäd\.ts:2: bad$/],
    [
      'an illegal name',
      { build: `t.spout('a b', spout({ nextTuple() {} }));` },
      /^job\.ts:4: "a b" is not a legal/,
    ],
    ['an exit', { top: 'process.exit(0);' }, /^job\.ts:2: it called process\.exit\(0\)/],
    ['a crash', { top: `process.kill(process.pid, 'SIGKILL');` }, /^job\.ts: Node died .*SIGKILL/],
    ['an endless await', { top: 'await new Promise(() => {});' }, /^job\.ts: its top level awaits/],
    [
      'a missing asset',
      { options: `{ assets: ['gone.txt'] }` },
      /^job\.ts: the asset "gone.txt" does not exist/,
    ],
    [
      'an outside asset',
      { options: `{ assets: ['../a'] }` },
      /^job\.ts: the asset "..\/a" is not a path inside/,
    ],
  ])('%s', async (_, parts, message) => {
    const folder = project({
      'job.ts': source(parts),
      'my lib/bäd.ts': `type Erased = 1;\nthrow new Error('bad');`,
      'node_modules/boom/index.js': `module.exports = () => { throw new Error('boom'); };`,
    });
    expect(await refusal(folder)).toMatch(message);
  });

  test('a missing file, or a folder', async () => {
    const folder = project();
    expect(await refusal(folder)).toMatch(/job\.ts: there is no such file/);
    expect(await refusal(folder, { file: folder })).toMatch(/it is not a file/);
  });

  test('no default export', async () => {
    const message = await refusal(project({ 'job.ts': 'export const a = 1;' }));
    expect(message).toMatch(/^job\.ts: the default export is not a topology/);
  });

  test('a hang', async () => {
    const folder = project({ 'job.ts': source({ top: 'for (;;);' }) });
    expect(await refusal(folder, { deadlineMs: 300 })).toMatch(/^job\.ts: it was still loading after 0.3 s/);
  });

  test.each([
    ['a binary', { 'build/Release/fast.node': '' }],
    ['a build recipe', { 'binding.gyp': '' }],
    ['napi-rs settings', { 'package.json': '{ "napi": { "name": "fast" } }' }],
  ])('a package with %s, unless it is external', async (_, marks) => {
    const files = Object.entries({ ...marks, 'index.js': '' });
    const folder = project({
      'job.ts': source({ top: `import '@very/fast';` }),
      ...Object.fromEntries(files.map(([name, text]) => [`node_modules/@very/fast/${name}`, text])),
    });
    expect(await refusal(folder)).toMatch(/^job\.ts:2: "@very\/fast" is a native addon.*declare it external/);
    expect((await build(folder, { external: ['@very/fast'] })).name).toBe('sample');
  });

  test('an oversized bundle', async () => {
    const folder = project({
      'job.ts': source({ options: `{ assets: ['big'] }` }),
      big: randomBytes(MAX_BUNDLE_BYTES),
    });
    expect(await refusal(folder)).toMatch(/^job\.ts: the bundle is 6\d MB, and the limit is 64 MB/);
    truncateSync(join(folder, 'big'), MAX_UNPACKED_BYTES);
    expect(await refusal(folder)).toMatch(/^job\.ts: the bundle is over the limit of 256 MB when unpacked/);
  });
});
