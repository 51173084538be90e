import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Runs a command in the project's folder, saying so first. Returns whether it succeeded. */
export function run(command, args) {
  console.error(`> ${[command, ...args].join(' ')}`);
  // On Windows, npm is a batch file.
  return (
    spawnSync(command, args, { cwd: root, stdio: 'inherit', shell: process.platform === 'win32' }).status ===
    0
  );
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}
