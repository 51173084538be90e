// Bundles the dashboard's page, so that its libraries need not be installed with natstorm.
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from './command.js';
import { licencesOf } from './licences.js';

/** Resolves to the files to write. */
export async function bundlePage(source, outdir) {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((name) => join(source, name)),
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    metafile: true,
    write: false,
  });
  return [...outputFiles, licencesOf([metafile], outdir)];
}
