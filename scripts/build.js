// Compiles src/ to dist/, file by file, and bundles the programs and the dashboard's page.
// Types are checked, and their declarations written, by tsc.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { bundlePage } from './bundle-page.js';
import { bundlePrograms } from './bundle-programs.js';
import { root } from './command.js';

const [src, dist] = [join(root, 'src'), join(root, 'dist')];

function filesUnder(folder, pattern) {
  const names = readdirSync(folder, { recursive: true });
  return names.filter((name) => pattern.test(name)).map((name) => join(folder, name));
}

// Processes may be loading dist/ meanwhile, so they must never see half a file.
function replace(path, contents) {
  if (existsSync(path) && readFileSync(path).equals(contents)) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}

const page = join('dashboard', 'page');
const compiling = build({
  entryPoints: filesUnder(src, /(?<!\.d)\.ts$/).filter((path) => !path.startsWith(join(src, page))),
  outbase: src,
  outdir: dist,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  write: false,
});
const [compiled, ...bundled] = await Promise.all([
  compiling,
  bundlePrograms(src, dist),
  bundlePage(join(src, page), join(dist, page)),
]).catch((error) => {
  // esbuild has already printed the errors that it found in the source.
  if (error.errors) process.exit(1);
  throw error;
});

// A program's bundle takes the place of its module.
const built = new Map(
  [compiled.outputFiles, ...bundled].flat().map(({ path, contents }) => [path, contents]),
);
for (const [path, contents] of built) replace(path, contents);

for (const path of filesUnder(dist, /\.(js|d\.ts)$/)) {
  if (!built.has(path.replace(/\.d\.ts$/, '.js'))) rmSync(path, { force: true });
}
