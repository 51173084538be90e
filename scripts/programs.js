// Finds the programs that the tests run. Each function gives a command, or undefined if there is none.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

export const runs = (program) => spawnSync(program, ['--version']).status === 0;

/** Debian and Homebrew keep PostgreSQL's server programs off the path, in a folder for each version. */
export function findPostgres(program = 'postgres') {
  const folders = ['/usr/lib/postgresql', '/opt/homebrew/opt', '/usr/local/opt']
    .filter(existsSync)
    .flatMap((parent) => readdirSync(parent).map((name) => join(parent, name, 'bin')))
    .filter((folder) => folder.includes('postgresql'))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  return [...folders.map((folder) => join(folder, program)), program].find(runs);
}

export function findChromium() {
  return [
    'chromium',
    'chromium-browser',
    'google-chrome',
    '/Applications/Chromium.app/Contents/MacOS/Chromium',
    '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  ].find(runs);
}
