// Installs the npm packages unless those installed are the locked ones. It must import no package itself.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, root, run } from './command.js';

const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));

function isInstalled([folder, { version, optional }]) {
  const manifest = join(folder, 'package.json');
  // Most optional packages are binaries for other platforms.
  return existsSync(join(root, manifest)) ? readJson(manifest).version === version : optional;
}

const locked = Object.entries(readJson('package-lock.json').packages).filter(([folder]) => folder !== '');

if (!locked.every(isInstalled)) {
  console.error('The npm packages are missing or out of date; installing them.');
  // No package needs its install script, and the project's own would compile types that nothing here uses.
  if (!(await run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']))) {
    fail('The npm packages could not be installed: see above, and try again.');
  }
}
