// The multilang tests run pystorm from PyPI, in a virtual environment of its own.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { root, run } from './command.js';

const FOLDER = join(root, 'node_modules', '.cache', 'pystorm');
export const PYTHON = join(FOLDER, 'bin', 'python');

export const hasPystorm = () => spawnSync(PYTHON, ['-c', 'import pystorm']).status === 0;

/** Debian keeps what `venv` needs in a package apart. */
export const canMakeEnvironments = () => spawnSync('python3', ['-c', 'import ensurepip']).status === 0;

export async function installPystorm() {
  return (
    (await run('python3', ['-m', 'venv', '--clear', FOLDER])) &&
    run(PYTHON, ['-m', 'pip', 'install', '--quiet', 'pystorm==3.1.4'])
  );
}
