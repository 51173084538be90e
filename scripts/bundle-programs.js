// Bundles the two programs, which start in half the time and take less memory than as hundreds of modules.
import { readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { root } from './command.js';
import { licencesOf } from './licences.js';

const PROGRAMS = ['cli/main.ts', 'worker/main.ts'];
/** The packages that are made of many modules. The others stay outside. */
const BUNDLED = /^(zod|nats)($|\/)/;

/** Every output lies one folder below dist/, so from there a module can still tell where its own file is. */
function ownPlaces(src) {
  return {
    name: 'own-places',
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        const place = JSON.stringify(`../${relative(src, path).replace(/\.ts$/, '.js')}`);
        const source = await readFile(path, 'utf8');
        return {
          contents: source.replaceAll('import.meta.url', `new URL(${place}, import.meta.url).href`),
          loader: 'ts',
        };
      });
      build.onResolve({ filter: /^[^./]/ }, ({ path, importer }) =>
        importer.startsWith(src) && !BUNDLED.test(path) ? { external: true } : undefined,
      );
    },
  };
}

export async function bundlePrograms(src, dist) {
  const bundles = PROGRAMS.map((program) =>
    build({
      absWorkingDir: root,
      entryPoints: [join(src, program)],
      outbase: src,
      outdir: dist,
      bundle: true,
      // So that a command loads only what it uses.
      splitting: true,
      chunkNames: 'chunks/[name]-[hash]',
      banner: {
        js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
      },
      format: 'esm',
      platform: 'node',
      target: 'node20.19',
      plugins: [ownPlaces(src)],
      metafile: true,
      write: false,
    }),
  );
  const results = await Promise.all(bundles);
  const metafiles = results.map(({ metafile }) => metafile);
  return [...results.flatMap(({ outputFiles }) => outputFiles), licencesOf(metafiles, dist)];
}
