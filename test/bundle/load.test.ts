import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { buildBundle } from '../../src/bundle/build.js';
import { unpackBundle } from '../../src/bundle/format.js';
import { userLocation } from '../../src/platform/errors.js';
import { project, source } from './project.js';

async function ship(files: Record<string, string>, external?: string[]) {
  const { bytes } = await buildBundle({ file: join(project(files), 'counter.ts'), args: {}, external });
  const folder = join(project(), 'the (unpacked) code');
  await unpackBundle(bytes, folder);
  return folder;
}

/** Loads it and calls its spout in a plain process, since vitest would put the bundle through Vite. */
async function runOnHost(folder: string, cwd = project()) {
  const script = `
    import { loadBundle } from ${JSON.stringify(resolve('src/bundle/load.ts'))};
    try {
      const { name, build } = await loadBundle(${JSON.stringify(folder)});
      build({ spout: (_, spout) => spout.nextTuple() });
      console.log(name);
    } catch (error) {
      console.log(error.stack);
    }`;
  const tsx = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
  const argv = ['--import', tsx, '--input-type=module', '--eval', script];
  return (await promisify(execFile)(process.execPath, argv, { cwd })).stdout.trim();
}

test("stack traces give the user's files and lines, past the SDK and dependencies", async () => {
  const first = await ship({
    'counter.ts': source({ top: `import { fatal } from 'natstorm';`, nextTuple: `throw fatal('no');` }),
  });
  const second = await ship({
    'counter.ts': source({ top: `import { save } from './db/save.js';`, nextTuple: 'save();' }),
    'db/save.ts': `import query from 'query';\n\ninterface Erased {}\nexport const save = (): void => query();`,
    'node_modules/query/index.js': `module.exports = () => { throw new Error('no'); };`,
  });

  expect(userLocation(await runOnHost(first))).toBe('counter.ts:6');
  const stack = await runOnHost(second);
  expect(userLocation(stack)).toBe('db/save.ts:4');
  expect(stack).toMatch(/node_modules\/query\/index\.js:1:[^]*\(counter\.ts:6:5\)/);
  expect(stack).not.toContain('topology.mjs');
});

test("external packages come from the host's working folder, imported or required", async () => {
  const packages = (name: string) => ({
    'node_modules/modern/package.json': '{ "type": "module", "exports": { "import": "./index.js" } }',
    'node_modules/modern/index.js': `export const name = await '${name}';`,
    'node_modules/classic/index.js': `module.exports = '${name}';`,
  });
  const folder = await ship(
    {
      'counter.ts': source({
        top: `import { name } from 'modern'; import classic from './uses.cjs';`,
      }).replace(`'sample'`, '`${name}-${classic}`'),
      'uses.cjs': `module.exports = require('classic');`,
      ...packages('submitter'),
    },
    ['modern', 'classic'],
  );

  expect(await runOnHost(folder, project(packages('host')))).toBe('host-host');
  const bare = project();
  expect(await runOnHost(folder, bare)).toContain(
    `the package "modern" is not in the bundle, and not installed for ${bare}: install it there`,
  );
});

test('a throw while loading has its line, beside a dynamic import', async () => {
  const folder = await ship({
    'counter.ts': source({
      top: `const { existsSync } = await import('node:fs');\nif (!existsSync('counter.ts')) throw new Error('elsewhere');`,
    }),
  });
  expect(userLocation(await runOnHost(folder))).toBe('counter.ts:3');
});
